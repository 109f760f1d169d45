"""Sends the guard's command in the robot's own message types."""

import time
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, QoSProfile, qos_check_compatible
from sensor_msgs.msg import JointState

from policy_node._motion.guard import Now, Output
from policy_node._ros import messages
from policy_node.profile import BASE_VELOCITY, Command, Profile

_QOS = QoSProfile(depth=1)


class Sender(ABC):
    """One entry of the profile's `commands`."""

    def __init__(self, node: Node, profile: Profile, command: Command) -> None:
        self._node = node
        self._topic = node.resolve_topic_name(command.topic)
        self._names = list(command.joints or profile.joint_names)
        self._columns = [profile.joint_names.index(name) for name in self._names]

    @abstractmethod
    def send(self, output: Output, now: Now) -> None: ...

    @abstractmethod
    def problem(self) -> str | None:
        """What the graph shows to be wrong with this route to the robot."""


class TopicSender(Sender):
    def __init__(self, node: Node, profile: Profile, command: Command, message: Any) -> None:
        super().__init__(node, profile, command)
        self._message = message
        kind = type(message)
        self._type = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        self._publisher = node.create_publisher(kind, command.topic, _QOS, event_callbacks=quiet)

    def problem(self) -> str | None:
        topic, node = self._topic, self._node
        publishers = node.get_publishers_info_by_topic(topic)
        if len(publishers) > 1:
            names = ", ".join(sorted(info.node_name for info in publishers))
            return f"{topic} has another publisher (all of them: {names})"
        subscribers = node.get_subscriptions_info_by_topic(topic)
        for info in subscribers:
            if info.topic_type != self._type:
                return (
                    f"{topic}: wrong type, {info.node_name} wants {info.topic_type} and the "
                    f"profile sends {self._type}"
                )
            for ours in publishers:
                verdict, reason = qos_check_compatible(ours.qos_profile, info.qos_profile)
                if verdict == QoSCompatibility.ERROR:
                    return f"{topic}: incompatible QoS with {info.node_name} ({reason})"
        return None if subscribers else f"{topic}: no subscriber"


class _JointStateSender(TopicSender):
    def __init__(self, node: Node, profile: Profile, command: Command) -> None:
        super().__init__(node, profile, command, JointState())
        self._message.name = self._names

    def send(self, output: Output, now: Now) -> None:
        if output.positions is not None:
            self._message.header.stamp = _wall_stamp(now)
            self._message.position = array("d", output.positions[self._columns].tobytes())
            self._publisher.publish(self._message)


class _TwistSender(TopicSender):
    def __init__(self, node: Node, profile: Profile, command: Command) -> None:
        self._stamped = command.type == "TwistStamped"
        super().__init__(node, profile, command, TwistStamped() if self._stamped else Twist())
        if self._stamped and profile.base:
            self._message.header.frame_id = profile.base.frame_id

    def send(self, output: Output, now: Now) -> None:
        if output.twist is None:
            return
        twist = self._message.twist if self._stamped else self._message
        twist.linear.x, twist.linear.y, twist.angular.z = output.twist.tolist()
        if self._stamped:
            self._message.header.stamp = messages.stamp(now.ros_s)
        self._publisher.publish(self._message)


_SENDERS: dict[str, Callable[[Node, Profile, Command], Sender]] = {
    "JointState": _JointStateSender,
    "Twist": _TwistSender,
    "TwistStamped": _TwistSender,
}
_STEADY_TO_WALL_S = time.time() - time.monotonic()


def _wall_stamp(now: Now) -> Any:
    """The instant that the command was computed for, so that its speed can be read from a log."""
    return messages.stamp(now.steady_s + _STEADY_TO_WALL_S)


class Outputs:
    """Every route to the robot, and the record of what was sent on `guard/command`."""

    def __init__(self, node: Node, profile: Profile, dry_run: bool) -> None:
        commands = () if dry_run else profile.commands
        self._senders = [_SENDERS[command.type](node, profile, command) for command in commands]
        self._profile = profile
        self._record = JointState()
        self._recorded = (False, False)
        self._publisher = node.create_publisher(JointState, "guard/command", 10)

    def send(self, output: Output, now: Now) -> None:
        parts = [part for part in (output.positions, output.twist) if part is not None]
        if not parts:
            return
        for sender in self._senders:
            sender.send(output, now)
        joints, base = present = (output.positions is not None, output.twist is not None)
        if present != self._recorded:
            self._recorded = present
            self._record.name = [*self._profile.joint_names * joints, *BASE_VELOCITY * base]
        self._record.header.stamp = _wall_stamp(now)
        self._record.position = array("d", b"".join(part.tobytes() for part in parts))
        self._publisher.publish(self._record)

    def problems(self) -> list[str]:
        return [problem for sender in self._senders if (problem := sender.problem())]
