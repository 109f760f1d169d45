# The G2's base, left arm and gripper in Genie Sim's scene_wbc_g2_sp.
version: 1
cameras:
  head:
    topic: genie_sim/head_front_camera_rgb/image_raw
joint_states:
  topic: joint_states
  refuse_all_zero: true  # what Genie Sim sends when its read-out fails
odometry:
  topic: odom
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
  - name: idx31_gripper_l_inner_joint1  # a swiftpicker, which runs against the omnipicker
    lower: -0.91
    upper: 0
    max_velocity: 2
    max_acceleration: 60
    gripper: {open: 0, closed: -0.91}
base:  # together, within the 1 m/s that Genie Sim's servo allows a wheel
  vx: {max_velocity: 0.5, max_acceleration: 1.0}
  vy: {max_velocity: 0.3, max_acceleration: 1.0}
  wz: {max_velocity: 0.8, max_acceleration: 2.0}
  frame_id: base_footprint
commands:
  - {topic: joint_command, type: JointState}
  - {topic: cmd_vel, type: Twist}  # g2_base takes it to the wheels
