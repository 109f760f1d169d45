# The car of the simulator `road`. A camera is drawn only while something reads it.
version: 1
cameras:
  camera_front_wide_120fov:
    topic: camera_front_wide_120fov/image_raw
    info_topic: camera_front_wide_120fov/camera_info
  camera_front_tele_30fov:
    topic: camera_front_tele_30fov/image_raw
    info_topic: camera_front_tele_30fov/camera_info
  camera_cross_left_120fov:
    topic: camera_cross_left_120fov/image_raw
    info_topic: camera_cross_left_120fov/camera_info
  camera_cross_right_120fov:
    topic: camera_cross_right_120fov/image_raw
    info_topic: camera_cross_right_120fov/camera_info
  camera_rear_left_70fov:
    topic: camera_rear_left_70fov/image_raw
    info_topic: camera_rear_left_70fov/camera_info
  camera_rear_right_70fov:
    topic: camera_rear_right_70fov/image_raw
    info_topic: camera_rear_right_70fov/camera_info
  camera_rear_tele_30fov:
    topic: camera_rear_tele_30fov/image_raw
    info_topic: camera_rear_tele_30fov/camera_info
  camera_base_front_center:
    topic: camera_base_front_center/image_raw
    info_topic: camera_base_front_center/camera_info
  camera_ring_front:
    topic: camera_ring_front/image_raw
    info_topic: camera_ring_front/camera_info
  camera_ring_front_left:
    topic: camera_ring_front_left/image_raw
    info_topic: camera_ring_front_left/camera_info
  camera_ring_front_right:
    topic: camera_ring_front_right/image_raw
    info_topic: camera_ring_front_right/camera_info
  camera_ring_rear:
    topic: camera_ring_rear/image_raw
    info_topic: camera_ring_rear/camera_info
  camera_ring_rear_left:
    topic: camera_ring_rear_left/image_raw
    info_topic: camera_ring_rear_left/camera_info
  camera_ring_rear_right:
    topic: camera_ring_rear_right/image_raw
    info_topic: camera_ring_rear_right/camera_info
odometry: {topic: odom}
route: {topic: route}
clock: {topic: clock}
base:
  vx: {max_velocity: 12, max_acceleration: 4}
  wz: {max_velocity: 1, max_acceleration: 3}
  steering: {wheelbase: 2.7, max_angle: 0.6}
commands:
  - {topic: drive, type: AckermannDriveStamped}
action_rate_hz: 10
command_rate_hz: 50
