# Autoware's AutoE2E on the seven cameras of KITScenes.
version: 1
model:
  model_type: policy_node_autoe2e
  code_path: ~/models/auto_e2e
  checkpoint_path: ~/models/auto_e2e/best.pt
inference:
  use_cameras:
    - camera_base_front_center
    - camera_ring_front
    - camera_ring_front_left
    - camera_ring_front_right
    - camera_ring_rear
    - camera_ring_rear_left
    - camera_ring_rear_right
  context_length: 1
