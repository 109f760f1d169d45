"""Between a model's numbers and SI values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy_node.manifest import Action, Column
from policy_node.profile import BASE_VELOCITY, Joint, Profile


def _to_si(column: Column, joint: Joint | None) -> tuple[float, float]:
    """The gain and the bias that turn the model's value into SI."""
    gain, bias = {"degrees": math.pi / 180, "millimetres": 1e-3}.get(column.unit, 1.0), 0.0
    if joint and joint.gripper and column.gripper:
        robot, model = joint.gripper, column.gripper
        gain = (robot.open - robot.closed) / (model.open - model.closed)
        bias = robot.closed - gain * model.closed
    elif joint and column.unit == "percent":
        gain, bias = (joint.upper - joint.lower) / 100, joint.lower
    elif joint and column.unit == "signed_percent":
        gain, bias = (joint.upper - joint.lower) / 200, (joint.upper + joint.lower) / 2
    return gain * column.scale, gain * column.offset + bias


class Units:
    """Converts rows whose columns are `columns`."""

    def __init__(self, columns: Sequence[Column], profile: Profile) -> None:
        joints = {joint.name: joint for joint in profile.joints}
        pairs = [_to_si(column, joints.get(column.name)) for column in columns]
        self.names = tuple(column.name for column in columns)
        self.gain, self.bias = np.array(pairs, dtype=float).reshape(-1, 2).T

    def to_model(self, rows: Sequence[Mapping[str, float]]) -> NDArray[np.float32]:
        values = np.array([[row[name] for name in self.names] for row in rows], dtype=float)
        scaled = (values.reshape(len(rows), len(self.names)) - self.bias) / self.gain
        return np.asarray(scaled, np.float32)


def kind_of(action: Action) -> str:
    return "absolute" if action.name in BASE_VELOCITY else action.kind


def absolute_targets(
    rows: NDArray[Any],
    actions: Sequence[Action],
    units: Units,
    observed: Mapping[str, float],
    period_s: float,
) -> NDArray[np.float64]:
    """A model's (steps, actions) as absolute SI values. A difference takes no offset."""
    values: NDArray[np.float64] = rows * units.gain
    for index, action in enumerate(actions):
        column, kind = values[:, index], kind_of(action)
        if kind in ("delta", "velocity"):
            column[:] = np.cumsum(column) * (period_s if kind == "velocity" else 1)
        column += units.bias[index] if kind == "absolute" else observed[action.name]
    return values
