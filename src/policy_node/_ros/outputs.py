"""Every route to the robot, and the record of what was sent on `guard/command`."""

from array import array

from rclpy.node import Node
from sensor_msgs.msg import JointState

from policy_node._motion.guard import Guard, Now, Output
from policy_node._ros import routes, senders
from policy_node.profile import BASE_VELOCITY


class Outputs:
    def __init__(self, node: Node, guard: Guard, dry_run: bool) -> None:
        self._node = node
        self._joint_names = guard.profile.joint_names
        self._commands = () if dry_run else guard.profile.commands
        self._senders = [senders.create(node, guard, command) for command in self._commands]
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
            self._record.name = [*self._joint_names * joints, *BASE_VELOCITY * base]
        self._record.header.stamp = senders.wall_stamp(now)
        self._record.position = array("d", b"".join(part.tobytes() for part in parts))
        self._publisher.publish(self._record)

    def joints_unheard(self) -> bool:
        """Whether nothing subscribes to any of the topics that carry joints."""
        return not any(
            self._node.count_subscribers(self._node.resolve_topic_name(command.topic))
            for command in self._commands
            if not (command.drives_base or command.is_action)
        )

    def problems(self) -> list[str]:
        found = [
            text for command in self._commands for text in routes.problems(self._node, command)
        ]
        return found + [sender.problem for sender in self._senders if sender.problem]
