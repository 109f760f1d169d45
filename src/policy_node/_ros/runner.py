"""A node's life: the events executor, signals, and errors without a traceback."""

import ctypes
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from policy_node._interpreter import EXIT_BAD_INPUT, FAILURE_FILE
from policy_node.errors import PolicyNodeError

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_ending = Future()


class Finished(BaseException):
    """Ends the node with exit code 0, from a steady timer. Like an interrupt, it is no error."""


class Program(Protocol):
    def close(self) -> None:
        """Called once, however the node ends, while it can still publish."""


def home() -> Path:
    """Where nodes keep files by default. It may begin with `~`."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros", "policy_node")


def parameter[Value: (str, int, float, bool)](node: Node, name: str, default: Value) -> Value:
    """Declare a parameter that is read once."""
    descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
    value = node.declare_parameter(name, default, descriptor).value
    # The command line has no types: `task:=5` is an integer, and so is `timeout_s:=5`.
    if type(value) is type(default) or (type(value) is int and type(default) in (str, float)):
        return type(default)(value)
    raise PolicyNodeError(f"the parameter {name} must be a {type(default).__name__}, not {value!r}")


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Any:
    """A timer that goes on when `/clock` stops. `Finished` or `PolicyNodeError` ends the node."""

    def call() -> None:
        # The executor would log these with a traceback.
        try:
            if not _ending.done():
                callback()
        except (Finished, PolicyNodeError) as reason:
            _ending.set_result(reason)

    return node.create_timer(period_s, call, clock=Clock(clock_type=ClockType.STEADY_TIME))


class _ToRos(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__(logging.INFO)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def init_ros(arguments: list[str]) -> None:
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise PolicyNodeError(f"ROS cannot start: {str(error).partition(', at /')[0]}") from None


def keep_frame_memory() -> None:
    """glibc would give each frame's memory back to the kernel, and fault it in for the next one."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 16 << 20)
    mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def run_node(name: str, build: Callable[[Node], Program], arguments: list[str]) -> int:
    """Spin until a signal, `Finished` or `PolicyNodeError`. `node.executor` is set for `build`."""
    parent = os.getppid()
    signals: list[int] = []
    program = None

    def on_signal(number: int, _: object) -> None:
        first = not signals
        signals.append(number)
        # Once built, stop between callbacks, so that `close` finds a consistent state.
        if program is None and first:
            raise Finished

    def watch() -> None:
        if signals or (FAILURE_FILE in os.environ and os.getppid() != parent):
            raise Finished

    # A signal may land in a finalizer, which only prints what it raises. `watch` acts on it.
    sys.unraisablehook = lambda e: None if e.exc_type is Finished else sys.__unraisablehook__(e)
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, on_signal)
        init_ros([name, *arguments])
        node, executor = Node(name), EventsExecutor()
        executor.add_node(node)
        log = logging.getLogger("policy_node")
        log.setLevel(logging.INFO)
        log.addHandler(_ToRos(node))
        log.propagate = False
        program = build(node)
        steady_timer(node, 0.05, watch)
        keep_frame_memory()
        # A full collection over torch's or MuJoCo's objects would stall the node for many ticks.
        gc.freeze()
        try:
            executor.spin_until_future_complete(_ending)
            raise _ending.result()
        finally:
            signals.append(0)
            program.close()
    except Finished:
        pass
    except PolicyNodeError as error:
        if FAILURE_FILE in os.environ:
            Path(os.environ[FAILURE_FILE]).write_text(str(error))
        else:
            print(f"{name}: {error}", file=sys.stderr)
        return _leave(EXIT_BAD_INPUT)
    return _leave(0)


def _leave(code: int) -> int:
    """Leave the graph, and exit without waiting for an inference that may never return."""
    if rclpy.ok():
        rclpy.shutdown()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
