"""Compares what the robot does with what it is told."""

import math
from collections.abc import Mapping

import numpy as np

from policy_node._motion.limiter import Vector
from policy_node.profile import BASE_POSE, Profile

_LOST_S = 0.5
_STALL_S = 2.0
_STILL = 1e-3
_CREEP = 0.02


class Following:
    """Times are steady seconds."""

    def __init__(self, profile: Profile) -> None:
        joints = profile.joints
        self._joints = joints
        self._names = profile.joint_names
        self._max_error = np.array(
            [math.inf if j.gripper else j.max_tracking_error for j in joints]
        )
        # A joint that rests on its stop reads slightly beyond it.
        slack = np.array([min(0.1, 0.05 * (joint.upper - joint.lower)) for joint in joints])
        self._lowest = np.array([joint.lower for joint in joints]) - slack
        self._highest = np.array([joint.upper for joint in joints]) + slack
        self._values: dict[str, float] = {}
        self.forget()

    def forget(self) -> None:
        self._values.clear()
        self._close_s = self._moved_s = math.inf
        self._last_moved: Vector = np.empty(0)

    def measure(self, values: Mapping[str, float]) -> None:
        self._values.update(values)

    def measured(self) -> Vector | None:
        try:
            return np.array([self._values[name] for name in self._names], dtype=float)
        except KeyError:
            return None

    def implausible(self, measured: Vector) -> str | None:
        """Why a command cannot be seated on this measurement."""
        for column in np.flatnonzero(~((measured >= self._lowest) & (measured <= self._highest))):
            joint = self._joints[column]
            return (
                f"{joint.name} is at {measured[column]:.3g}, outside the profile's limits "
                f"({joint.lower:g} to {joint.upper:g})"
            )
        return None

    def far(self, command: Vector, measured: Vector) -> Vector:
        """The measurement for each joint that is too far from its command, and NaN for the rest."""
        return np.where(np.abs(command - measured) > self._max_error, measured, np.nan)

    def lost(self, command: Vector, measured: Vector, now_s: float) -> str | None:
        """Names a joint that has stayed too far from its command."""
        far = np.abs(command - measured) > self._max_error
        if not far.any() or now_s < self._close_s:
            self._close_s = now_s
        if now_s - self._close_s < _LOST_S:
            return None
        column = int(far.argmax())
        return (
            f"{self._names[column]} does not follow its commands: it is at "
            f"{measured[column]:.3g} and was sent to {command[column]:.3g}"
        )

    def stalled(self, command: Vector, measured: Vector, twist: Vector, now_s: float) -> bool:
        """Whether motion has been asked for a while and nothing at all has moved."""
        pose = [self._values[name] for name in BASE_POSE if name in self._values]
        pulled = (np.abs(command - measured) > self._max_error / 10).any()
        driven = bool(pose) and np.abs(twist).max() > _CREEP
        where = np.concatenate([measured, pose]) if pose else measured
        if (
            not (pulled or driven)
            or where.shape != self._last_moved.shape
            or np.abs(where - self._last_moved).max() > _STILL
        ):
            self._last_moved, self._moved_s = where, now_s
        return now_s - self._moved_s > _STALL_S
