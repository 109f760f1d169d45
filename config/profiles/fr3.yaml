# A Franka FR3 on a JointTrajectoryController, with the Franka Hand's gripper action.
version: 1
cameras:
  exterior: {topic: exterior_camera/color/image_raw}
  wrist: {topic: wrist_camera/color/image_raw}
joint_states: {topic: joint_states}
joints:
  - {name: fr3_joint1, lower: -2.74, upper: 2.74, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint2, lower: -1.78, upper: 1.78, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint3, lower: -2.9, upper: 2.9, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint4, lower: -3.04, upper: -0.16, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint5, lower: -2.8, upper: 2.8, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint6, lower: 0.55, upper: 4.51, max_velocity: 1.0, max_acceleration: 8}
  - {name: fr3_joint7, lower: -3.01, upper: 3.01, max_velocity: 1.0, max_acceleration: 8}
  - name: fr3_finger_joint1
    lower: 0
    upper: 0.04
    max_velocity: 0.1
    max_acceleration: 2
    gripper: {open: 0.04, closed: 0}
end_effectors:
  tool:
    link: fr3_hand_tcp
    base_link: fr3_link0
    joints: &arm [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
commands:
  - {topic: fr3_arm_controller/joint_trajectory, type: JointTrajectory, joints: *arm}
  - topic: franka_gripper/gripper_action
    type: GripperCommand
    joints: [fr3_finger_joint1]
    max_effort: 20
