"""The time from each kind of fault to the first command that brakes, on a real graph."""

import argparse
import contextlib
import gc
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image
from std_msgs.msg import Empty

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
import samples
from graph import BEST_EFFORT, Graph, wait_for
from robot import Robot

# What the scripted policy makes of the robot's red picture.
SPEED = 0.2
MODEL = samples.MODEL | {"actions": ["base/vx"], "task": "red", "options": {"steps": 60}}


class Rig:
    """A base that drives at a constant speed, behind the default watchdogs."""

    def __init__(self, graph):
        self.graph, self.robot = graph, Robot(graph)
        self.speeds, self.frames = [], []
        self.profile = samples.write(graph.folder / "robot.yaml", samples.MOBILE)
        self.manifest = samples.write(graph.folder / "model.yaml", MODEL)
        self.listen(Twist, "cmd_vel", lambda at, twist: self.speeds.append((at, twist.linear.x)))
        self.listen(Image, "camera", lambda at, _: self.frames.append(at))
        graph.run("guard", profile=self.profile)
        self.start_policy()
        self.button = graph.publisher(Empty, "guard/estop")

    def listen(self, kind, topic, callback):
        """`callback` also gets the time at which the message was published."""

        def take(message, info):
            callback(info["source_timestamp"] / 1e9, message)

        self.graph.node.create_subscription(kind, topic, take, BEST_EFFORT)

    def start_policy(self):
        settings = {"profile": self.profile, "policy": "scripted", "manifest": self.manifest}
        self.policy = self.graph.run("policy", **settings)
        self.policy.wait_for_output("loaded")

    def cruise(self):
        def steady():
            self.graph.call("policy/start")
            time.sleep(random.uniform(0.4, 0.5))
            return self.speeds and all(abs(v - SPEED) < 1e-6 for _, v in self.speeds[-10:])

        self.graph.call("guard/release")
        wait_for(steady, self.graph.state)
        self.speeds.clear()

    def braked_at(self):
        return wait_for(lambda: [t for t, speed in self.speeds if speed < SPEED - 1e-6])[0]

    def estop(self):
        pressed = time.time()
        self.button.publish(Empty())
        return self.braked_at() - pressed

    def death(self):
        process = self.policy.child("policy")
        killed = time.time()
        process.kill()
        delay = self.braked_at() - killed
        self.start_policy()
        return delay

    def stale_camera(self):
        image, self.robot.image = self.robot.image, None
        delay = self.braked_at() - (self.frames[-1] + samples.profile().cameras["front"].max_age_s)
        self.robot.image = image
        return delay


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    trials = parser.parse_args().trials
    # A collection would stall the robot's sensors.
    gc.disable()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    with tempfile.TemporaryDirectory() as folder:
        graph, rows = Graph(Path(folder)), []
        try:
            rig = Rig(graph)
            for name, target_ms, fault in (
                ("E-stop on its topic", 20, rig.estop),
                ("The policy is killed", 250, rig.death),
                ("A camera passes its age limit", 50, rig.stale_camera),
            ):
                delays_ms = [rig.cruise() or fault() * 1e3 for _ in range(trials)]
                median, worst = np.percentile(delays_ms, [50, 100])
                rows.append(f"| {name} | {target_ms} ms | {median:.1f} ms | {worst:.1f} ms |")
        finally:
            with contextlib.redirect_stdout(None):
                graph.close()
    print(f"| Fault | Target | Median | Worst of {trials} |\n|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
