"""Launch arguments: each is declared, checked and converted from one description."""

import difflib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch import LaunchContext
from launch.actions import DeclareLaunchArgument

from policy_node.errors import PolicyNodeError

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_MAX_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class Argument:
    name: str
    default: str | int | bool
    description: str
    choices: tuple[str, ...] = ()

    def declare(self) -> DeclareLaunchArgument:
        text = str(self.default).lower() if isinstance(self.default, bool) else str(self.default)
        return DeclareLaunchArgument(self.name, default_value=text, description=self.description)

    def convert(self, text: str) -> str | int | bool:
        if isinstance(self.default, bool):
            if text.lower() in _BOOLEANS:
                return _BOOLEANS[text.lower()]
            expected = "true or false"
        elif isinstance(self.default, int):
            if re.fullmatch(r"[0-9]{1,10}", text) and int(text) <= _MAX_INTEGER:
                return int(text)
            expected = f"a whole number from 0 to {_MAX_INTEGER}"
        elif not self.choices or text in self.choices:
            return text
        else:
            expected = f"one of {', '.join(filter(None, self.choices))}"
        raise PolicyNodeError(f"{self.name}:={text} is wrong: it must be {expected}")


RECORDER = [
    Argument("recorder", True, "Keep the last 30 s, and write them to a file after a fault"),
    Argument("recorder_folder", "", "Where; by default $ROS_HOME/policy_node/flights"),
]
"""What every launch of a guard takes."""


def robot_arguments(*, autostart: bool) -> list[Argument]:
    """What every launch of the policy and the guard takes."""
    return [
        Argument("profile", "", "The robot: a bundled profile's name or a YAML file"),
        Argument("policy", "", "A bundled name, a plugin, a checkpoint, an address, or none"),
        Argument("manifest", "", "A bundled manifest or a YAML file, in place of the policy's own"),
        Argument("task", "", "The instruction, until one arrives on policy/task"),
        Argument(
            "mode",
            "",
            "async, ensemble or sync, in place of the manifest's",
            ("", "async", "ensemble", "sync"),
        ),
        Argument("device", "auto", "auto, cpu, cuda or cuda:N"),
        Argument(
            "precision",
            "",
            "default, float16 or bfloat16, in place of the manifest's",
            ("", "default", "float16", "bfloat16"),
        ),
        Argument("compile", False, "Compile the model, even if the manifest does not say so"),
        Argument("autostart", autostart, "Run without waiting for policy/start"),
        Argument("dry_run", False, "Compute and publish chunks, and command nothing"),
        Argument("namespace", "", "The namespace of this robot's nodes and relative topics"),
        *RECORDER,
    ]


def read(context: LaunchContext, arguments: Sequence[Argument], file: str) -> dict[str, Any]:
    """The converted values. `file` is the launch file that declared them."""
    names = [argument.name for argument in arguments]
    # When another launch file includes ours, the command line holds that file's arguments.
    if Path(file).name in (Path(word).name for word in sys.argv):
        for word in context.argv:
            name = word.partition(":=")[0]
            if name not in names:
                hint = "".join(
                    f" (did you mean {n}?)" for n in difflib.get_close_matches(name, names, 1)
                )
                raise PolicyNodeError(
                    f"unknown argument '{name}'{hint}; valid choices: {', '.join(names)}"
                )
    values = {a.name: a.convert(context.launch_configurations[a.name]) for a in arguments}
    if not re.fullmatch(r"/?|(/?[A-Za-z_]\w*)(/[A-Za-z_]\w*)*", str(values["namespace"]), re.ASCII):
        raise PolicyNodeError(f"namespace:={values['namespace']} is not a ROS namespace")
    return values
