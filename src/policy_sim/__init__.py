"""Simulators and closed-loop evaluation.

Public: `contract`, `loading`, `testing`, `rollout` and `openwam`.
"""
