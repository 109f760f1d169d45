"""Success on unseen seeds, through the session and the guard, as conditions get worse."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from policy_node.policy import Observation, Policy
from policy_node.profile import Profile
from policy_sim._episode import run_episode
from policy_sim.contract import Simulator

Spoil = Callable[[NDArray[np.uint8]], NDArray[np.uint8]]


def _jpeg(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    encoded = simplejpeg.encode_jpeg(picture, quality=75, colorsubsampling="420")
    return np.asarray(simplejpeg.decode_jpeg(encoded))


# Name, latency in seconds, and what happens to the model's picture.
_CONDITIONS: list[tuple[str, float, Spoil]] = [
    ("no latency", 0.0, np.asarray),
    ("100 ms latency", 0.1, np.asarray),
    ("200 ms latency", 0.2, np.asarray),
    ("dimmed by 20%", 0.05, lambda picture: (picture * 0.8).astype(np.uint8)),
    ("JPEG", 0.05, _jpeg),
    ("camera blacked out", 0.05, np.zeros_like),
]


def evaluate(simulator: Simulator, profile: Profile, policy: Policy, episodes: int) -> None:
    """Print one line for each condition, on the seeds from 0."""
    for name, latency_s, spoil in _CONDITIONS:
        spoilt = _Spoilt(policy, spoil)
        results = [run_episode(simulator, profile, spoilt, s, latency_s) for s in range(episodes)]
        print(f"{name}: {sum(result.success for result in results)} of {episodes}", flush=True)


class _Spoilt(Policy):
    def __init__(self, policy: Policy, spoil: Spoil) -> None:
        super().__init__(policy.source, policy.manifest, policy.device)
        self._policy, self._spoil = policy, spoil

    def infer(self, batch: Sequence[Observation]) -> Sequence[NDArray[Any]]:
        (seen,) = batch
        images = {key: self._spoil(history[-1])[None] for key, history in seen.images.items()}
        return self._policy.infer([replace(seen, images=images)])
