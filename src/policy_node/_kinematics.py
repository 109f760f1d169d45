"""Between an end effector's pose and its joints, with mink on the robot's URDF."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

import mink
import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from policy_node._document import choices
from policy_node._observe.units import accumulate
from policy_node._poses import EULER, PARTS, POSITION, QUATERNION, ROTATION_VECTOR, part_of
from policy_node._urdf import read_joints
from policy_node.errors import Failure, PolicyNodeError
from policy_node.manifest import Action
from policy_node.profile import EndEffector, Joint

_Array = NDArray[np.float64]

_ITERATIONS = 40
_CONVERGED = 1e-4
_REACHED_M = 0.005
_REACHED_RAD = 0.05


def _chain_model(urdf: bytes, effector: EndEffector, limits: Mapping[str, Joint]) -> Any:
    """Only the links from the base to the tool, without the meshes that URDFs refer to."""
    by_child = {joint.child: joint for joint in read_joints(urdf).values()}
    if effector.link not in by_child:
        raise PolicyNodeError(f"the URDF has no link {choices(effector.link, by_child)}")
    robot = ElementTree.fromstring(
        '<robot name="arm"><mujoco><compiler fusestatic="false" boundmass="1" boundinertia="1"/>'
        "</mujoco></robot>"
    )
    ElementTree.SubElement(robot, "link", name=effector.base_link)
    link = effector.link
    moving: list[str] = []
    while link != effector.base_link:
        if link not in by_child:
            raise PolicyNodeError(f"in the URDF, {effector.link} is not below {effector.base_link}")
        joint = by_child.pop(link)
        kind = "revolute" if joint.type == "continuous" else joint.type
        ElementTree.SubElement(robot, "link", name=link)
        copy = ElementTree.SubElement(robot, "joint", name=joint.name, type=kind)
        copy.extend(e for e in joint.element if e.tag in ("parent", "child", "origin", "axis"))
        if kind != "fixed":
            moving.insert(0, joint.name)
        if kind != "fixed" and (own := limits.get(joint.name)):
            ElementTree.SubElement(copy, "limit", lower=str(own.lower), upper=str(own.upper))
        link = joint.parent
    if set(moving) != set(effector.joints):
        raise PolicyNodeError(f"the joints that move {effector.link} are {', '.join(moving)}")
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(robot, encoding="unicode"))


class Arm:
    def __init__(self, name: str, model: Any, link: str) -> None:
        self._name, self._model, self._link = name, model, link
        self._joints = [model.joint(index).name for index in range(model.njnt)]

    def _at(self, state: Mapping[str, float]) -> tuple[Any, _Array, Rotation]:
        configuration = mink.Configuration(self._model, np.array([state[n] for n in self._joints]))
        pose = configuration.get_transform_frame_to_world(self._link, "body")
        return configuration, pose.translation(), Rotation.from_matrix(pose.rotation().as_matrix())

    def pose_columns(self, state: Mapping[str, float]) -> dict[str, float]:
        _, position, rotation = self._at(state)
        # With the largest part positive, nothing flips sign near a tool that points straight down.
        quaternion = rotation.as_quat()
        quaternion *= np.sign(quaternion[np.abs(quaternion).argmax()])
        sine = np.linalg.norm(quaternion[:3])
        vector = quaternion[:3] * 2 * np.arctan2(sine, quaternion[3]) / max(sine, 1e-12)
        values = np.concatenate([position, vector, rotation.as_euler("xyz"), quaternion])
        return {f"{self._name}/{part}": value for part, value in zip(PARTS, values, strict=True)}

    def solve(
        self, steps: Mapping[Action, _Array], observed: Mapping[str, float]
    ) -> dict[str, _Array]:
        """Joint targets for the pose's columns. What they leave out stays as it was observed."""
        configuration, position, rotation = self._at(observed)
        positions, rotations = _targets(steps, position, rotation)
        configuration.update(np.clip(configuration.q, *self._model.jnt_range.T))
        # An arm with few joints cannot also keep an orientation that nobody asked for.
        turns = any(part_of(action.name) not in POSITION for action in steps)
        holds = turns or len(self._joints) >= 6
        task = mink.FrameTask(self._link, "body", 1.0, 0.3 * holds, lm_damping=1.0)
        limits = [mink.ConfigurationLimit(self._model)]
        rows = []
        for step, (position, rotation) in enumerate(zip(positions, rotations, strict=True)):
            task.set_target(mink.SE3(np.concatenate([np.roll(rotation.as_quat(), 1), position])))
            for _ in range(_ITERATIONS):
                change = mink.solve_ik(configuration, [task], 1.0, "daqp", 1e-6, limits=limits)
                configuration.integrate_inplace(change, 1.0)
                if np.abs(change).max() < _CONVERGED:
                    break
            error = task.compute_error(configuration)
            off_m, off_rad = np.linalg.norm(error[:3]), np.linalg.norm(error[3:]) * turns
            if not (off_m <= _REACHED_M and off_rad <= _REACHED_RAD):
                raise PolicyNodeError(
                    f"the pose of {self._name} at step {step} is unreachable: the arm stays "
                    f"{off_m * 1e3:.0f} mm and {off_rad:.2f} rad from {position.round(3).tolist()}",
                    Failure.RUNTIME,
                )
            rows.append(configuration.q)
        return dict(zip(self._joints, np.array(rows).T, strict=True))


def _targets(
    steps: Mapping[Action, _Array], position: _Array, rotation: Rotation
) -> tuple[_Array, list[Rotation]]:
    """Differences are in the base link's frame."""
    columns = {part_of(action.name): (action, values) for action, values in steps.items()}
    count = len(next(iter(steps.values())))
    positions = np.tile(position, (count, 1))
    for axis, part in enumerate(POSITION):
        if part in columns:
            action, values = columns[part]
            absolute = action.kind == "absolute"
            positions[:, axis] = values if absolute else position[axis] + accumulate(values, action)
    for parts, convert in (
        (ROTATION_VECTOR, Rotation.from_rotvec),
        (EULER, lambda angles: Rotation.from_euler("xyz", angles)),
        (QUATERNION, Rotation.from_quat),
    ):
        if parts[0] in columns:
            kind, rotations = columns[parts[0]][0].kind, []
            for row in np.column_stack([columns[part][1] for part in parts]):
                rotations.append(convert(row) if kind == "absolute" else convert(row) * rotation)
                rotation = rotation if kind == "relative" else rotations[-1]
            return positions, rotations
    return positions, [rotation] * count


@lru_cache(maxsize=8)
def arm(urdf: bytes, name: str, effector: EndEffector, joints: tuple[Joint, ...]) -> Arm:
    return Arm(name, _chain_model(urdf, effector, {j.name: j for j in joints}), effector.link)
