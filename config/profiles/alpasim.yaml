# One rollout of alpasim.launch.py, as a planner in that rollout's namespace sees it.
# The simulator waits for each answer and may take long over a step, hence the ages.
lock_step: true
cameras:
  camera_front_wide_120fov:
    topic: camera_front_wide_120fov/image/compressed
    info_topic: camera_front_wide_120fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_front_tele_30fov:
    topic: camera_front_tele_30fov/image/compressed
    info_topic: camera_front_tele_30fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_cross_left_120fov:
    topic: camera_cross_left_120fov/image/compressed
    info_topic: camera_cross_left_120fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_cross_right_120fov:
    topic: camera_cross_right_120fov/image/compressed
    info_topic: camera_cross_right_120fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_rear_left_70fov:
    topic: camera_rear_left_70fov/image/compressed
    info_topic: camera_rear_left_70fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_rear_right_70fov:
    topic: camera_rear_right_70fov/image/compressed
    info_topic: camera_rear_right_70fov/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_rear_tele_30fov:
    topic: camera_rear_tele_30fov/image/compressed
    info_topic: camera_rear_tele_30fov/camera_info
    type: CompressedImage
    max_age_s: 600
  # KITScenes' names, which AutoE2E takes.
  camera_base_front_center:
    topic: camera_base_front_center/image/compressed
    info_topic: camera_base_front_center/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_front:
    topic: camera_ring_front/image/compressed
    info_topic: camera_ring_front/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_front_left:
    topic: camera_ring_front_left/image/compressed
    info_topic: camera_ring_front_left/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_front_right:
    topic: camera_ring_front_right/image/compressed
    info_topic: camera_ring_front_right/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_rear:
    topic: camera_ring_rear/image/compressed
    info_topic: camera_ring_rear/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_rear_left:
    topic: camera_ring_rear_left/image/compressed
    info_topic: camera_ring_rear_left/camera_info
    type: CompressedImage
    max_age_s: 600
  camera_ring_rear_right:
    topic: camera_ring_rear_right/image/compressed
    info_topic: camera_ring_rear_right/camera_info
    type: CompressedImage
    max_age_s: 600
odometry: {topic: odom, max_age_s: 600}
route: {topic: route, max_age_s: 600}
action_rate_hz: 10
# AlpaSim's own controller follows the path. These serve a guard that is started beside it.
base:
  vx: {max_velocity: 40, max_acceleration: 5}
  wz: {max_velocity: 1, max_acceleration: 2}
  steering: {wheelbase: 2.85, max_angle: 0.6}
commands:
  - {topic: cmd_vel, type: Twist}
