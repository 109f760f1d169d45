"""The executable `stand_in`: check the parameters, and only then join the graph as a robot."""

import os
from pathlib import Path

from rclpy.node import Node

from policy_node._ros.runner import Program, parameter, run_node
from policy_node.errors import PolicyNodeError
from policy_sim.contract import SimulatorContext

from .. import create


def main(arguments: list[str]) -> int:
    return run_node("genie_sim_engine", _build, arguments)


def _build(node: Node) -> Program:
    count = parameter(node, "episodes", 0)
    if count < 0:
        raise PolicyNodeError(f"episodes must be 0 (run until interrupted) or more, not {count}")
    report, video = _output(node, "report"), _output(node, "video")
    window = parameter(node, "window", False)
    simulator = create(SimulatorContext(_options(parameter(node, "options", ""))))
    from .engine import Engine  # it imports MuJoCo, which `create` has to do first

    return Engine(node, simulator, count, report, video, window)


def _output(node: Node, name: str) -> Path | None:
    text = parameter(node, name, "")
    if not text:
        return None
    path = Path(text).expanduser()
    if os.path.isdir(path):
        problem = "it is a folder"
    elif not os.path.isdir(path.parent):
        problem = f"there is no folder {path.parent}"
    else:
        try:
            existed = path.exists()
            path.open("ab").close()
            if not existed:
                path.unlink()
        except OSError as error:
            problem = str(error.strerror)
        else:
            return path
    raise PolicyNodeError(f"cannot write the {name} {path}: {problem}")


def _options(text: str) -> dict[str, str]:
    options = {}
    for pair in filter(str.strip, text.split(",")):
        key, equals, value = pair.partition("=")
        if not equals:
            raise PolicyNodeError(f"options are KEY=VALUE, separated by commas, not '{pair}'")
        options[key.strip()] = value.strip()
    return options
