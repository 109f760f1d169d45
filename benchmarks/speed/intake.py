"""What it costs to take in observations."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from null_policy import sway
from rig import BASELINES, G2, Row, last_number, model, rig, robot, usage
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from policy_node._ros.messages import values_of
from policy_server import PolicyServer

VENDORS = {"Fast DDS": "rmw_fastrtps_cpp", "Cyclone DDS": "rmw_cyclonedds_cpp"}


def _take_in(name, profile, manifest, seconds, **environment):
    """The CPU, and the percentage of frames received between two pauses of the cameras."""
    with rig(profile, manifest, **environment) as bench:
        reports = bench.graph.collect(DiagnosticArray, "/diagnostics")
        process = bench.policy() if name == "ours" else bench.script(name)

        def counts():
            bench.toggle_cameras()
            time.sleep(1.5)
            if name == "ours":
                cameras = [each for each in reports[-1].status if "/camera" in each.name]
                received = sum(int(values_of(each)["received"]) for each in cameras)
            else:
                received = last_number(process, "received")
            sent = last_number(bench.sensors, "paused after")
            bench.toggle_cameras()
            return np.array([received, sent])

        time.sleep(2)
        before = counts()
        ((cpu, _),) = usage(seconds, process)
        received, sent = counts() - before
        return cpu, 100 * received / sent


def _compare(profile, view, seconds, **environment):
    results = {
        name: _take_in(name, profile, model(profile, view), seconds, **environment)
        for name in ("ours", *BASELINES)
    }
    text = {name: f"{cpu:.1f}%, {share:.1f}% of frames" for name, (cpu, share) in results.items()}
    return {name: cpu for name, (cpu, _) in results.items()}, results["ours"][1], text


def raw(settings):
    for vendor, library in VENDORS.items():
        for rule in ("bilinear", "area"):
            view, environment = {"filter": rule}, {"RMW_IMPLEMENTATION": library}
            cpu, share, text = _compare(robot(3), view, settings.seconds, **environment)
            floor, usual = (cpu["ours"] / cpu[name] for name in BASELINES)
            yield Row(
                f"Three raw cameras, {vendor}, `{rule}`",
                text,
                f"1.5 floors ({floor:.2f}), 99% of frames; aim: ¼ of conventional ({usual:.2f})",
                floor <= 1.5 and share >= 99,
            )


def openpi(settings):
    def reply(_):
        return {"actions": sway(time.time(), 50, len(G2["joints"]))}

    view = {"resize": "pad", "filter": "pillow_bilinear"}
    manifest, cpu = model(G2, view, replan_steps=25, steps=50), {}
    for name in BASELINES:
        with rig(G2, manifest) as bench:
            process = bench.script(name, *["commands"] * (name != "floor"))
            ((cpu[name], _),) = usage(settings.seconds, process)
    server = PolicyServer(reply)
    try:
        with rig(G2, manifest) as bench:
            nodes = bench.ours(policy=server.address, manifest=None)
            used = usage(settings.seconds, *nodes)
    finally:
        server.close()
    for node, (share, _) in zip(("policy", "guard"), used, strict=True):
        text = {name: f"{value:.1f}%" for name, value in (cpu | {"ours": share}).items()}
        ratio = share / cpu["floor"]
        yield Row(f"G2 and openpi: `{node}`", text, f"1.5 floors ({ratio:.2f})", ratio <= 1.5)


def jpeg(settings):
    for reduced in (True, False):
        view = {"reduced_jpeg": reduced, "filter": "bilinear"}
        cpu, _, text = _compare(robot(3, "CompressedImage"), view, settings.seconds)
        ratio = cpu["ours"] / cpu["conventional"]
        work = "Three JPEG cameras" + ", `reduced_jpeg`" * reduced
        yield Row(work, text, f"⅓ of conventional ({ratio:.2f})", ratio <= 1 / 3)


def seven(settings):
    profile, text = robot(7, "CompressedImage"), {}
    manifest = model(profile, {"reduced_jpeg": True, "filter": "bilinear"})
    for name, kind, topic in (
        ("conventional", JointState, "joint_command"),
        ("ours", JointTrajectory, "policy/joint_trajectory"),
    ):
        with rig(profile, manifest) as bench:
            bench.policy() if name == "ours" else bench.script(name)
            time.sleep(2)
            answers = bench.stamps(kind, topic)
            time.sleep(settings.seconds)
            gaps_s = np.diff([at_s for at_s, _ in answers])
        text[name] = f"{1 / gaps_s.mean():.2f} Hz, longest gap {gaps_s.max() * 1e3:.0f} ms"
    steady = 1 / gaps_s.mean() >= 9.9 and gaps_s.max() < 0.15
    yield Row("Seven JPEG cameras, `reduced_jpeg`", text, "10 Hz, no gap of 150 ms", steady)
