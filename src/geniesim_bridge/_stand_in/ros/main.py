"""The executable `stand_in`: check the parameters, and only then join the graph as a robot."""

from rclpy.node import Node

from policy_node._document import choices, validate
from policy_node._ros.runner import Program, parameter, run_node
from policy_node.errors import PolicyNodeError
from policy_sim.ros._parameters import output_path, parse_options

from ..gl import load_mujoco
from ..options import Options
from ..scenes import FLAT, PICK_PLACE


def main(arguments: list[str]) -> int:
    return run_node("genie_sim_engine", _build, arguments)


def _build(node: Node) -> Program:
    count = parameter(node, "episodes", 0)
    if count < 0:
        raise PolicyNodeError(f"episodes must be 0 (run until interrupted) or more, not {count}")
    report, video = (output_path(name, parameter(node, name, "")) for name in ("report", "video"))
    window = parameter(node, "window", False)
    scene, scenes = parameter(node, "scene", PICK_PLACE.name), (PICK_PLACE.name, FLAT.name)
    if scene not in scenes:
        raise PolicyNodeError(f"the stand-in has no scene {choices(scene, scenes)}")
    settings = dict(parse_options(parameter(node, "options", "")))
    options = validate(Options, settings, "the options of the stand-in")
    load_mujoco()  # before these import it
    from ..flat import Flat
    from ..simulator import PickPlace
    from .engine import Engine

    simulator = Flat(options) if scene == FLAT.name else PickPlace(options)
    return Engine(node, simulator, count, report, video, window)
