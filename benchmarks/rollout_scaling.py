"""Episodes per second with one and two workers, and memory from 50 to 500 episodes.

    ./with-ros python benchmarks/rollout_scaling.py

It needs Ray and two idle cores, and takes about two minutes. Each row is a process of its own.
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from policy_sim.rollout import Settings, rollout

EXAMPLE = str(Path(__file__).resolve().parents[1] / "examples/simulator_plugin")
WARM_UP = 8
"""Episodes that are left out, so that every worker has started and run its first."""
FEW, MANY = 50, 500


def family():
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def speed(fields, workers, episodes):
    times = {}

    def note(done, *_):
        if done in (WARM_UP, WARM_UP + episodes):
            times[done] = time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in family())

    report = rollout(
        Settings(**fields, workers=workers, episodes=WARM_UP + episodes), progress=note
    )
    steps = [episode["steps"] for episode in report["episodes"]]
    wall_s, cpu_s = (end - start for start, end in zip(*times.values(), strict=True))
    return episodes / wall_s, cpu_s / episodes, steps


def memory(fields, workers):
    """Resident MiB of this process and all below it, which includes Ray's."""
    sizes = {}

    def note(done, *_):
        if done in (FEW, MANY):
            sizes[done] = sum(process.memory_info().rss for process in family()) / 2**20

    rollout(Settings(**fields, workers=workers, episodes=MANY), progress=note)
    return sizes[FEW], sizes[MANY]


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--episodes", type=int, default=40, help="that are timed; 0 skips it")
    parser.add_argument("--arm-memory", action="store_true", help="10 minutes more")
    arguments = parser.parse_args()
    sys.path.append(EXAMPLE)
    os.environ["PYTHONPATH"] = os.pathsep.join([EXAMPLE, os.environ.get("PYTHONPATH", "")])
    os.environ["OMP_NUM_THREADS"] = "1"
    arm = {"sim": "g2_pick_place", "policy": "g2_pick_place", "device": "cpu"}
    gantry = {"sim": "gantry", "policy": "expert", "extensions": ["gantry"]}
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before the run")
    if arguments.episodes:
        one, two = (alone(speed, arm, workers, arguments.episodes) for workers in (1, 2))
        print("\n| Workers | Episodes/s | Speed-up | CPU s/episode |\n|---|---|---|---|")
        for workers, (rate, cpu_s, _) in enumerate((one, two), 1):
            print(f"| {workers} | {rate:.2f} | {rate / one[0]:.2f} | {cpu_s:.2f} |")
        print(f"\nEvery episode had the same length in both runs: {one[2] == two[2]}")
    print(f"\n| Simulator | Workers | MiB after {FEW} | MiB after {MANY} |\n|---|---|---|---|")
    fields = arm if arguments.arm_memory else gantry
    for workers in (1, 2):
        few, many = alone(memory, fields, workers)
        print(f"| {fields['sim']} | {workers} | {few:.0f} | {many:.0f} |", flush=True)


if __name__ == "__main__":
    main()
