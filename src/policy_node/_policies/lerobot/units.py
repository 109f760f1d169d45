"""What the training statistics reveal about units, which no LeRobot file records."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from policy_node.profile import BASE_VELOCITY, Joint, Profile

Ranges = Mapping[str, tuple[float, float]]
"""The lowest and the highest training value, by column."""

# How far training data may pass a joint's limits, as a part of its travel.
_SLACK = 0.2


@dataclass(frozen=True)
class Guess:
    field: str
    why: str
    name: str | None = None
    """The entry of `field` that it is about, if not all."""
    risky: bool = False
    """The evidence is too weak to run on."""


def guess_units(
    field: str, names: Sequence[str], ranges: Ranges, states: Ranges, profile: Profile | None
) -> tuple[list[dict[str, Any]], list[Guess]]:
    """The columns of `field`, whose statistics are `ranges`."""
    joints = {joint.name: joint for joint in profile.joints} if profile else {}
    grippers = [n for n in names if (joints[n].gripper if n in joints else "gripper" in n.lower())]
    arm = [name for name in names if name not in (*grippers, *BASE_VELOCITY)]
    columns: dict[str, dict[str, Any]] = {name: {"name": name} for name in names}
    if any(name not in ranges for name in names):
        why = f"the checkpoint has no range of its {field}, so the units are unknown"
        return list(columns.values()), [Guess(field, why, risky=True)]

    # A leader arm can pass its follower's range, so the state tells the unit where it can.
    unit, why, risky = _arm_unit([abs(end) for n in arm for end in states.get(n, ranges[n])])
    guesses = [Guess(field, why, risky=risky)] if arm else []
    for name in arm:
        if unit != "si":
            columns[name]["unit"] = unit
        gain = math.radians(1) if unit == "degrees" else 1
        if unit != "signed_percent" and not _fits(ranges[name], gain, joints.get(name)):
            why = f"{_describe(name, ranges)}, which as {unit} is far outside the profile's limits"
            guesses.append(Guess(field, why, name, risky=True))
    for name in grippers:
        low, high = ranges[name]
        if low >= -1 and high <= 101 and (unit != "si" or high > math.tau):
            columns[name]["gripper"] = "percent_open"
            why, risky = "taken as 0 closed to 100 open, like an SO-101's", unit == "si"
        elif -1.05 <= low <= 0.05 and 0.95 <= high <= 1.05:
            columns[name]["gripper"] = "signed_closed" if low < -0.5 else "fraction_open"
            why, risky = "a fraction, of which either end may be the open one", True
        else:
            fits = unit == "si" and _fits(ranges[name], 1, joints.get(name))
            why, risky = "taken as SI" if fits else "which is in no known unit", not fits
        guesses.append(Guess(field, f"{_describe(name, ranges)}, {why}", name, risky))
    if set(names) & set(BASE_VELOCITY):
        why = "the base's speeds are taken as SI, except that a dataset's theta.vel is in degrees"
        guesses.append(Guess(field, why))
    return list(columns.values()), guesses


def guess_kind(states: Ranges, actions: Ranges) -> list[Guess]:
    """Absolute actions cover about the same range as the state that follows them."""
    joints = [name for name in actions if name not in BASE_VELOCITY]
    for name in joints:
        if name not in states:
            why = f"{name} has no state to show whether its actions are absolute"
            return [Guess("actions", why, risky=True)]
        (low, high), (state_low, state_high) = actions[name], states[name]
        travel = state_high - state_low
        # A joint that hardly moved shows nothing but its servo's error.
        if travel < 0.1 * max(states[n][1] - states[n][0] for n in joints if n in states):
            continue
        if min(high, state_high) - max(low, state_low) < travel / 2:
            why = (
                f"the actions may not be absolute: {_describe(name, actions)} in them, and "
                f"{state_low:.4g} to {state_high:.4g} in the state"
            )
            return [Guess("actions", why, risky=True)]
    why = "the actions cover the state's range, so they are taken as absolute"
    return [Guess("actions", why)] if joints else []


def _arm_unit(magnitudes: list[float]) -> tuple[str, str, bool]:
    """The unit, the evidence for it, and whether another unit would explain it as well."""
    peak = max(magnitudes, default=0.0)
    reach = f"the joints reach {peak:.4g}"
    if math.isclose(peak, 1, abs_tol=1e-4):
        return "si", f"{reach} exactly, so they may be normalised and not SI", True
    if peak <= math.tau:
        return "si", f"{reach}, so they are taken as SI", False
    if math.isclose(peak, 100, abs_tol=1e-3):  # LeRobot clips its -100..100 range
        return "signed_percent", f"{reach} exactly, so they are taken as -100..100", False
    if peak < 100:
        why = f"{reach}, which is degrees or, if recorded with use_degrees=false, signed_percent"
        return "degrees", why, True
    if peak <= 360:
        return "degrees", f"{reach}, so they are taken as degrees", False
    return "si", f"{reach}, which is in no known unit", True


def _fits(span: tuple[float, float], gain: float, joint: Joint | None) -> bool:
    if joint is None:
        return True
    slack = _SLACK * (joint.upper - joint.lower)
    return joint.lower - slack <= span[0] * gain and span[1] * gain <= joint.upper + slack


def _describe(name: str, ranges: Ranges) -> str:
    return f"{name} spans {ranges[name][0]:.4g} to {ranges[name][1]:.4g}"
