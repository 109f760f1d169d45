"""Genie Sim: its scenes and the embedded stand-in for its G2 robot."""
