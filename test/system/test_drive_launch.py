import json

import pytest
import yaml
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import CameraInfo, CompressedImage

import samples
from graph import LATCHED, wait_for
from policy_node import _resources

FRONT = "camera_front_wide_120fov"


def road(graph, **changes):
    """The bundled profile, with watchdogs for a busy machine."""
    fields = yaml.safe_load(_resources.find("profiles", "road").read_text())
    return samples.write(graph.folder / "road.yaml", samples.patient(fields | changes))


def test_the_bundled_policy_drives_episodes_through_the_guard(graph):
    plans = graph.collect(Path, "car/policy/path")
    launch = graph.launch(
        "drive.launch.py",
        episodes=2,
        seed=5,
        sim_options="junctions=0",
        namespace="car",
        profile=road(graph),
        report="report.json",
        bridge=False,
    )
    assert launch.wait(200) == 0
    report = json.loads((graph.folder / "report.json").read_text())
    assert [(e["seed"], e["reason"]) for e in report["episodes"]] == [
        (5, "reached the goal"),
        (6, "reached the goal"),
    ]
    assert max(len(plan.poses) for plan in plans) == 41
    assert launch.members() == []


def test_the_sim_node_follows_its_profile_and_leaves_to_another_robot(graph):
    camera = {"topic": "jpeg", "type": "CompressedImage", "info_topic": "info"}
    commands = [{"topic": "cmd_vel", "type": "Twist"}]
    sim = graph.run(
        "sim", sim="road", profile=road(graph, cameras={FRONT: camera}, commands=commands)
    )
    pictures, poses = graph.collect(CompressedImage, "jpeg"), graph.collect(Odometry, "odom")
    infos, twists = graph.collect(CameraInfo, "info", LATCHED), graph.publisher(Twist, "cmd_vel")
    twist = Twist()
    twist.linear.x, twist.angular.z = 0.5, 0.05
    timer = graph.node.create_timer(0.05, lambda: twists.publish(twist))
    wait_for(lambda: pictures and infos and poses and poses[-1].twist.twist.angular.z > 0.049)
    assert bytes(pictures[0].data[:2]) == b"\xff\xd8"
    assert (infos[0].distortion_model, infos[0].k[0]) == (
        "equidistant",
        pytest.approx(152.79, abs=0.01),
    )
    timer.cancel()
    wait_for(lambda: poses[-1].twist.twist.linear.x == 0)
    graph.node.create_publisher(Odometry, "odom", 1)
    assert sim.wait() != 0
    assert "another robot publishes /odom" in sim.output
