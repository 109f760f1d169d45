"""Runs a learned policy on a ROS 2 robot or simulator, safely, from one profile file."""
