# What the console shows and steers in `alpasim.launch.py policy:=manual`.
cameras:
  camera_front_wide_120fov:
    topic: camera_front_wide_120fov/image/compressed
    type: CompressedImage
    max_age_s: 600
odometry: {topic: odom, max_age_s: 600}
# The twist only tells which keys are held, so the guard passes it on without a ramp.
base:
  vx: {max_velocity: 1, max_acceleration: 1000}
  wz: {max_velocity: 1, max_acceleration: 1000}
command_rate_hz: 50
commands:
  - {topic: cmd_vel, type: Twist}
