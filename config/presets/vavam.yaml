# Valeo's VaVAM on one pinhole camera, rendered at 1920x1080 and 2 Hz.
version: 1
model:
  model_type: vam
  checkpoint_path: ~/models/vavam/VAM_width_1024_pretrained_139k.pt
  tokenizer_path: ~/models/vavam/VQ_ds16_16384_llamagen_encoder.jit
inference:
  use_cameras: [camera_front_wide_120fov]
  context_length: 1
  max_batch_size: 32
  output_frequency_hz: 2
route:
  command_distance_threshold: 3.0
  min_lookahead_distance: 20.0
