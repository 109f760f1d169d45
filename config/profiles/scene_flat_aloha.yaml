# The AgileX Aloha's two front arms in Genie Sim's scene_flat_aloha. The rear ones are bl and br.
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
  - {name: arm_fl_joint1, lower: -2.61, upper: 2.61, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fl_joint2, lower: 0, upper: 3.14, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fl_joint3, lower: -2.69, upper: 0, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fl_joint4, lower: -1.83, upper: 1.83, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fl_joint5, lower: -1.22, upper: 1.22, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_fl_joint6, lower: -3.14, upper: 3.14, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_fl_active_joint
    lower: 0
    upper: 0.04
    max_velocity: 0.2
    max_acceleration: 2
    gripper: {open: 0.04, closed: 0}
  - {name: arm_fr_joint1, lower: -2.61, upper: 2.61, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fr_joint2, lower: 0, upper: 3.14, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fr_joint3, lower: -2.69, upper: 0, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fr_joint4, lower: -1.83, upper: 1.83, max_velocity: 1.5, max_acceleration: 10}
  - {name: arm_fr_joint5, lower: -1.22, upper: 1.22, max_velocity: 2.0, max_acceleration: 15}
  - {name: arm_fr_joint6, lower: -3.14, upper: 3.14, max_velocity: 2.0, max_acceleration: 15}
  - name: gripper_fr_active_joint
    lower: 0
    upper: 0.04
    max_velocity: 0.2
    max_acceleration: 2
    gripper: {open: 0.04, closed: 0}
commands:
  - {topic: joint_command, type: JointState}
