"""From messages to what a model sees. Nothing here imports ROS."""
