"""Compares what the robot does with what it is told."""

import math
from collections.abc import Mapping, Sequence

from policy_node.profile import BASE_POSE, Profile

_LOST_S = 0.5
_STALL_S = 2.0
_STILL = 1e-3
_CREEP = 0.02

Floats = Sequence[float]


class Following:
    """Times are steady seconds."""

    def __init__(self, profile: Profile) -> None:
        self._joints = profile.joints
        self._names = profile.joint_names
        self._max_error = [math.inf if j.gripper else j.max_tracking_error for j in profile.joints]
        self._values: dict[str, float] = {}
        self.forget()

    def forget(self) -> None:
        self._values.clear()
        self._close_s = self._moved_s = math.inf
        self._last_moved: Floats = []

    def measure(self, values: Mapping[str, float]) -> None:
        self._values.update(values)

    def measured(self) -> list[float] | None:
        try:
            return [self._values[name] for name in self._names]
        except KeyError:
            return None

    def implausible(self, measured: Floats) -> str | None:
        """Why a command cannot be seated on this measurement."""
        for joint, position in zip(self._joints, measured, strict=True):
            # A joint that rests on its stop reads slightly beyond it.
            slack = min(0.1, 0.05 * (joint.upper - joint.lower))
            if not joint.lower - slack <= position <= joint.upper + slack:
                return (
                    f"{joint.name} is at {position:.3g}, outside the profile's limits "
                    f"({joint.lower:g} to {joint.upper:g})"
                )
        return None

    def far(self, command: Floats, measured: Floats, share: float = 1.0) -> list[int]:
        """The joints that are off their command by more than `share` of what is allowed."""
        joints = enumerate(zip(command, measured, self._max_error, strict=True))
        return [column for column, (sent, at, most) in joints if abs(sent - at) > most * share]

    def lost(self, command: Floats, measured: Floats, now_s: float) -> str | None:
        """Names a joint that has stayed too far from its command."""
        far = self.far(command, measured)
        if not far or now_s < self._close_s:
            self._close_s = now_s
        if now_s - self._close_s < _LOST_S:
            return None
        return (
            f"{self._names[far[0]]} does not follow its commands: it is at "
            f"{measured[far[0]]:.3g} and was sent to {command[far[0]]:.3g}"
        )

    def stalled(self, command: Floats, measured: Floats, twist: Floats, now_s: float) -> bool:
        """Whether motion has been asked for a while and nothing at all has moved."""
        pose = [self._values[name] for name in BASE_POSE if name in self._values]
        driven = pose and max(map(abs, twist)) > _CREEP
        where = [*measured, *pose]
        if (
            not (driven or self.far(command, measured, 0.1))
            or len(where) != len(self._last_moved)
            or any(abs(a - b) > _STILL for a, b in zip(where, self._last_moved, strict=True))
        ):
            self._last_moved, self._moved_s = where, now_s
        return now_s - self._moved_s > _STALL_S
