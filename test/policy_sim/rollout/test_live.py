"""The simulator `ros`, with the real guard in its own process."""

import json

from std_msgs.msg import Bool, Empty

import samples
from graph import wait_for
from robot import Robot


def test_a_robot_is_scored_through_its_guard_and_never_started_unasked(graph, tmp_path):
    profile = samples.write(tmp_path / "robot.yaml", samples.patient(samples.ARM))
    manifest = samples.write(tmp_path / "model.yaml", samples.MODEL)
    robot = Robot(graph)
    graph.run("guard", profile=profile)
    words = ["--sim", "ros", "--profile", profile, "--policy", "scripted", "--manifest", manifest]
    files = ["--report", "out.json", "--html", "out.html", "--sim-option", "time_limit_s=600"]
    run = graph.start("policyctl", "rollout", *words, *files, "--episodes", 2)

    def start(episode):
        wait_for(lambda: run.output.count("to start the episode") == episode, lambda: run.output)
        assert not graph.state().startswith("running")
        assert graph.call("policy/start").success
        robot.wait_until_moving()

    run.wait_for_output("to start the episode")
    assert robot.commands == []
    start(1)
    graph.wait_for_state("running: policy")
    graph.publisher(Bool, "episode/success").publish(Bool(data=True))
    graph.wait_for_state("holding", "policy/stop")
    robot.wait_until_held()
    start(2)
    graph.publisher(Empty, "guard/estop").publish(Empty())
    assert run.wait() == 0

    report = json.loads((tmp_path / "out.json").read_text())
    first, second = report["episodes"]
    assert (first["ending"], second["ending"], report["limits"]) == ("success", "error", None)
    assert "estopped" in second["reason"]
    assert (tmp_path / "out.html").read_text().count("<video") == 2
