# NVIDIA's Alpamayo-R1 (10B) on four cameras at 10 Hz.
version: 1
model:
  model_type: alpamayo1
  checkpoint_path: nvidia/Alpamayo-R1-10B
  image_decode_device: cuda
inference:
  use_cameras:
    - camera_cross_left_120fov
    - camera_front_wide_120fov
    - camera_cross_right_120fov
    - camera_front_tele_30fov
  context_length: 4
  min_frame_hw: [320, 576]
route:
  command_distance_threshold: 3.0
  min_lookahead_distance: 20.0
