"""Lets programs and people without ROS watch a robot, drive it and stop it."""
