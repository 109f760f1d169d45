# NVIDIA's Alpamayo 2 Super (32B) on four cameras at 10 Hz.
version: 1
defaults: [alpamayo1_5]
model:
  model_type: alpamayo2
  checkpoint_path: nvidia/Alpamayo2-Super
inference:
  min_frame_hw: null
