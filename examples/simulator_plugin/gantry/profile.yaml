version: 1
cameras:
  top: {topic: top/image_raw}
joint_states: {topic: joint_states}
clock: {topic: /clock}
joints:
  - {name: x, lower: 0, upper: 1, max_velocity: 1, max_acceleration: 10}
  - {name: y, lower: 0, upper: 1, max_velocity: 1, max_acceleration: 10}
commands:
  - {topic: joint_command, type: JointState}
action_rate_hz: 25
