"""A session is the unit of inference: one robot's or one rollout's history and policy state."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from policy_node import _poses
from policy_node._observe.cdr import MalformedError
from policy_node._observe.history import History
from policy_node._observe.images import Picture, prepare
from policy_node._observe.units import Units, accumulate, kind_of, to_si
from policy_node._schedule import Schedule
from policy_node.chunk import Chunk
from policy_node.errors import Failure, PolicyNodeError
from policy_node.manifest import Column, Manifest
from policy_node.policy import Observation, Policy
from policy_node.profile import Profile

if TYPE_CHECKING:
    from policy_node._kinematics import Arm

__all__ = ["PictureError", "Request", "Session", "answer"]

_MAX_STEPS = 2000


class PictureError(PolicyNodeError):
    """A camera's picture cannot be decoded."""

    def __init__(self, camera: str, problem: str) -> None:
        super().__init__(f"camera {camera}: {problem}", Failure.RUNTIME)
        self.camera = camera
        self.problem = problem


@dataclass(frozen=True)
class Request:
    """A session at one instant. It is cheap to take, and may be answered on another thread."""

    time_s: float
    _session: "Session"
    _pictures: Mapping[str, list[Picture]]
    _states: list[Mapping[str, float]]
    _executed: list[Mapping[str, float]]
    _task: str
    _memory: dict[str, Any]
    _finished_memories: list[dict[str, Any]]

    def observation(self) -> Observation:
        """Decode what the policy will see. Raises `PictureError`."""
        session = self._session
        images = {}
        for view in session.manifest.cameras:
            try:
                images[view.key] = np.stack([prepare(p, view) for p in self._pictures[view.source]])
            except MalformedError as error:
                raise PictureError(view.source, str(error)) from None
        state = session._state_units.to_model(
            self._with_poses(self._states, session.manifest.state)
        )
        sent = self._with_poses(self._executed, session.manifest.actions)
        executed = session._action_units.to_model(sent)
        return Observation(images, state, self._task, self.time_s, executed, self._memory)

    def _with_poses(
        self, rows: list[Mapping[str, float]], columns: Sequence[Column]
    ) -> list[Mapping[str, float]]:
        for name in _poses.used(self._session._profile, columns):
            arm = self._session._arm(name)
            rows = [{**row, **arm.pose_columns(row)} for row in rows]
        return rows

    def chunk(self, actions: Any) -> Chunk:
        """Turn the policy's answer into a chunk. Raises `PolicyNodeError`."""
        session = self._session
        units, rows = session._action_units, _checked(actions, session.manifest)
        actions, observed = session.manifest.actions, self._states[-1]
        columns = {}
        for index, action in enumerate(actions):
            columns[action.name] = to_si(rows[:, index], action, units, index, session.period_s)
        for name in _poses.used(session._profile, actions):
            own = [
                action for action in actions if _poses.owner(session._profile, action.name) == name
            ]
            steps = {action: columns.pop(action.name) for action in own}
            columns |= session._arm(name).solve(steps, observed)
        for action in actions:
            if action.name in columns and kind_of(action) != "absolute":
                columns[action.name] = (
                    accumulate(columns[action.name], action) + observed[action.name]
                )
        times_s = np.arange(1, len(rows) + 1) * session.period_s
        return Chunk(tuple(columns), self.time_s, times_s, np.column_stack(list(columns.values())))


def _checked(actions: Any, manifest: Manifest) -> NDArray[Any]:
    rows, names = np.asarray(actions), [action.name for action in manifest.actions]
    if rows.ndim != 2 or rows.shape[1] != len(names) or not 0 < len(rows) <= _MAX_STEPS:
        raise PolicyNodeError(
            f"the policy's actions have shape {rows.shape}, and the manifest needs "
            f"(1 to {_MAX_STEPS} steps, {len(names)})",
            Failure.RUNTIME,
        )
    if rows.dtype.kind not in "fiu":
        raise PolicyNodeError(f"the policy's actions are {rows.dtype}", Failure.RUNTIME)
    for step, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise PolicyNodeError(
            f"the policy's action for {names[column]} is not finite at step {step}",
            Failure.RUNTIME,
        )
    return rows


def answer(
    policy: Policy,
    requests: Sequence[Request],
    on_observation: Callable[[Observation], None] = lambda _: None,
) -> list[Chunk]:
    """Run `policy` once on a batch of requests, each from another session."""
    for request in requests:
        while request._finished_memories:
            policy.forget(request._finished_memories.pop())
    observations = [request.observation() for request in requests]
    for observation in observations:
        on_observation(observation)
    answers = policy.infer(observations)
    return [request.chunk(actions) for request, actions in zip(requests, answers, strict=True)]


