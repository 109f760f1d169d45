"""A conformance test for policies, which runs under any test runner and needs no ROS."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from policy_node.driving import Calibration, Driving, EgoHistory, Frame
from policy_node.errors import Failure, PolicyNodeError
from policy_node.loading import find_policy
from policy_node.manifest import Manifest, View
from policy_node.policy import Observation, Policy
from policy_node.profile import Profile, load_profile

__all__ = ["check_policy", "checked_actions", "sample_observation"]


def sample_observation(manifest: Manifest, seed: int = 0) -> Observation:
    """An episode's first observation in the manifest's layout: noise, and a state near zero."""
    random = np.random.default_rng(seed)

    def pictures(view: View) -> NDArray[Any]:
        channels = 3 if view.channels in ("rgb", "bgr") else 1
        shape = manifest.history, view.height, view.width, channels
        if view.channels == "depth":
            return random.uniform(0.2, 2, shape).astype(np.float32)
        return random.integers(0, 256, shape, np.uint8)

    every = {view: pictures(view) for view in manifest.cameras}
    images = {view.key: pixels for view, pixels in every.items() if not view.untouched}
    state = random.uniform(-0.1, 0.1, (manifest.history, len(manifest.state))).astype(np.float32)
    executed = np.empty((0, len(manifest.actions)), np.float32)
    driving = _standing(manifest, every, seed) if manifest.drives or manifest.route else None
    time_s = driving.ego.times_s[-1] if driving else 0.0
    return Observation(images, state, manifest.task, time_s, executed, driving=driving)


def _standing(manifest: Manifest, pictures: dict[View, NDArray[Any]], seed: int) -> Driving:
    """A vehicle at rest before a straight route, with level cameras that look ahead."""
    times_s, zeros = np.linspace(0, 2, 21, dtype=np.float64), np.zeros((21, 3))
    ego = EgoHistory(times_s, zeros, zeros, zeros[:, 0], zeros)
    pose = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]])
    frames, calibrations = {}, {}
    for view, history in pictures.items():
        width, height = view.width, view.height
        matrix = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])
        frames[view.key] = [Frame(view.source, times_s[-1], pixels) for pixels in history]
        calibrations[view.key] = Calibration(width, height, matrix, pose_in_base=pose)
        if view.key in manifest.options.get("ftheta_cameras", ()):
            matrix[:2, :2] = np.eye(2)
            calibrations[view.key] = Calibration(width, height, matrix, "ftheta", (0, width), pose)
    route = np.array([(ahead, 0.0) for ahead in range(0, 81, 4)])
    return Driving(ego, route, frames, calibrations, seed)


def checked_actions(actions: Any, manifest: Manifest) -> NDArray[np.float32]:
    """A copy of one of a policy's answers. Raises `PolicyNodeError` if it is no chunk."""
    rows, width = np.asarray(actions), len(manifest.actions)
    fits = rows.ndim == 2 and rows.shape[1] == width and len(rows)
    _require(fits, f"its actions have shape {rows.shape}, and the manifest needs (steps, {width})")
    _require(rows.dtype.kind in "fiu", f"its actions are {rows.dtype}")
    _require(np.isfinite(rows).all(), "its actions are not finite")
    return rows.astype(np.float32)


def check_policy(
    policy: str,
    profile: Profile | str | Path,
    manifest: str | Path | None = None,
    *,
    device: str = "cpu",
    deterministic: bool = True,
) -> None:
    """Load a policy as the node does, and raise `PolicyNodeError` if it breaks the interface.

    Unless `deterministic` is false, an episode must give the same actions whether it runs first,
    after another one, or in a batch with it.
    """
    robot = profile if isinstance(profile, Profile) else load_profile(profile)
    found = find_policy(policy, robot, manifest)
    if span := found.plugin.state_range(found.source, found.manifest):
        shape = (len(found.manifest.state),)
        fits = np.shape(span[0]) == np.shape(span[1]) == shape and np.all(span[0] <= span[1])
        _require(fits, "state_range must give a minimum and a maximum for each state column")
    loaded = found.load(device)
    (alone,), (other,) = _episodes(loaded, [0]), _episodes(loaded, [1])
    (again,), together = _episodes(loaded, [0]), _episodes(loaded, [0, 1])
    if deterministic:
        advice = "Keep what it remembers in Observation.memory, or pass deterministic=False"
        _require(_same(alone, again), f"an episode's actions depend on earlier episodes. {advice}")
        _require(
            _same(alone, together[0]) and _same(other, together[1]),
            f"a session's actions depend on the others in its batch. {advice}",
        )


def _episodes(policy: Policy, seeds: list[int]) -> list[list[NDArray[Any]]]:
    """Each seed's chunks in an episode of two inferences, all in one batch."""
    manifest = policy.manifest
    batch = [sample_observation(manifest, seed) for seed in seeds]
    first = _infer(policy, batch)
    step_s = 1 / (manifest.rate_hz or 30)
    time_s = batch[0].time_s + step_s
    batch = [replace(o, time_s=time_s, executed=a[:1]) for o, a in zip(batch, first, strict=True)]
    second = _infer(policy, batch)
    for observation in batch:
        policy.forget(observation.memory)
    return [list(chunks) for chunks in zip(first, second, strict=True)]


def _infer(policy: Policy, batch: list[Observation]) -> list[NDArray[np.float32]]:
    inputs = [array for o in batch for array in (o.state, *o.images.values())]
    copies = [array.copy() for array in inputs]
    answers = policy.infer(batch)
    _require(len(answers) == len(batch), f"{len(answers)} answers to {len(batch)} observations")
    _require(all(map(np.array_equal, inputs, copies)), "it writes into its observation")
    return [checked_actions(actions, policy.manifest) for actions in answers]


def _same(these: list[NDArray[Any]], those: list[NDArray[Any]]) -> bool:
    # A batch may take another route through the arithmetic.
    pairs = zip(these, those, strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-4) for a, b in pairs)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise PolicyNodeError(f"the policy breaks the interface: {problem}", Failure.RUNTIME)
