# Alpamayo 1.5 on the front camera of AlpaSim's video model, at 30 Hz.
version: 1
defaults: [alpamayo1_5]
inference:
  use_cameras: [camera_front_wide_120fov]
  subsample_factor: 3
