"""The executable `stand_in`: check the parameters, and only then join the graph as a robot."""

from rclpy.node import Node

from policy_node._ros.runner import Program, parameter, run_node
from policy_node.errors import PolicyNodeError
from policy_sim.contract import SimulatorContext
from policy_sim.ros._parameters import output_path, parse_options

from .. import create


def main(arguments: list[str]) -> int:
    return run_node("genie_sim_engine", _build, arguments)


def _build(node: Node) -> Program:
    count = parameter(node, "episodes", 0)
    if count < 0:
        raise PolicyNodeError(f"episodes must be 0 (run until interrupted) or more, not {count}")
    report, video = (output_path(name, parameter(node, name, "")) for name in ("report", "video"))
    window = parameter(node, "window", False)
    simulator = create(SimulatorContext(parse_options(parameter(node, "options", ""))))
    from .engine import Engine  # it imports MuJoCo, which `create` has to do first

    return Engine(node, simulator, count, report, video, window)
