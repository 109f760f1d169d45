"""Pictures and joint positions, each labelled with what the simulator's expert would do next.

The robot is driven through the real session and guard, with latency, so the samples are of the
states that a deployed policy meets.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from policy_node.manifest import Manifest
from policy_node.policy import Observation, Policy
from policy_node.profile import Profile
from policy_sim._episode import run_episode
from policy_sim.contract import Simulator

_MAX_LATENCY_S = 0.2
_MAX_DRIFT_RAD_S = 0.12
_GRIPPER_FLIPS = 0.04


class Demonstrator(Simulator, Protocol):
    def expert_actions(self, steps: int, period_s: float) -> NDArray[np.float64]:
        """Absolute targets, (steps, actions). Row 0 is the present."""

    def privileged_state(self) -> NDArray[np.float64]:
        """The objects' positions, in metres."""


class Samples(NamedTuple):
    pictures: Tensor
    states: Tensor
    actions: Tensor
    """(samples, steps, actions), as the manifest lays them out."""
    objects: Tensor


def collect(
    simulator: Demonstrator,
    profile: Profile,
    manifest: Manifest,
    seeds: Iterator[int],
    count: int,
    student: Policy | None = None,
) -> Samples:
    """Whole episodes until there are `count` samples. The student drives, or a clumsy expert."""
    teacher = _Teacher(simulator, profile, manifest, student)
    successes = []
    while len(teacher.rows) < count:
        seed = next(seeds)
        teacher.rng = np.random.default_rng([seed, 1])
        latency_s = teacher.rng.uniform(0, _MAX_LATENCY_S)
        successes.append(run_episode(simulator, profile, teacher, seed, latency_s).success)
        if len(successes) % 100 == 0 or len(teacher.rows) >= count:
            print(
                f"collect: {len(teacher.rows)}/{count} samples, "
                f"{sum(successes)} of {len(successes)} episodes succeeded",
                flush=True,
            )
    pictures, *rest = (torch.from_numpy(np.stack(c)) for c in zip(*teacher.rows, strict=True))
    return Samples(pictures, *(column.float() for column in rest))


class _Teacher(Policy):
    """Records a sample whenever it is asked for a chunk."""

    def __init__(
        self, simulator: Demonstrator, profile: Profile, manifest: Manifest, student: Policy | None
    ) -> None:
        super().__init__("expert", manifest, "cpu")
        self._simulator, self._student = simulator, student
        self._period_s = 1 / (manifest.rate_hz or profile.action_rate_hz)
        self._relative = np.array([action.kind == "relative" for action in manifest.actions])
        self._limits_sum = np.array([joint.lower + joint.upper for joint in profile.joints])
        self.rng = np.random.default_rng(0)
        self.rows: list[tuple[NDArray[Any], ...]] = []

    def infer(self, batch: Sequence[Observation]) -> Sequence[NDArray[Any]]:
        (seen,), steps = batch, self.manifest.options["steps"]
        (pictures,) = seen.images.values()
        label = self._simulator.expert_actions(steps + 1, self._period_s)[1:]
        label -= self._relative * seen.state[-1]
        self.rows.append((pictures[-1], seen.state[-1], label, self._simulator.privileged_state()))
        chunk = self._student.infer(batch)[0] if self._student else label

        # Mistakes, so that the data shows how to recover from them.
        clumsiness = seen.memory.setdefault("clumsiness", self.rng.uniform())
        drift = self.rng.normal(0, clumsiness * _MAX_DRIFT_RAD_S, len(self._relative))
        times_s = self._period_s * np.arange(1, steps + 1)[:, None]
        chunk = chunk + self._relative * drift * times_s
        if self.rng.uniform() < _GRIPPER_FLIPS:
            chunk = np.where(self._relative, chunk, self._limits_sum - chunk[0])
        return [chunk]
