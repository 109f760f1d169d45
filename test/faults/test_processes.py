"""One real launch, whose processes are frozen and killed and whose clients are cut off."""

import os
import signal
import time
from contextlib import contextmanager

import pytest
from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import JointState

from faults.stack import DRIVE, Stack, client
from graph import BEST_EFFORT, Graph, wait_for


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    graph = Graph(tmp_path_factory.mktemp("faults"))
    try:
        stack = Stack(graph)
        stack.commands = graph.collect(JointState, "guard/command", BEST_EFFORT)
        stack.twists = graph.collect(Twist, "cmd_vel")
        stack.wheels = graph.collect(JointState, "cmd_4ws")
        yield stack.start(policy="scripted", manifest=stack.manifest)
        assert "Traceback" not in stack.launch.output
    finally:
        graph.close()


@contextmanager
def frozen(*processes):
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.kill(process.pid, signal.SIGCONT)


def rolls(stack):
    return bool(stack.wheels) and any(stack.wheels[-1].velocity)


def drive(stack, send):
    wait_for(lambda: send() or time.sleep(0.03) or rolls(stack), stack.graph.state)


def comes_to_rest(stack):
    """The guard goes on sending: one position, and a twist of zero."""
    sent = len(stack.commands) + 8

    def held():
        last = {tuple(command.position) for command in stack.commands[-8:]}
        return len(stack.commands) >= sent and len(last) == 1 and stack.twists[-1] == Twist()

    return wait_for(held, stack.graph.state)


@pytest.mark.parametrize("protocol", DRIVE)
def test_a_client_that_hangs_or_crashes_while_driving_stops_the_base(stack, protocol):
    with client(stack.urls[protocol], abrupt=True) as connection:
        drive(stack, lambda: connection.send(DRIVE[protocol]))
        wait_for(lambda: not rolls(stack))
        drive(stack, lambda: connection.send(DRIVE[protocol]))
    wait_for(lambda: not rolls(stack))
    stack.graph.wait_for_state("holding: teleop took over")


def test_the_base_stops_without_its_teleop_node_or_with_a_frozen_guard(stack):
    teleop = stack.graph.publisher(Twist, "teleop/cmd_vel")
    forward = Twist(linear=Vector3(x=0.3))
    drive(stack, lambda: teleop.publish(forward))
    with frozen(stack.launch.child("guard")):
        wait_for(lambda: not rolls(stack))
    drive(stack, lambda: teleop.publish(forward))
    stack.graph.node.destroy_publisher(teleop)
    assert comes_to_rest(stack)


def test_a_frozen_policy_is_disarmed_and_a_frozen_bridge_stops_its_base(stack):
    stack.run_policy()
    with frozen(stack.launch.child("policy")):
        stack.graph.wait_for_state("holding: the policy has been silent")
    assert comes_to_rest(stack)
    assert "policy/start" in stack.graph.state()
    with client(stack.urls["hal"], abrupt=False) as connection:
        drive(stack, lambda: connection.send(DRIVE["hal"]))
        with frozen(stack.launch.child("hal_bridge")):
            assert comes_to_rest(stack)


def test_the_policy_runs_while_the_others_are_frozen_and_they_come_back_once_killed(stack):
    names = ("hal_bridge", "g2_base", "flight_recorder", "geniesim_watch")
    others = [stack.launch.child(name) for name in names]
    with frozen(*others):
        stack.run_policy()
        sent = len(stack.commands)
        wait_for(lambda: len(stack.commands) > sent + 20, "a frozen reader blocks the guard")
    with client(stack.urls["hal"], abrupt=False) as connection:
        drive(stack, lambda: connection.send(DRIVE["hal"]))
        for process in others:
            process.kill()
        assert comes_to_rest(stack)
    for name in names:
        stack.launch.wait_for_output(f"{name} died, and is started again")
    wait_for(lambda: stack.launch.output.count("rosbridge: ws") == 2)
    # A bridge that dies just after the guard has found it again reads as an e-stop.
    stack.graph.call("guard/release")
    stack.wheels.clear()
    with client(stack.urls["hal"], abrupt=False) as connection:
        drive(stack, lambda: connection.send(DRIVE["hal"]))


def test_a_frozen_simulator_holds_the_robot_and_a_new_one_starts_an_episode(stack):
    stack.run_policy()
    with frozen(stack.simulator.popen):
        stack.graph.wait_for_state("holding", "/joint_states: stale")
        assert comes_to_rest(stack)
    stack.run_policy()
    stack.simulator.kill()
    stack.graph.wait_for_state("holding", "/joint_states")
    stack.start_simulator(j1=-1.9)
    wait_for(lambda: stack.commands[-1].position[0] < -1, stack.graph.state)
    stack.graph.wait_for_state("running: policy")
