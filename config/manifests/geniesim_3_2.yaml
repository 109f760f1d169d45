# Servers for the G2_omnipicker of Genie Sim 3.2's benchmark, in scene_pnp_g2_op_wrists.
version: 1
backend: corobot
cameras:
  - {key: head, width: 640, height: 400}
  - {key: hand_left, width: 1280, height: 1056}
  - {key: hand_right, width: 1280, height: 1056}
state: &joints
  - idx21_arm_l_joint1
  - idx22_arm_l_joint2
  - idx23_arm_l_joint3
  - idx24_arm_l_joint4
  - idx25_arm_l_joint5
  - idx26_arm_l_joint6
  - idx27_arm_l_joint7
  - idx61_arm_r_joint1
  - idx62_arm_r_joint2
  - idx63_arm_r_joint3
  - idx64_arm_r_joint4
  - idx65_arm_r_joint5
  - idx66_arm_r_joint6
  - idx67_arm_r_joint7
  - idx31_gripper_l_inner_joint1
  - idx71_gripper_r_inner_joint1
  - idx01_body_joint1
  - idx02_body_joint2
  - idx03_body_joint3
  - idx04_body_joint4
  - idx05_body_joint5
actions: *joints
rate_hz: 30
mode: sync  # the benchmark runs each chunk to its end
start_pose:  # of most of the benchmark's tasks
  idx21_arm_l_joint1: 0.739033
  idx22_arm_l_joint2: -0.717023
  idx23_arm_l_joint3: -1.524419
  idx24_arm_l_joint4: -1.537612
  idx25_arm_l_joint5: 0.27811
  idx26_arm_l_joint6: -0.925845
  idx27_arm_l_joint7: -0.839257
  idx61_arm_r_joint1: -0.739033
  idx62_arm_r_joint2: -0.717023
  idx63_arm_r_joint3: 1.524419
  idx64_arm_r_joint4: -1.537612
  idx65_arm_r_joint5: -0.27811
  idx66_arm_r_joint6: -0.925845
  idx67_arm_r_joint7: 0.839257
  idx31_gripper_l_inner_joint1: -0.785
  idx71_gripper_r_inner_joint1: -0.785
  idx01_body_joint1: -0.83423
  idx02_body_joint2: 1.2172
  idx03_body_joint3: 0.10025
  idx04_body_joint4: 0
  idx05_body_joint5: 0
  idx11_head_joint1: 0
  idx12_head_joint2: 0
  idx13_head_joint3: 0.11464
options:
  robot_type: G2_omnipicker
  task_name: ""
