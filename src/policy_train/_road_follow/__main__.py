"""Train the road follower on the simulator road, then evaluate it."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import save

from policy_node._policies.road import WEIGHTS_FILE, RoadOptions
from policy_node._policies.road_network import RoadNetwork
from policy_node.errors import PolicyNodeError
from policy_node.loading import find_policy
from policy_node.manifest import Manifest
from policy_node.profile import PATH, load_profile
from policy_sim._episode import run_episode
from policy_sim._road.simulator import FRONT
from policy_sim.loading import create_simulator
from policy_train._road_follow.fit import collect, fit

_FIRST_SEED = 1_000_000  # far from the seeds that people evaluate on
_MANIFEST = {
    "version": 1,
    "backend": "road_network",
    "cameras": [{"key": FRONT, "width": 80, "height": 48, "reduced_jpeg": True}],
    "route": True,
    "actions": list(PATH),
    "rate_hz": 10,
    "options": RoadOptions().model_dump(),
}
# Name, latency in seconds, and the simulator's options.
_CONDITIONS: list[tuple[str, float, dict[str, str]]] = [
    ("no latency", 0.0, {}),
    ("200 ms latency", 0.2, {}),
    ("camera blacked out", 0.0, {"blackout": "true"}),
    ("camera blacked out, exact route", 0.0, {"blackout": "true", "route_error_m": "0"}),
]


def _train(out: Path, seed: int, effort: float) -> None:
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    random, first = np.random.default_rng(seed), _FIRST_SEED * (1 + seed)
    (view,) = Manifest.model_validate(_MANIFEST).cameras
    network = RoadNetwork(view.width, view.height)
    samples = collect(view, range(first, first + math.ceil(400 * effort)), random)
    fit(network, samples, math.ceil(3500 * effort), random)
    (out / WEIGHTS_FILE).write_bytes(save(network.state_dict()))
    text = yaml.safe_dump(_MANIFEST, sort_keys=False, default_flow_style=None)
    (out / "manifest.yaml").write_text(text)


def _evaluate(out: Path, episodes: int) -> None:
    """Print one line for each condition, on the seeds from 0, through the session and the guard."""
    profile = load_profile("road")
    policy = find_policy(str(out), profile).load("cpu")
    for name, latency_s, options in _CONDITIONS:
        simulator = create_simulator("road", options)
        results = [run_episode(simulator, profile, policy, s, latency_s) for s in range(episodes)]
        print(f"{name}: {sum(result.success for result in results)} of {episodes}", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m policy_train._road_follow", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--effort", type=float, default=1.0, help="scales data and steps; 0 only evaluates --out"
    )
    parser.add_argument("--episodes", type=int, default=50, help="for each evaluated condition")
    settings = parser.parse_args(arguments)
    if not all(0 <= n < math.inf for n in (settings.seed, settings.effort, settings.episodes)):
        parser.error("--seed, --effort and --episodes must be 0 or more")
    out = settings.out.expanduser().absolute()
    try:
        if settings.effort:
            _train(out, settings.seed, settings.effort)
        _evaluate(out, settings.episodes)
    except (PolicyNodeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
