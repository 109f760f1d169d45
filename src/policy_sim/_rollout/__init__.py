"""Many episodes and their report. The public part is `policy_sim.rollout`."""
