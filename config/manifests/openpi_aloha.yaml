# openpi's ALOHA checkpoints. Give the profile these camera and joint names, or edit a copy.
version: 1
backend: openpi
# The server also accepts cam_low, and does not use it.
cameras:
  - &view {key: cam_high, width: 224, height: 224, resize: pad, filter: pillow_bilinear}
  - {<<: *view, key: cam_left_wrist}
  - {<<: *view, key: cam_right_wrist}
state: &joints
  - left_waist
  - left_shoulder
  - left_elbow
  - left_forearm_roll
  - left_wrist_angle
  - left_wrist_rotate
  - {name: left_gripper, gripper: fraction_open}
  - right_waist
  - right_shoulder
  - right_elbow
  - right_forearm_roll
  - right_wrist_angle
  - right_wrist_rotate
  - {name: right_gripper, gripper: fraction_open}
actions: *joints
rate_hz: 50
replan_steps: 25
options:
  state_keys: {state: 14}
  images_under: images
  channels_first: true
