# The Franka FR3 in Genie Sim's scene_flat_fr3.
version: 1
cameras:
  head:
    topic: genie_sim/head_camera_rgb/image_raw
joint_states:
  topic: joint_states
  refuse_all_zero: true  # what Genie Sim sends when its read-out fails
clock:
  topic: /clock
joints:
  - {name: arm_joint1, lower: -2.9, upper: 2.9, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint2, lower: -1.83, upper: 1.83, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint3, lower: -2.9, upper: 2.9, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint4, lower: -3.07, upper: -0.12, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint5, lower: -2.87, upper: 2.87, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_joint6, lower: 0.44, upper: 4.62, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_joint7, lower: -3.05, upper: 3.05, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_active_joint
    lower: 0
    upper: 0.04
    max_velocity: 0.2
    max_acceleration: 2
    gripper: {open: 0.04, closed: 0}
commands:
  - {topic: joint_command, type: JointState}
