# Both arms of the ARX AC One in Genie Sim's scene_flat_acone.
version: 1
cameras:
  head:
    topic: genie_sim/head_camera_rgb/image_raw
  hand_left:
    topic: genie_sim/hand_left_camera_rgb/image_raw
  hand_right:
    topic: genie_sim/hand_right_camera_rgb/image_raw
joint_states:
  topic: joint_states
  refuse_all_zero: true  # what Genie Sim sends when its read-out fails
clock:
  topic: /clock
joints:
  - {name: arm_l_joint1, lower: -3.14, upper: 3.14, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_l_joint2, lower: -0.05, upper: 3.5, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_l_joint3, lower: 0, upper: 3.2, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_l_joint4, lower: -1.6, upper: 1.55, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_l_joint5, lower: -1.57, upper: 1.57, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_l_joint6, lower: -2, upper: 2, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_l_active_joint
    lower: 0
    upper: 0.044
    max_velocity: 0.2
    max_acceleration: 2
    gripper: {open: 0.044, closed: 0}
  - {name: arm_r_joint1, lower: -3.14, upper: 3.14, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_r_joint2, lower: -0.05, upper: 3.5, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_r_joint3, lower: 0, upper: 3.2, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_r_joint4, lower: -1.6, upper: 1.55, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_r_joint5, lower: -1.57, upper: 1.57, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_r_joint6, lower: -2, upper: 2, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_r_active_joint
    lower: 0
    upper: 0.044
    max_velocity: 0.2
    max_acceleration: 2
    gripper: {open: 0.044, closed: 0}
commands:
  - {topic: joint_command, type: JointState}
