# The whole G2 in config/scenes/scene_pnp_g2_op_wrists.yaml. `parts:=` takes its joints from here.
version: 1
cameras:
  head:
    topic: genie_sim/head_front_camera_rgb/image_raw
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
  - {name: idx61_arm_r_joint1, lower: -3.07, upper: 3.07, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx62_arm_r_joint2, lower: -2.05, upper: 2.05, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx63_arm_r_joint3, lower: -3.07, upper: 3.07, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx64_arm_r_joint4, lower: -2.49, upper: 1.01, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx65_arm_r_joint5, lower: -3.07, upper: 3.07, max_velocity: 2.0, max_acceleration: 15}
  - {name: idx66_arm_r_joint6, lower: -1.01, upper: 1.01, max_velocity: 2.0, max_acceleration: 15}
  - {name: idx67_arm_r_joint7, lower: -1.53, upper: 1.53, max_velocity: 2.0, max_acceleration: 15}
  - name: idx71_gripper_r_inner_joint1
    lower: -0.785
    upper: 0
    max_velocity: 4
    max_acceleration: 60
    gripper: {open: -0.785, closed: 0}
  - {name: idx01_body_joint1, lower: -1.08, upper: 0, max_velocity: 0.8, max_acceleration: 3}
  - {name: idx02_body_joint2, lower: 0, upper: 2.65, max_velocity: 0.8, max_acceleration: 3}
  - {name: idx03_body_joint3, lower: -1.9, upper: 1.03, max_velocity: 0.8, max_acceleration: 3}
  - {name: idx04_body_joint4, lower: -0.43, upper: 0.43, max_velocity: 0.8, max_acceleration: 3}
  - {name: idx05_body_joint5, lower: -3.04, upper: 3.04, max_velocity: 0.8, max_acceleration: 3}
  - {name: idx11_head_joint1, lower: -0.78, upper: 0.78, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx12_head_joint2, lower: -0.15, upper: 0.15, max_velocity: 1.5, max_acceleration: 10}
  - {name: idx13_head_joint3, lower: -0.018, upper: 0.52, max_velocity: 1.5, max_acceleration: 10}
commands:
  - {topic: joint_command, type: JointState}
