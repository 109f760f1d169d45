"""Looks at a running robot for `check --live` and `check --draft-profile`. It commands nothing."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from policy_node._cli.draft import Endpoint, Robot
from policy_node._cli.findings import Findings
from policy_node._observe.camera import CameraSensor
from policy_node._observe.images import Picture
from policy_node._ros import messages, routes
from policy_node._ros.runner import LATCHED, init_ros
from policy_node._ros.sensors import Sensors
from policy_node.errors import Failure, PolicyNodeError
from policy_node.profile import BASE_POSE, Profile
from policy_node.session import Session

_DISCOVERY_S = 1.5


@contextmanager
def _node(namespace: str) -> Iterator[tuple[Node, list[bytes]]]:
    """A node, and a list that receives the robot's description."""
    init_ros([])
    try:
        try:
            node = Node(f"_check_{os.getpid()}", namespace=namespace)
        except rclpy.exceptions.InvalidNamespaceException:
            raise PolicyNodeError(f"'{namespace}' is not a ROS namespace") from None
        urdfs: list[bytes] = []
        node.create_subscription(
            String, "robot_description", lambda text: urdfs.append(text.data.encode()), LATCHED
        )
        yield node, urdfs
    finally:
        rclpy.shutdown()


def _spin(node: Node, duration_s: float) -> None:
    deadline = time.monotonic() + duration_s
    while time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.05)


def watch(
    profile: Profile, session: Session | None, namespace: str, duration_s: float, found: Findings
) -> None:
    """Check the inputs and the command routes, and feed `session` as the policy node would."""
    with _node(namespace) as (node, urdfs):
        sensors = Sensors(node, profile, lambda: None)

        def on_picture(camera: str, picture: Picture) -> None:
            if session:
                session.put_picture(camera, picture, sensors.now().ros_s)

        def on_state(values: dict[str, float]) -> None:
            state.update(values)
            if session:
                session.put_state(values, sensors.now().ros_s)

        state: dict[str, float] = {}
        for camera in session.cameras if session else profile.cameras:
            sensors.add(CameraSensor(profile.cameras[camera]), partial(on_picture, camera))
        names = profile.joint_names + BASE_POSE * bool(profile.base)
        sensors.add_state(names + (session.state_names if session else ()), on_state)
        _spin(node, _DISCOVERY_S)
        sensors.diagnose()
        _spin(node, duration_s)

        for status in sensors.diagnose():
            topic = status.name.partition(": ")[2]
            if status.message != "ok":
                found.error(status.message, Failure.RUNTIME)
                continue
            qos = node.get_publishers_info_by_topic(topic)[:1]
            offer = "".join(
                f", {q.topic_type}, {q.qos_profile.reliability.name.lower()}" for q in qos
            )
            found.ok(f"{topic}: {messages.values_of(status)['rate_hz']} Hz{offer}")
        for command in profile.commands:
            problems = routes.problems(node, command)
            for problem in problems:
                found.error(problem, Failure.RUNTIME)
            if not problems:
                found.ok(f"{node.resolve_topic_name(command.topic)} takes {command.type}")

    found.check_pose(profile, state)
    for urdf in urdfs[-1:]:
        found.check_limits(profile, urdf)
        if session:
            session.description = session.description or urdf
    if session and session.needs_description and not session.description:
        found.error("nothing publishes robot_description: give the profile a urdf", Failure.RUNTIME)


def explore(namespace: str, duration_s: float) -> Robot:
    """All that the graph tells about the robot in `namespace`."""
    with _node(namespace) as (node, urdfs):
        joints: dict[str, float] = {}

        def on_joints(message: JointState) -> None:
            joints.update(zip(message.name, message.position, strict=False))

        node.create_subscription(JointState, "joint_states", on_joints, qos_profile_sensor_data)
        _spin(node, _DISCOVERY_S + duration_s)
        prefix = node.get_namespace().rstrip("/") + "/"
        published, subscribed = [], []
        for topic, _ in sorted(node.get_topic_names_and_types()):
            name = topic.removeprefix(prefix)
            if not topic.startswith(prefix) or name.startswith(("guard/", "policy/", "teleop/")):
                continue
            for info in node.get_publishers_info_by_topic(topic)[:1]:
                action = name.endswith(routes.FEEDBACK_TOPIC)
                kind = info.topic_type.removesuffix(routes.FEEDBACK_TYPE)
                if action and kind in routes.TYPES.values():
                    own = _controller_joints(node, info)
                    subscribed.append(Endpoint(name.removesuffix(routes.FEEDBACK_TOPIC), kind, own))
                else:
                    published.append(Endpoint(name, kind))
            for info in node.get_subscriptions_info_by_topic(topic)[:1]:
                if info.topic_type in routes.TYPES.values() and "joint_states" not in name:
                    subscribed.append(
                        Endpoint(name, info.topic_type, _controller_joints(node, info))
                    )
        has_clock = node.count_publishers("/clock") > 0
    return Robot(joints, b"".join(urdfs[-1:]), published, subscribed, has_clock)


def _controller_joints(node: Node, endpoint: TopicEndpointInfo) -> tuple[str, ...]:
    """ros2_control's controllers name their joints in the parameter `joints` or `joint`."""
    service = f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}/get_parameters"
    if "JointState" in endpoint.topic_type or "Twist" in endpoint.topic_type:
        return ()
    if not node.count_services(service):
        return ()
    client = node.create_client(GetParameters, service)
    client.wait_for_service(1.0)
    for name in ("joints", "joint"):
        future = client.call_async(GetParameters.Request(names=[name]))
        rclpy.spin_until_future_complete(node, future, timeout_sec=1.0)
        for value in future.result().values if future.done() else []:
            if names := tuple(filter(None, [*value.string_array_value, value.string_value])):
                return names
    return ()
