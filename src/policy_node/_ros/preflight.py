"""Checks a launch's files and looks for a robot, before any node starts.

A launch runs this as a child in the project's Python, with a JSON object in and one out.
"""

import json
import os
import time

import rclpy

from policy_node._policies.device import check_name
from policy_node._ros.runner import init_ros
from policy_node.errors import PolicyNodeError
from policy_node.loading import find_policy
from policy_node.profile import load_profile

_DISCOVERY_S = 1.0


def _find_robot(namespace: str) -> str:
    """The topic on which a robot shows itself, or nothing."""
    init_ros([])
    node = rclpy.create_node(f"_preflight_{os.getpid()}", namespace=namespace)
    topics = [node.resolve_topic_name(name) for name in ("joint_states", "robot_description")]
    found, deadline = "", time.monotonic() + _DISCOVERY_S
    while not found and time.monotonic() < deadline:
        time.sleep(0.02)
        found = next((topic for topic in topics if node.count_publishers(topic)), "")
    rclpy.shutdown()
    return found


def main(arguments: list[str]) -> int:
    settings = json.loads(arguments[0])
    try:
        profile = load_profile(settings["profile"])
        check_name(settings["device"])
        if settings["policy"] != "none":
            find_policy(settings["policy"], profile, settings["manifest"])
        robot = _find_robot(settings["namespace"]) if settings["find_robot"] else ""
        twists = [command.topic for command in profile.commands if command.type == "Twist"]
        result = {"robot": robot, "sends_cmd_vel": twists in (["cmd_vel"], ["/cmd_vel"])}
    except PolicyNodeError as error:
        result = {"error": str(error)}
    print(f"\n{json.dumps(result)}")
    return 0
