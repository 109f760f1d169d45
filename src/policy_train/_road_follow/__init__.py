"""Trains the bundled policy `road_follow`."""
