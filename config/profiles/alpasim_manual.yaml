# What the console shows and steers in `alpasim.launch.py policy:=manual`.
cameras:
  camera_front_wide_120fov:
    topic: camera_front_wide_120fov/image/compressed
    type: CompressedImage
    max_age_s: 600
odometry: {topic: odom, max_age_s: 600}
base:
  vx: {max_velocity: 15, max_acceleration: 3}
  wz: {max_velocity: 1, max_acceleration: 2}
commands:
  - {topic: cmd_vel, type: Twist}
