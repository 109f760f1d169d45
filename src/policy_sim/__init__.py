"""Simulators and closed-loop evaluation. The public part is `policy_sim.contract`."""
