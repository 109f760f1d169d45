# The G2's left arm and gripper in Genie Sim's scene_pnp_g2_op, and in its stand-in.
version: 1
cameras:
  head:
    topic: genie_sim/head_front_camera_rgb/image_raw
joint_states:
  topic: joint_states
  refuse_all_zero: true  # what Genie Sim sends when its read-out fails
clock:
  topic: /clock
joints:
  - {name: idx21_arm_l_joint1, lower: -3.07, upper: 3.07, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx22_arm_l_joint2, lower: -2.05, upper: 2.05, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx23_arm_l_joint3, lower: -3.07, upper: 3.07, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx24_arm_l_joint4, lower: -2.49, upper: 1.01, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx25_arm_l_joint5, lower: -3.07, upper: 3.07, max_velocity: 2.0, max_acceleration: 15}
  - {name: idx26_arm_l_joint6, lower: -1.01, upper: 1.01, max_velocity: 2.0, max_acceleration: 15}
  - {name: idx27_arm_l_joint7, lower: -1.53, upper: 1.53, max_velocity: 2.0, max_acceleration: 15}
  - name: idx31_gripper_l_inner_joint1
    lower: -0.785
    upper: 0
    max_velocity: 4
    max_acceleration: 60
    gripper: {open: -0.785, closed: 0}
commands:
  - {topic: joint_command, type: JointState}
