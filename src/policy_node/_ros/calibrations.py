"""Calibrations from CameraInfo, with each camera's place from the static transforms."""

from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from policy_node._observe.inputs import OdometrySensor
from policy_node._ros.listening import listen
from policy_node.driving import Calibration
from policy_node.profile import Base, Profile
from policy_node.session import Session

_PINHOLES = ("", "plumb_bob", "rational_polynomial")
_MAX_FRAMES = 10_000
_MAX_DEPTH = 64


class Calibrations:
    def __init__(
        self, node: Node, profile: Profile, session: Session, odometry: OdometrySensor
    ) -> None:
        self._session, self._odometry = session, odometry
        self._base_frame = (profile.base or Base()).frame_id
        self._infos: dict[str, CameraInfo] = {}
        self._parents: dict[str, tuple[str, Any]] = {}
        self._topics = {
            name: node.resolve_topic_name(topic)
            for name in session.cameras
            if (topic := profile.cameras[name].info_topic)
        }
        self._problems = dict.fromkeys(self._topics, "no message yet")
        for name, topic in self._topics.items():
            listen(node, CameraInfo, topic, partial(self._on_info, name), latched=True)
        qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic in {"/tf_static", node.resolve_topic_name("tf_static")} if self._topics else ():
            node.create_subscription(TFMessage, topic, self._on_transforms, qos)

    def fault(self) -> str | None:
        for view in self._session.manifest.cameras:
            if view.calibrated and (problem := self._problems[view.source]):
                return f"{self._topics[view.source]}: {problem}"
        return None

    def _on_transforms(self, message: TFMessage) -> None:
        if len(self._parents) > _MAX_FRAMES:
            self._parents.clear()
        for item in message.transforms:
            self._parents[item.child_frame_id] = item.header.frame_id, item.transform
        for name, info in self._infos.items():
            self._on_info(name, info)

    def _on_info(self, name: str, info: CameraInfo) -> None:
        self._infos[name] = info
        matrix, is_fisheye = np.reshape(info.k, (3, 3)), info.distortion_model == "equidistant"
        if not (is_fisheye or info.distortion_model in _PINHOLES):
            self._problems[name] = f"unknown distortion model '{info.distortion_model[:40]}'"
        elif not (info.width and info.height and info.k[0] > 0 and info.k[4] > 0):
            self._problems[name] = "the camera is not calibrated"
        elif not np.isfinite([*info.k, *info.d]).all():
            self._problems[name] = "the calibration is not finite"
        else:
            self._problems[name] = ""
            calibration = Calibration(
                info.width,
                info.height,
                matrix,
                "fisheye" if is_fisheye else "pinhole",
                tuple(info.d),
                self._pose_in_base(info.header.frame_id),
            )
            self._session.put_calibration(name, calibration)

    def _pose_in_base(self, frame: str) -> NDArray[np.float64] | None:
        pose = np.eye(4)
        for _ in range(_MAX_DEPTH):
            if frame and frame in (self._base_frame, self._odometry.child_frame):
                return pose if np.isfinite(pose).all() else None
            if frame not in self._parents:
                break
            frame, transform = self._parents[frame]
            shift, turn, step = transform.translation, transform.rotation, np.eye(4)
            axis = np.array([turn.x, turn.y, turn.z])
            size = np.linalg.norm(axis)
            step[:3, :3] = cv2.Rodrigues(axis * 2 * np.arctan2(size, turn.w) / max(size, 1e-12))[0]
            step[:3, 3] = shift.x, shift.y, shift.z
            pose = step @ pose
        return None
