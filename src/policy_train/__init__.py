"""Training for policy_node."""
