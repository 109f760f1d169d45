# NVIDIA's Alpamayo 1.5 (10B) on four cameras at 10 Hz. It takes the route as text.
version: 1
defaults: [alpamayo1]
model:
  model_type: alpamayo1_5
  checkpoint_path: nvidia/Alpamayo-1.5-10B
route:
  use_waypoint_commands: false
