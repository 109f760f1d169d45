"""Turn recordings into a LeRobot dataset, seen as the live policy would see them.

It takes the files of `ros2 policy record` and rosbag2 recordings (MCAP or SQLite).
"""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from policy_node.errors import PolicyNodeError

if TYPE_CHECKING:
    from policy_node.manifest import Manifest
    from policy_node.profile import Profile
    from policy_train._lerobot_writer import Step

    from .replay import Replay


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recordings", nargs="+", metavar="RECORDING", help="a file, a bag, or a folder of them")
    add("--profile", required=True, help="a bundled profile or a file")
    add("--out", required=True, metavar="FOLDER", help="the new dataset")
    layout = parser.add_mutually_exclusive_group().add_argument
    layout("--manifest", help="the pictures, columns, units and rate (default: all of the profile)")
    layout("--size", default="320x240", help="of the pictures, with no manifest (default: 320x240)")
    add(
        "--actions",
        choices=("commands", "state"),
        default="commands",
        help="what was commanded (default), or where the robot really went",
    )
    add("--task", default="", help="the instruction, in place of the recorded one")
    add("--namespace", default="", help="the robot's namespace in the recordings")
    add("--failures", action="store_true", help="keep the episodes that are marked as failures")
    add("--images", action="store_true", help="store exact PNG pictures and not video")


def run(arguments: Namespace) -> int:
    from policy_node.manifest import load_manifest
    from policy_node.profile import load_profile
    from policy_train._lerobot_writer import dataset_manifest, write_dataset

    from .bags import Bag, find
    from .replay import Replay

    profile = load_profile(arguments.profile)
    given = arguments.manifest
    manifest = load_manifest(given) if given else _everything(profile, arguments.size)
    manifest = dataset_manifest(manifest, manifest.rate_hz or profile.action_rate_hz)
    settings = (arguments.namespace, arguments.task, arguments.actions == "state")
    replays = []
    for path in find(arguments.recordings):
        if path.stem.endswith("_failure") and not arguments.failures:
            print(f"{path.name}: left out as a failure (--failures keeps it)")
        else:
            replays.append(Replay(Bag(path), profile, manifest, *settings))
    folder = Path(os.path.expanduser(arguments.out))
    lengths = write_dataset(folder, manifest, _reported(replays), video=not arguments.images)
    print(f"{folder}: episodes {len(lengths)}, frames {sum(lengths)}, {manifest.rate_hz:g} Hz")
    return 0


def _everything(profile: "Profile", size: str) -> "Manifest":
    from policy_node._document import validate
    from policy_node.manifest import Manifest

    if not (match := re.fullmatch(r"(\d{1,5})x(\d{1,5})", size)):
        raise PolicyNodeError(f"--size is WIDTHxHEIGHT, such as 320x240, not '{size}'")
    width, height = map(int, match.groups())
    fields = {
        "cameras": [{"key": name, "width": width, "height": height} for name in profile.cameras],
        "state": profile.action_names if profile.odometry else profile.joint_names,
        "actions": profile.action_names,
    }
    return validate(Manifest, fields, "--size")


def _reported(replays: list["Replay"]) -> Iterator[Iterator["Step"]]:
    while replays:
        replay, count = replays.pop(0), 0  # and let go of the last one's pictures
        for episode in replay.episodes():
            count += 1
            yield episode
        notes = [f"episodes {count}" if count else f"left out: {replay.lacking}"]
        notes += [f"frames dropped or missed {replay.bag.lost}"] * bool(replay.bag.lost)
        print(f"{replay.bag.path.name}: {', '.join(notes)}", flush=True)
        for why in replay.breaks:
            print(f"  cut: {why}")
