# Transfuser for NAVSIM on four pinhole cameras, rendered at 1600x900 and 4 Hz.
version: 1
model:
  model_type: transfuser
  checkpoint_path: ~/models/transfuser/model_0060.pth
inference:
  use_cameras:  # joined from left to right
    - camera_cross_left_120fov
    - camera_front_wide_120fov
    - camera_cross_right_120fov
    - camera_rear_left_70fov
  context_length: 1
  max_batch_size: 16
  output_frequency_hz: 2
route:
  command_distance_threshold: 3.0
  min_lookahead_distance: 20.0
