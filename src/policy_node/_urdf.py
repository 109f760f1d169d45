"""What we read from a URDF: its joints and their limits."""

import math
from dataclasses import dataclass
from xml.etree import ElementTree

from policy_node.errors import PolicyNodeError
from policy_node.profile import Profile

_MAX_BYTES = 8 * 1024 * 1024
# URDFs and profiles round their limits differently.
_ROUNDING = 2e-3


@dataclass(frozen=True)
class UrdfJoint:
    name: str
    type: str
    parent: str
    child: str
    lower: float
    upper: float
    velocity: float
    is_mimic: bool
    element: ElementTree.Element


def read_joints(urdf: bytes) -> dict[str, UrdfJoint]:
    """Absent limits are infinite."""
    try:
        if len(urdf) > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
        joints = map(_joint, ElementTree.fromstring(urdf.strip()).findall("joint"))
        return {joint.name: joint for joint in joints}
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PolicyNodeError(f"the robot's description is not a URDF: {error}") from None


def _joint(element: ElementTree.Element) -> UrdfJoint:
    def attribute(tag: str, name: str, default: str = "") -> str:
        child = element.find(tag)
        return default if child is None else child.get(name, default)

    kind = element.get("type", "")
    # A continuous joint may carry lower = upper = 0.
    limited = kind in ("revolute", "prismatic")
    return UrdfJoint(
        element.get("name", ""),
        kind,
        attribute("parent", "link"),
        attribute("child", "link"),
        float(attribute("limit", "lower", "0")) if limited else -math.inf,
        float(attribute("limit", "upper", "0")) if limited else math.inf,
        float(attribute("limit", "velocity", "0")) or math.inf,
        element.find("mimic") is not None,
        element,
    )


def conflicts(profile: Profile, urdf: bytes) -> list[str]:
    """Where the profile allows more than the robot's description does."""
    try:
        described = read_joints(urdf)
    except PolicyNodeError as error:
        return [str(error)]
    found = []
    for joint in profile.joints:
        real = described.get(joint.name)
        if real is None:
            found.append(f"{joint.name} is not in the robot's description")
        elif joint.lower < real.lower - _ROUNDING or joint.upper > real.upper + _ROUNDING:
            found.append(
                f"the profile lets {joint.name} go from {joint.lower:g} to {joint.upper:g}, and "
                f"the robot's description from {real.lower:g} to {real.upper:g}"
            )
        elif joint.max_velocity > real.velocity + _ROUNDING:
            found.append(
                f"the profile lets {joint.name} move at {joint.max_velocity:g}, and the robot's "
                f"description at {real.velocity:g}"
            )
    return found
