# A base on ros2_control's diff_drive_controller, with one forward camera.
version: 1
cameras:
  front: {topic: camera/image_raw}
odometry: {topic: diff_drive_controller/odom}
base:
  vx: {max_velocity: 0.3, max_acceleration: 1.0}
  wz: {max_velocity: 0.8, max_acceleration: 2.5}
commands:
  - {topic: diff_drive_controller/cmd_vel, type: TwistStamped}
