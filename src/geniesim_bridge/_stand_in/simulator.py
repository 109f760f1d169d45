"""The pick-and-place task as a backend of the simulator contract."""

from collections.abc import Mapping
from typing import cast

import mujoco
import numpy as np
from numpy.typing import NDArray

from policy_sim.contract import (
    ControlCommand,
    ControlTransition,
    EpisodeSpec,
    SimulatorObservation,
)

from .cameras import Cameras, Views
from .expert import Expert
from .joints import DRIVEN, GRIPPER_OPEN, LEFT_ARM, LEFT_GRIPPER, MOVING
from .mjcf import build_mjcf
from .options import PHYSICS_STEP_S, Options

_TASK = "Put the red cube in the blue tray."
_ARM_START = (-1.46, -0.56, 1.48, -2.14, 0.59, -0.51, -0.08)
# Unlike Genie Sim's start, this leans over the table and keeps the right arm out of view.
_START = {
    **dict(zip(LEFT_ARM, _ARM_START, strict=True)),
    LEFT_GRIPPER: GRIPPER_OPEN,
    "idx03_body_joint3": 0.6,
    "idx13_head_joint3": 0.5,
    "idx61_arm_r_joint1": -1.7,
    "idx62_arm_r_joint2": -1.35,
    "idx63_arm_r_joint3": 1.57,
    "idx64_arm_r_joint4": -0.9,
    "idx66_arm_r_joint6": 0.0,
}
_ARM_SPREAD_RAD = 0.08
_CUBE_AREA = (0.56, 0.08), (0.76, 0.28)
_TRAY_AREA = (0.56, -0.13), (0.70, -0.03)
_REST_S = 1.0


class PickPlace:
    """Success is the cube lying in the tray for a second, untouched by the robot."""

    profile = "scene_pnp_g2_op"
    state_names: tuple[str, ...] = tuple(joint.name for joint in MOVING)
    action_names: tuple[str, ...] = (*LEFT_ARM, LEFT_GRIPPER)

    def __init__(self, options: Options) -> None:
        self.control_period_s = options.control_period_s
        self.time_limit_s = options.time_limit_s
        self.model = model = mujoco.MjModel.from_xml_string(build_mjcf())
        self.data = mujoco.MjData(model)
        self.cameras = Cameras(model, options)
        self._expert = Expert(model, np.array(_ARM_START))
        self._qpos_index = np.array([model.joint(name).qposadr[0] for name in self.state_names])
        self._dof_index = np.array([model.joint(name).dofadr[0] for name in self.state_names])
        self._drives = {joint.name: model.actuator(joint.name).id for joint in DRIVEN}
        self._action_range = model.actuator_ctrlrange[[self._drives[n] for n in self.action_names]]
        self._cube, self._cube_geom = self.data.joint("cube"), model.geom("cube").id
        self._is_robot = model.body_rootid[model.geom_bodyid] == model.body("base_link").id
        self._unsettled_at_s = 0.0

    def reset(self, spec: EpisodeSpec) -> SimulatorObservation:
        model, data = self.model, self.data
        rng = np.random.default_rng(spec.episode_idx or 0 if spec.seed is None else spec.seed)
        mujoco.mj_resetData(model, data)
        for joint in DRIVEN:
            position = _START.get(joint.name, joint.initial)
            if joint.name in LEFT_ARM:
                position += rng.uniform(-_ARM_SPREAD_RAD, _ARM_SPREAD_RAD)
            data.joint(joint.name).qpos = data.actuator(joint.name).ctrl = position
        followers, leaders = model.jnt_qposadr[[model.eq_obj1id, model.eq_obj2id]]
        data.qpos[followers] = model.eq_data[:, 1] * data.qpos[leaders]
        yaw = rng.uniform(-np.pi, np.pi)
        self._cube.qpos[:2] = rng.uniform(*_CUBE_AREA)
        self._cube.qpos[3:] = np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)
        data.mocap_pos[0, :2] = rng.uniform(*_TRAY_AREA)
        mujoco.mj_forward(model, data)
        self._unsettled_at_s = 0.0
        return self._observe()

    def materialize_control(self, source_action: NDArray[np.float64]) -> ControlCommand:
        if np.shape(source_action) != (len(self.action_names),):
            raise ValueError(f"An action holds one position each for {self.action_names}.")
        if not np.isfinite(source_action).all():
            raise ValueError(f"The action is not finite: {source_action}.")
        targets = np.clip(source_action, *self._action_range.T)
        return ControlCommand(dict(zip(self.action_names, targets, strict=True)), targets)

    def step(self, action: Mapping[str, float]) -> ControlTransition:
        """Set the targets of any driven joints, by name. The others keep theirs."""
        for name, target in action.items():
            self.data.ctrl[self._drives[name]] = target
        mujoco.mj_step(self.model, self.data, round(self.control_period_s / PHYSICS_STEP_S))
        cube_from_tray = self._cube.qpos[:3] - self.data.mocap_pos[0]
        if cube_from_tray[2] < -0.1:
            return ControlTransition(self._observe(), 0.0, True, False, "cube fell off the table")
        if not self._settled(cube_from_tray):
            self._unsettled_at_s = self.data.time
        if self.data.time - self._unsettled_at_s >= _REST_S:
            return ControlTransition(self._observe(), 1.0, True, True, "cube in the tray")
        return ControlTransition(self._observe(), 0.0)

    def render_frame(self, observation: SimulatorObservation) -> NDArray[np.uint8]:
        return self.cameras.spectator(cast(Views, observation.views))

    def close(self) -> None:
        self.cameras.close()

    def velocities(self) -> NDArray[np.float64]:
        """In the order of `state_names`."""
        return np.asarray(self.data.qvel[self._dof_index])

    def expert_actions(self, steps: int, period_s: float) -> NDArray[np.float64]:
        """What a scripted expert would command from now on: (steps, actions), a period apart."""
        return self._expert.plan(self.data, steps, period_s)

    def privileged_state(self) -> NDArray[np.float64]:
        """What the expert knows and a policy has to see: the cube's xyz and the tray's xy."""
        return np.concatenate([self._cube.qpos[:3], self.data.mocap_pos[0, :2]])

    def _settled(self, cube_from_tray: NDArray[np.float64]) -> bool:
        inside = np.abs(cube_from_tray[:2]).max() < 0.05 and cube_from_tray[2] < 0.03
        if not inside or np.linalg.norm(self._cube.qvel[:3]) > 0.01:
            return False
        pairs = self.data.contact.geom
        return not self._is_robot[pairs[(pairs == self._cube_geom).any(axis=1)]].any()

    def _observe(self) -> SimulatorObservation:
        views = Views(self.cameras, self.data.qpos.copy(), self.data.mocap_pos.copy())
        return SimulatorObservation(views, self.data.qpos[self._qpos_index], _TASK)
