"""Train the pick-and-place policy on the simulator g2_pick_place, then evaluate it."""

import argparse
import itertools
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from policy_node import _plugins
from policy_node._policies.native import NativeOptions, build_network, save_checkpoint
from policy_node.errors import PolicyNodeError
from policy_node.loading import find_policy
from policy_node.manifest import Manifest
from policy_node.profile import Profile, load_profile
from policy_sim.contract import SimulatorContext

from .collect import Demonstrator, collect
from .evaluate import evaluate
from .fit import encode, fit_encoder, fit_head

_FIRST_SEED = 1_000_000  # far from the seeds that people evaluate on


def _simulator(**options: str) -> Demonstrator:
    simulator: Demonstrator = _plugins.load("simulators", "g2_pick_place")(
        SimulatorContext(options)
    )
    return simulator


def _manifest(profile: Profile) -> Manifest:
    # The part of the picture that holds the table, at half the camera's resolution.
    view = {"key": "head", "width": 176, "height": 112, "region": (0.175, 0.44, 0.725, 1.0)}
    return Manifest.model_validate(
        {
            "backend": "native",
            "cameras": [view | {"resize": "stretch", "filter": "area"}],
            "state": profile.joint_names,
            "actions": [
                {"name": joint.name, "kind": "absolute" if joint.gripper else "relative"}
                for joint in profile.joints
            ],
            "rate_hz": 20,
            "replan_steps": 3,
            "options": NativeOptions().model_dump(mode="json"),
        }
    )


def _train(profile: Profile, out: Path, seed: int, effort: float) -> None:
    def scaled(amount: int) -> int:
        return math.ceil(amount * effort)

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    simulator = _simulator(control_period_s="0.02", time_limit_s="8")
    manifest = _manifest(profile)
    network = build_network(manifest)
    seeds = itertools.count(_FIRST_SEED * (1 + seed))

    samples = collect(simulator, profile, manifest, seeds, scaled(12_000))
    fit_encoder(network, samples, scaled(3000))
    features = encode(network, samples)
    fit_head(network, features, samples.actions, scaled(5000))
    save_checkpoint(out, manifest, network)

    # Now the policy drives, and the expert labels the places that it gets itself into.
    student = find_policy(str(out), profile).load("cpu")
    more = collect(simulator, profile, manifest, seeds, scaled(8000), student)
    features = torch.cat([features, encode(network, more)], dim=1)
    fit_head(network, features, torch.cat([samples.actions, more.actions]), scaled(15_000))
    save_checkpoint(out, manifest, network)
    simulator.close()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m policy_train._pick_place", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the checkpoint's folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--effort", type=float, default=1.0, help="scales data and steps; 0 only evaluates --out"
    )
    parser.add_argument("--episodes", type=int, default=50, help="for each evaluated condition")
    settings = parser.parse_args(arguments)
    if not all(0 <= n < math.inf for n in (settings.seed, settings.effort, settings.episodes)):
        parser.error("--seed, --effort and --episodes must be 0 or more")
    out = settings.out.absolute()
    try:
        simulator = _simulator()
        profile = load_profile(simulator.profile)
        if settings.effort:
            out.mkdir(parents=True, exist_ok=True)
            _train(profile, out, settings.seed, settings.effort)
        policy = find_policy(str(out), profile).load("cpu")
        evaluate(simulator, profile, policy, settings.episodes)
        simulator.close()
    except (PolicyNodeError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
