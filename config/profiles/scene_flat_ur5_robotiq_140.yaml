# The UR5 and its Robotiq 2F-140 in Genie Sim's scene_flat_ur5_robotiq_140.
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
  - {name: arm_joint1, lower: -6.28, upper: 6.28, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint2, lower: -6.28, upper: 6.28, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint3, lower: -3.14, upper: 3.14, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint4, lower: -6.28, upper: 6.28, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_joint5, lower: -6.28, upper: 6.28, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_joint6, lower: -6.28, upper: 6.28, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_active_master_joint
    lower: 0
    upper: 0.7
    max_velocity: 0.5
    max_acceleration: 10
    gripper: {open: 0, closed: 0.7}
commands:
  - {topic: joint_command, type: JointState}
