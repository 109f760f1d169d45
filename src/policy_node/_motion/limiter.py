"""The only code that changes a command, so that no command can leave the profile's limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from policy_node.profile import Axis, Base, Joint

Vector = NDArray[np.float64]

# A moving reference is approached with this time constant, so that timing jitter is not chased.
_SETTLING_S = 0.03


def _clamp(values: Vector, lowest: Vector, highest: Vector) -> Vector:
    """`np.clip`, which takes several times as long on short arrays."""
    clamped: Vector = np.minimum(np.maximum(values, lowest), highest)
    return clamped


@dataclass(frozen=True)
class Reference:
    """Where the joints should be now."""

    position: Vector
    velocity: Vector
    lowest: Vector
    """With `highest`, the span of the motion still to come. Braking in time avoids overshoot."""
    highest: Vector


class JointLimiter:
    def __init__(self, joints: Sequence[Joint]) -> None:
        self.lower = np.array([joint.lower for joint in joints])
        self.upper = np.array([joint.upper for joint in joints])
        self._max_velocity = np.array([joint.max_velocity for joint in joints])
        self._max_acceleration = np.array([joint.max_acceleration for joint in joints])
        self.position: Vector = self.clip(np.zeros(len(joints)))
        self.velocity: Vector = np.zeros(len(joints))

    def clip(self, positions: Vector) -> Vector:
        return _clamp(positions, self.lower, self.upper)

    def seat(self, position: Vector) -> None:
        self.position, self.velocity = self.clip(position), np.zeros_like(position)

    def brake(self, dt_s: float) -> None:
        if self.velocity.any():
            self._advance(np.zeros_like(self.velocity), dt_s)

    def approach(self, target: Vector, dt_s: float) -> None:
        """Go to `target` and stop there. A joint whose target is NaN brakes."""
        error = np.nan_to_num(target - self.position)
        speed = np.minimum(self._stoppable(np.abs(error), dt_s), np.abs(error) / dt_s)
        self._advance(np.copysign(speed, error), dt_s)

    def follow(self, reference: Reference, dt_s: float) -> None:
        """Track a moving reference. A joint whose reference is NaN brakes."""
        ahead = _clamp(reference.velocity, -self._max_velocity, self._max_velocity)
        error = reference.position - self.position - ahead * dt_s
        size = np.abs(error)
        closing = np.minimum(self._stoppable(size, dt_s), size / max(dt_s, _SETTLING_S))
        wanted = ahead + np.copysign(closing, error)
        wanted = self._within(wanted, reference.lowest, reference.highest, dt_s)
        self._advance(np.where(np.isnan(wanted), 0.0, wanted), dt_s)

    def _stoppable(self, distance: Vector, dt_s: float) -> Vector:
        """The speed v for which one more step and then braking, v·dt + v²/2a, cover `distance`."""
        step = self._max_acceleration * dt_s
        reach: Vector = np.sqrt(step * step + 2 * self._max_acceleration * np.maximum(distance, 0))
        reach -= step
        return reach

    def _within(self, velocity: Vector, lowest: Vector, highest: Vector, dt_s: float) -> Vector:
        up = self._stoppable(highest - self.position, dt_s)
        down = self._stoppable(self.position - lowest, dt_s)
        return _clamp(velocity, -down, up)

    def _advance(self, wanted: Vector, dt_s: float) -> None:
        wanted = _clamp(wanted, -self._max_velocity, self._max_velocity)
        wanted = self._within(wanted, self.lower, self.upper, dt_s)
        step = self._max_acceleration * dt_s
        self.velocity = _clamp(wanted, self.velocity - step, self.velocity + step)
        self.position = self.clip(self.position + self.velocity * dt_s)


class TwistLimiter:
    """For vx, vy and wz. An axis that the base lacks stays zero."""

    def __init__(self, axes: Sequence[Axis | None]) -> None:
        self.max_velocity = np.array([axis.max_velocity if axis else 0.0 for axis in axes])
        self.max_acceleration = np.array([axis.max_acceleration if axis else 0.0 for axis in axes])
        self.velocity: Vector = np.zeros(len(axes))

    def approach(self, target: Vector, dt_s: float) -> None:
        wanted = _clamp(target, -self.max_velocity, self.max_velocity)
        step = self.max_acceleration * dt_s
        self.velocity = _clamp(wanted, self.velocity - step, self.velocity + step)


class CarLimiter(TwistLimiter):
    """A car turns only as it rolls, and holds its curve while it brakes to a stop."""

    def __init__(self, axes: Sequence[Axis | None], max_curvature: float) -> None:
        super().__init__(axes)
        self._max_curvature = max_curvature

    def approach(self, target: Vector, dt_s: float) -> None:
        before = self.velocity
        speed, _, turn = (target if target[0] else before).tolist()
        super().approach(target, dt_s)
        rolling, self.velocity = float(self.velocity[0]), before
        super().approach(np.array([rolling, 0.0, turn * rolling / speed if speed else 0.0]), dt_s)
        most = abs(rolling) * self._max_curvature
        self.velocity[2] = min(max(self.velocity[2], -most), most)


def twist_limiter(base: Base) -> TwistLimiter:
    axes = [base.vx, base.vy, base.wz]
    if base.steering:
        return CarLimiter(axes, math.tan(base.steering.max_angle) / base.steering.wheelbase)
    return TwistLimiter(axes)
