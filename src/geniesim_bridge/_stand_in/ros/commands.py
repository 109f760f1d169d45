"""joint_command, read as Genie Sim reads it."""

import math
import time
from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import JointState

from ..joints import DRIVEN, MOVING
from .state import BEST_EFFORT

_DRIVEN = {joint.name for joint in DRIVEN}


class Commands:
    def __init__(self, node: Node, on_command: Callable[[], None]) -> None:
        self._logger = node.get_logger()
        self._on_command = on_command
        self._targets: dict[str, float] = {}
        self._seen = {joint.name for joint in MOVING}
        self._deaf_until_s = -math.inf
        node.create_subscription(JointState, "joint_command", self._receive, BEST_EFFORT)

    def take(self) -> dict[str, float]:
        """The targets that came since the last call. The last one for a joint wins."""
        targets, self._targets = self._targets, {}
        return targets

    def ignore_for(self, duration_s: float) -> None:
        self._targets, self._deaf_until_s = {}, time.monotonic() + duration_s

    def _receive(self, message: JointState) -> None:
        if time.monotonic() < self._deaf_until_s:
            return
        self._on_command()
        for name, position in zip(message.name, message.position, strict=False):
            # Genie Sim would apply a NaN, and its physics would not recover.
            if name in _DRIVEN and math.isfinite(position):
                self._targets[name] = position
            elif name not in self._seen:
                self._seen.add(name)
                self._logger.warning(f"joint_command: the G2 has no joint '{name}'")
