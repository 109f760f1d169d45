"""Converting rosbag2 recordings, which the rosbags library writes here."""

import os
import subprocess
import sys

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import samples
from policy_node._cli.main import main
from policy_node.manifest import load_manifest
from policy_train._convert.bags import Bag
from policy_train._convert.replay import Replay
from policy_train._lerobot_writer import dataset_manifest

TYPES = get_typestore(Stores.ROS2_JAZZY)
NAMES = ["j1", "j2", "grip"]


def make(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def stamp(time_s):
    return make("builtin_interfaces/Time", *divmod(round(time_s * 1e9), 10**9))


def header(time_s):
    return make("std_msgs/Header", stamp(time_s), "")


def joints(time_s, j1):
    positions, none = np.array([j1, 0.0, -0.5]), np.empty(0)
    return make("sensor_msgs/JointState", header(time_s), NAMES, positions, none, none)


def arm(time_s):
    """j1 is the time, its command is 0.5 ahead, and the picture counts hundredths."""
    pixels = np.full(8 * 8 * 3, round(time_s * 100) % 256, np.uint8)
    return {
        "/joint_states": joints(time_s, time_s),
        "/camera": make("sensor_msgs/Image", header(time_s), 8, 8, "rgb8", 0, 24, pixels),
        "/joint_command": joints(time_s, time_s + 0.5),
    }


def write_bag(path, messages=arm, seconds=1, storage=StoragePlugin.MCAP):
    """`messages` is asked a hundred times a second. A message that is None is not sent."""
    with Writer(path, version=9, storage_plugin=storage) as bag:
        known = {}
        for tick in range(seconds * 100):
            for topic, message in messages(tick / 100).items():
                if message:
                    kind = message.__msgtype__
                    if topic not in known:
                        known[topic] = bag.add_connection(topic, kind, typestore=TYPES)
                    data = TYPES.serialize_cdr(message, kind)
                    bag.write(known[topic], 1_800_000_000 * 10**9 + tick * 10**7, data)
    return path


def replayed(path, profile=samples.ARM, actions=("j1",), **settings):
    manifest = dataset_manifest(samples.manifest(actions=actions), 10)
    replay = Replay(Bag(path), samples.profile(profile), manifest, **settings)
    return [list(episode) for episode in replay.episodes()], replay


def states(steps):
    return np.array([step.observation.state[0, 0] for step in steps])


@pytest.fixture
def convert(tmp_path):
    def convert(*words):
        profile = samples.write(tmp_path / "arm.yaml", samples.ARM | {"action_rate_hz": 10})
        given = ["--profile", profile, "--out", tmp_path / "data", "--size", "64x64", *words]
        return main(["convert", *map(str, given)])

    return convert


def test_both_storages_give_one_dataset_that_lerobot_loads(tmp_path, convert, capsys):
    datasets = pytest.importorskip("lerobot.datasets")
    write_bag(tmp_path / "bags/a")
    write_bag(tmp_path / "bags/b", storage=StoragePlugin.SQLITE3)
    write_bag(tmp_path / "bags/c_failure")
    assert convert(tmp_path / "bags", "--task", "wave", "--images") == 0
    assert "c_failure: left out" in capsys.readouterr().out
    data = datasets.LeRobotDataset("local/x", root=tmp_path / "data", video_backend="pyav")
    assert (data.num_episodes, len(data), data.fps) == (2, 18, 10)
    assert data.features["action"]["names"] == NAMES
    for index, frame in enumerate(data):
        time_s = frame["observation.state"][0].item()
        assert time_s == pytest.approx(index % 9 / 10, abs=0.011)
        assert frame["observation.images.front"].mean() * 255 == pytest.approx(time_s * 100, 1e-4)
        assert frame["action"][0] == pytest.approx(time_s + 0.1 + 0.5, abs=0.011)
        assert frame["task"] == "wave"
    manifest = load_manifest(tmp_path / "data/manifest.yaml")
    assert (manifest.rate_hz, [action.name for action in manifest.actions]) == (10, NAMES)
    assert convert(tmp_path / "bags") == 1
    assert "exists already" in capsys.readouterr().err


def test_a_stale_camera_cuts_the_episode(tmp_path):
    bag = write_bag(tmp_path / "a", lambda t: arm(t) | ({"/camera": None} if 1 < t < 2 else {}), 3)
    (before, after), replay = replayed(bag)
    assert states(before).max() < 1.5
    assert states(after).min() >= 1.99
    assert replay.breaks == ["/camera: stale, nothing for over 0.5 s, at 1.5 s"]


def test_frames_follow_a_slow_simulator_s_clock_and_its_resets(tmp_path):
    def slow(time_s):
        simulated_s = time_s % 2 / 2
        return arm(simulated_s) | {"/clock": make("rosgraph_msgs/Clock", stamp(simulated_s))}

    profile = samples.ARM | {"clock": {"topic": "/clock"}}
    episodes, replay = replayed(write_bag(tmp_path / "a", slow, 4), profile)
    assert replay.breaks == ["the simulator was reset, at 2.0 s"]
    for episode in episodes:
        assert np.diff(states(episode)) == pytest.approx([0.1] * 8, abs=0.011)


def test_a_command_from_before_a_reset_is_no_action(tmp_path):
    def backlog(time_s):
        """The recorder was busy saving, so the clock has run on when the old command is read."""
        clock = make("rosgraph_msgs/Clock", stamp(time_s and time_s + 0.3))
        old = {"/joint_command": joints(0, -2) if time_s == 0.02 else None}
        return {"/clock": clock} | arm(time_s) | (old if time_s < 0.4 else {})

    profile = samples.ARM | {"clock": {"topic": "/clock"}}
    (steps,), _ = replayed(write_bag(tmp_path / "a", backlog), profile)
    assert min(step.action[0] for step in steps) > 0.9


def test_arrays_and_twists_are_actions_and_a_twist_expires(tmp_path):
    def mobile(time_s):
        size = make("std_msgs/MultiArrayDimension", "joints", 3, 3)
        layout = make("std_msgs/MultiArrayLayout", [size], 0)
        vectors = [make("geometry_msgs/Vector3", *v) for v in ((0.2, 0, 0), (0, 0, -0.4))]
        return arm(time_s) | {
            "/joint_command": make("std_msgs/Float64MultiArray", layout, np.array([1.0, 2, 3])),
            "/cmd_vel": make("geometry_msgs/Twist", *vectors) if time_s < 0.2 else None,
        }

    routes = [{"topic": "joint_command", "type": "Float64MultiArray"}]
    profile = samples.MOBILE | {"commands": [*routes, {"topic": "cmd_vel", "type": "Twist"}]}
    (steps,), _ = replayed(write_bag(tmp_path / "a", mobile), profile, ("j2", "base/vx", "base/wz"))
    assert steps[0].action == pytest.approx([2, 0.2, -0.4])
    assert steps[-1].action == pytest.approx([2, 0, 0])


def test_without_commands_the_next_state_can_be_the_action(tmp_path, convert, capsys):
    bag = write_bag(tmp_path / "a", lambda time_s: arm(time_s) | {"/joint_command": None})
    assert convert(bag) == 1
    assert "--actions state" in capsys.readouterr().err
    (steps,), _ = replayed(bag, from_state=True)
    assert [step.action[0] for step in steps[:-1]] == list(states(steps)[1:])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["missing"], "missing is no .mcap file"),
        (["cut.mcap"], "cut.mcap cannot be read"),
        (["text.db3"], "text.db3 cannot be read"),
        (["a", "--namespace", "left"], "on /left/camera. Check --profile and --namespace"),
        (["a", "--size", "big"], "WIDTHxHEIGHT"),
        (["a", "--size", "0x0"], "greater than 0"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(
    tmp_path, monkeypatch, convert, capsys, words, said
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.mcap").write_bytes((write_bag(tmp_path / "a") / "a.mcap").read_bytes()[:-900])
    (tmp_path / "text.db3").write_text("no database")
    assert convert(*words) == 1
    assert said in capsys.readouterr().err
    assert not list(tmp_path.glob("data*"))


def test_a_failure_half_way_leaves_no_dataset(tmp_path, convert, capsys):
    pytest.importorskip("lerobot.datasets")
    bad = {"/joint_command": joints(0, np.nan)}
    assert convert(write_bag(tmp_path / "a", lambda t: arm(t) | (bad if t > 0.5 else {}))) == 1
    assert "/joint_command, 0.5 s: it does not have 3 finite" in capsys.readouterr().err
    assert sorted(os.listdir(tmp_path)) == ["a", "arm.yaml"]


def test_converting_imports_no_ros():
    script = "import sys, policy_train._convert.replay; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"rclpy", "sensor_msgs", "torch"}.isdisjoint(loaded)
