# A scene for Genie Sim 3.2: the robot and the world of scene_pnp_g2_op, with a camera on each wrist.
# All three mounts and the wrists' optics are GUESSES, and no live simulator has loaded this file.
scene: scenes/GDK/demo.usda
lidars: []
robot:
  robot_name: G2_crs_omnipicker
  robot_prefix: genie
  robot_source:
    package: genie_sim_robot_model
    robot_model: genie
    body: g2
    arm: crs
    gripper: omnipicker
    pin_base_to_world: true
    urdf: {}
  init_base_pose: {x: -0.2, y: 0.0, z: 0.04, theta: 0.0}
  init_joint_pos:  # degrees
    idx03_body_joint3: 20
    idx22_arm_l_joint2: -45
    idx24_arm_l_joint4: -75
    idx26_arm_l_joint6: -55
    idx62_arm_r_joint2: -45
    idx64_arm_r_joint4: -75
    idx66_arm_r_joint6: -55
viewer_camera: {pos: [1.6, -1.6, 1.2], lookat: [0.0, 0.0, 0.8]}

# A camera looks along its -z, with +y up.
cameras:
  - prim_path: head_link3/Head_Front_Camera
    frame_id: head_link3
    topic: {rgb: /genie_sim/head_front_camera_rgb}
    sensor: {width: 640, height: 400, freq: 30.0, min_range: 0.01, max_range: 10000}
    intrinsic: {fx: 305.6425, fy: 305.6007, cx: 318.7979, cy: 202.4944}
    extrinsic: {xyz: [0.1, 0.0, 0.0], wxyz: [0.5, 0.5, -0.5, -0.5]}  # straight ahead
  # Each sits on its wrist's bracket and tilts 30 degrees towards the fingertips. They have half the
  # benchmark's width and height, whose frames would take 5.4 MB each.
  - prim_path: arm_l_end_link/hand_left_camera
    frame_id: arm_l_end_link
    topic: {rgb: /genie_sim/hand_left_camera_rgb}
    sensor: {width: 640, height: 528, freq: 30.0, min_range: 0.01, max_range: 10000}
    intrinsic: {fx: 320.0, fy: 320.0, cx: 320.0, cy: 264.0}
    extrinsic: {xyz: [-0.085, 0.0, 0.06], wxyz: [0.183013, 0.683013, -0.683013, -0.183013]}
  - prim_path: arm_r_end_link/hand_right_camera
    frame_id: arm_r_end_link
    topic: {rgb: /genie_sim/hand_right_camera_rgb}
    sensor: {width: 640, height: 528, freq: 30.0, min_range: 0.01, max_range: 10000}
    intrinsic: {fx: 320.0, fy: 320.0, cx: 320.0, cy: 264.0}
    extrinsic: {xyz: [0.085, 0.0, 0.06], wxyz: [0.183013, 0.683013, 0.683013, 0.183013]}
