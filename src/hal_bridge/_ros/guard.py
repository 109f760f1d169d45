"""All that the bridge says to the guard and the policy, and what it hears from the guard."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Empty, String
from std_srvs.srv import Trigger

from hal_bridge._frames import DriverError
from hal_bridge._ros.graph import Graph
from hal_bridge._ros.topics import Topics
from policy_node._ros.messages import values_of
from policy_node._ros.runner import LATCHED

# The guard repeats its state every second.
_SILENT_S = 3.0
_ESTOP_FLIGHT_S = 0.05
# The guard takes a publisher of `guard/estop` that leaves much sooner for a lost e-stop.
_STAY_S = 0.6


class GuardLink:
    def __init__(self, node: Node) -> None:
        self.graph = Graph(node)
        self.topics = Topics(self.graph)
        self.on_latch: Callable[[bool], None] = lambda engaged: None
        self.state, self.source, self.armed = "", "none", False
        self.halts, self.halt_state = 0, ""
        """How often the guard has cut teleop short, and what it said the last time."""
        self.twist_s = -math.inf
        """When the last twist was sent."""
        self._heard_s = self._estop_s = -math.inf
        self._made_s = self._matched_s = time.monotonic()
        events = PublisherEventCallbacks(matched=self._on_match)
        self._estop = node.create_publisher(Empty, "guard/estop", 10, event_callbacks=events)
        self._twist = node.create_publisher(Twist, "teleop/cmd_vel", 10)
        self._joints = node.create_publisher(JointState, "teleop/joint_command", 10)
        self._task = node.create_publisher(String, "policy/task", LATCHED)
        for service in ("guard/release", "policy/start", "policy/stop"):
            self.graph.client(Trigger, service)
        self.graph.subscribe(DiagnosticStatus, "guard/state", LATCHED, self._hear, raw=False)

    @property
    def present(self) -> bool:
        return time.monotonic() - self._heard_s < _SILENT_S

    def fault(self) -> str | None:
        return None if self.present else f"no guard is heard on {self.graph.resolve('guard/state')}"

    def require(self) -> None:
        if fault := self.fault():
            raise DriverError(fault)

    async def wait(self) -> None:
        """Like `require`, but a guard that was started with us has a moment to be heard."""
        while not self.present and time.monotonic() - self._made_s < _SILENT_S:
            await asyncio.sleep(0.02)
        self.require()

    def estop(self) -> None:
        self._estop_s = time.monotonic()
        self._estop.publish(Empty())

    async def release(self) -> None:
        if self.present:
            # A service call could overtake an e-stop that was sent just before it.
            await asyncio.sleep(self._estop_s + _ESTOP_FLIGHT_S - time.monotonic())
            await self.trigger("guard/release")

    async def trigger(self, service: str) -> None:
        response = await self.graph.call(Trigger, service, Trigger.Request())
        if not response.success:
            raise DriverError(response.message)

    def send_twist(self, vx: float, vy: float, wz: float) -> None:
        """Like any teleop, even zeros disarm the policy."""
        if vx or vy or wz:
            self.require()
        twist = Twist()
        twist.linear.x, twist.linear.y, twist.angular.z = float(vx), float(vy), float(wz)
        self._twist.publish(twist)
        self.twist_s = time.monotonic()

    def send_joints(self, targets: Mapping[str, float]) -> None:
        self.require()
        self._joints.publish(JointState(name=list(targets), position=list(targets.values())))

    def send_task(self, instruction: str) -> None:
        self._task.publish(String(data=instruction))

    def linger(self) -> None:
        """Block until the node can leave the graph without latching the e-stop."""
        time.sleep(max(0.0, self._matched_s + _STAY_S - time.monotonic()))

    def _on_match(self, status: Any) -> None:
        if status.total_count_change:
            self._matched_s = time.monotonic()

    def _hear(self, message: Any) -> None:
        values, was_teleop = values_of(message), self.source == "teleop"
        self._heard_s, self.state = time.monotonic(), message.message
        self.source, self.armed = values.get("source", "none"), values.get("armed") == "true"
        # Teleop that simply ends leaves the cause with which it began.
        if was_teleop and self.source != "teleop" and "teleop took over" not in self.state:
            self.halts, self.halt_state = self.halts + 1, self.state
        self.on_latch(self.state.startswith("estopped"))


@cache
def link_of(node: Node) -> GuardLink:
    """The driver and the server share one, so that `policy/task` has one latched value."""
    return GuardLink(node)