class Session:
    """Takes ROS time as an argument, so it runs in real time or in lock-step.

    Feed it with `put_picture`, `put_state` and `put_executed`. When it is `due`, take a
    `request`, have it answered by `answer`, and run what `accept` makes of the chunk.
    """

    def __init__(self, profile: Profile, manifest: Manifest) -> None:
        manifest.check_against(profile)
        self.manifest = manifest
        self.task = manifest.task
        self.period_s = 1 / (manifest.rate_hz or profile.action_rate_hz)
        self.cameras = tuple(dict.fromkeys(view.source for view in manifest.cameras))
        """The profile's cameras that it needs."""
        anchors = [
            a for a in manifest.actions if kind_of(a) != "absolute" or _poses.owner(profile, a.name)
        ]
        self.state_names = _poses.as_joints(profile, (*manifest.state, *anchors))
        """The joints and the base's values that it needs."""
        self.command_names = _poses.as_joints(profile, manifest.actions)
        """The joints and the base's axes that its chunks command."""
        self.needs_description = bool(_poses.used(profile, (*manifest.state, *manifest.actions)))
        self.description = profile.urdf.read_bytes() if profile.urdf else b""
        """The robot's URDF, which end effectors need."""
        self._profile = profile
        self._schedule = Schedule(manifest, self.period_s)
        self._state_units = Units(manifest.state, profile)
        self._action_units = Units(manifest.actions, profile)
        self._ages_s = [age * self.period_s for age in reversed(range(manifest.history))]
        self._pictures = {name: History[Picture](self._ages_s[0]) for name in self.cameras}
        self._states = History[Mapping[str, float]](self._ages_s[0])
        self._executed: deque[Mapping[str, float]] = deque(maxlen=_MAX_STEPS)
        self._memory: dict[str, Any] = {}
        self._asked = False
        self._finished_memories: list[dict[str, Any]] = []
        self.reset()

    def reset(self) -> None:
        """Start a new episode. A request that is under way will not be accepted."""
        for history in self._pictures.values():
            history.clear()
        self._states.clear()
        self._state: Mapping[str, float] = {}
        if self._asked:
            self._finished_memories.append(self._memory)
        self._memory, self._asked = {}, False
        self._executed.clear()
        self._next_executed_s = -np.inf
        self.interrupt()

    def interrupt(self) -> None:
        """The robot has stopped: drop the request under way, and plan again at once."""
        self._pending: Request | None = None
        self._schedule.clear()

    def close(self, policy: Policy) -> None:
        """Let `policy` release what it holds for this session."""
        self.reset()
        while self._finished_memories:
            policy.forget(self._finished_memories.pop())

    def put_picture(self, camera: str, picture: Picture, time_s: float) -> None:
        """Keep a picture (RGB, RGBA or grey uint8, or float depth in metres) without copying it."""
        if camera in self._pictures:
            self._pictures[camera].add(time_s, picture)

    def put_state(self, values: Mapping[str, float], time_s: float) -> None:
        """Update some of the joint positions and the base's values, by name, in SI units."""
        self._state = {**self._state, **values}
        if all(name in self._state for name in self.state_names):
            self._states.add(time_s, self._state)

    def put_executed(self, command: Mapping[str, float], time_s: float) -> None:
        """Report a command that was really sent. One is kept per step of the policy."""
        if self._asked and time_s >= self._next_executed_s - 1e-6:
            self._executed.append(command)
            behind_s = max(0.0, time_s - self._next_executed_s)
            self._next_executed_s = time_s + self.period_s - behind_s % self.period_s

    @property
    def missing(self) -> list[str]:
        """The inputs that have not arrived since the last reset."""
        missing = [name for name, history in self._pictures.items() if not history]
        missing += [name for name in self.state_names if name not in self._state]
        return missing + ["robot_description"] * (self.needs_description and not self.description)

    @property
    def ready(self) -> bool:
        return not self.missing

    def due(self, time_s: float) -> bool:
        """Whether to ask for the next chunk now, so that it arrives before the last one ends."""
        return self._pending is None and time_s >= self._schedule.due_s - 1e-6 and self.ready

    def request(self, time_s: float) -> Request:
        if missing := self.missing:
            raise PolicyNodeError(f"no input yet for {', '.join(missing)}", Failure.RUNTIME)
        self._pending = Request(
            time_s,
            self,
            {name: history.before(self._ages_s) for name, history in self._pictures.items()},
            self._states.before(self._ages_s) if self._states else [{}] * len(self._ages_s),
            list(self._executed),
            self.task,
            self._memory,
            self._finished_memories,
        )
        self._asked = True
        self._executed.clear()
        self._next_executed_s = time_s + self.period_s
        return self._pending

    def accept(self, request: Request, chunk: Chunk, time_s: float) -> Chunk | None:
        """Note a chunk's arrival and return what to run, or None if it is outdated."""
        if request is not self._pending:
            return None
        self._pending = None
        return self._schedule.add(chunk, time_s)

    def _arm(self, name: str) -> "Arm":
        # MuJoCo and mink are loaded only for a policy that uses poses.
        from policy_node._kinematics import arm

        return arm(self.description, name, self._profile.end_effectors[name], self._profile.joints)
