"""Injects seeded faults into a running loop, and judges every command and every stop."""

import random
import re
from collections import Counter, defaultdict

import numpy as np

import samples
from faults import catalogue
from faults.catalogue import FAULTS, NO_CHUNK, Expected
from faults.loop import Loop
from policy_node.policy import Policy
from policy_node.profile import PATH

# A short reach and short watchdogs, so that limits and stops come often.
_JOINT = {"lower": -0.6, "upper": 0.6, "max_velocity": 1, "max_acceleration": 8}
_AGE = {"max_age_s": catalogue.MAX_AGE_S}
ROBOT = samples.MOBILE | {
    "joints": [{"name": "j1", **_JOINT}, {"name": "j2", **_JOINT}, samples.ARM["joints"][2]],
    "cameras": {"front": {"topic": "camera", **_AGE}},
    "joint_states": {"topic": "joint_states", **_AGE},
    "odometry": {"topic": "odom", **_AGE},
    "policy_timeout_s": catalogue.POLICY_TIMEOUT_S,
    "teleop_timeout_s": 0.2,
}
MODELS = [
    {"actions": ["j1", "j2", "grip", "base/vx", "base/wz"]},
    {"actions": ["j1", "j2", "grip", "base/vx", "base/wz"], "mode": "ensemble"},
    {"actions": PATH, "replan_steps": 5},
]
ROBOTS = 2 * len(MODELS)
"""Each model runs on a simulator's clock and on the system's."""
_SLACK = 1e-6


class Restless(Policy):
    """Heads for goals on and beyond the limits, a little faster than is allowed."""

    spoil = None

    def infer(self, batch):
        (observation,), steps = batch, np.arange(1, 17)[:, None] / 30
        way = np.sign(np.sin((observation.time_s + steps) * np.array([1.1, 0.7, 3, 2, 3])))
        if self.manifest.drives:
            rows = np.hstack([0.55 * steps, 0.3 * way[0, 4] * steps**2, way[0, 4] * steps])
        else:
            rows = way * 1.2
            rows[:, :3] = observation.state[-1] + rows[:, :3].cumsum(axis=0) / 30
        return [self.spoil(rows) if self.spoil else rows]


class Trials:
    """One robot that goes through fault after fault. The seed also picks its clock and model."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        profile = samples.profile(ROBOT, clock={"topic": "clock", **_AGE} if seed % 2 else None)
        model = {"state": profile.joint_names, "timeout_s": catalogue.INFERENCE_TIMEOUT_S}
        manifest = samples.manifest(**model | MODELS[seed // 2 % len(MODELS)])
        self.loop = Loop(profile, manifest, Restless("", manifest, "cpu"), self.random)
        self.guard = self.loop.guard.guard
        self.names = [name for name in FAULTS if profile.clock or not name.endswith(": clock")]
        self.counts = defaultdict(Counter)
        movers = [*profile.joints, profile.base.vx, profile.base.wz]
        self.lower, self.upper = np.array([[j.lower, j.upper] for j in profile.joints]).T
        self.speed, self.push = np.array([[m.max_velocity, m.max_acceleration] for m in movers]).T
        self.reached = np.zeros(3)
        """The largest share of a position, velocity and acceleration limit that was used."""
        self._position, self._velocity, self._sent_s, self._restarts = None, np.zeros(5), 0.0, 0
        self._count, self._said, self._stopped = Counter(), [], False
        self._recover()

    def run(self, count, names=None):
        """Inject `count` faults: each kind in turn, in a random order."""
        order, names = [], names or self.names
        for number in range(count):
            order = order or self.random.sample(names, len(names))
            name = order.pop()
            try:
                self.inject(name)
            except AssertionError as error:
                raise AssertionError(f"fault {number}, {name}: {error}") from error
        return self

    def inject(self, name):
        loop, (family, inject) = self.loop, FAULTS[name]
        self._run(self.random.uniform(0, 0.1))
        assert not self._said, f"it stopped without a fault: {self._said}"
        self._count = self.counts[family]
        expected: Expected = inject(loop)
        self._run(expected.within_s or expected.lasts_s)
        assert self._said or not expected.within_s, "it did not stop in time"
        loop.mend()
        self._run(0.1)
        assert not (expected.latches and self.guard.permit.armed), "it may go on unasked"
        self._recover(may_ask=expected.latches or expected.may_latch)
        said, self._said = self._said, []
        self._count.update(faults=1, stops=bool(said))
        # Once a stop is over, the robot waits for its next chunk.
        for cause in said[:1] + [cause for cause in said if not cause.startswith(NO_CHUNK)]:
            assert expected.cause, f"it stopped for nothing: {said}"
            assert re.search(expected.cause, cause), f"it gave the wrong cause: {said}"

    def _recover(self, may_ask=True):
        """Do what the guard's state asks for, until the policy has run for a while."""
        running, deadline_s = 0, self.loop.steady_s + 3
        while running < 12 or self.loop.delayed:
            assert self.loop.steady_s < deadline_s, f"it does not go on: {self.guard.state}"
            if not self.guard.permit.armed:
                assert may_ask, f"it needs a start for nothing: {self.guard.state}"
                self.guard.release()
                self.guard.start(self.loop.guard.now())
            self._step()
            running = (running + 1) * (self.guard.state.mode == "running")
        if not self.counts:
            self._said.clear()

    def _run(self, duration_s):
        end_s = self.loop.steady_s + duration_s
        while self.loop.steady_s < end_s:
            self._step()

    def _step(self):
        if output := self.loop.step():
            state = self.guard.state
            if state.mode != "running" and state.cause not in self._said:
                self._said.append(state.cause)
            self._judge(output, state.mode != "running")

    def _judge(self, output, stopped):
        # After a stall the guard goes on from where it was, by at most three periods.
        dt_s, self._sent_s = min(self.loop.steady_s - self._sent_s, 0.03), self.loop.steady_s
        before, velocity = self._velocity, np.zeros(5)
        if self._restarts != self.loop.guard.restarts:
            # A simulator that was reset has put the robot somewhere else, at rest.
            self._restarts, self._position, before = self.loop.guard.restarts, None, np.zeros(5)
        if output.twist is not None:
            assert output.twist[1] == 0, "the base has no vy"
            velocity[3:] = output.twist[::2]
        if output.positions is None:
            assert self._position is None, "the joints are no longer commanded"
        else:
            position = np.array(output.positions)
            assert np.isfinite(position).all(), f"a position is not finite: {position}"
            if self._position is not None:
                velocity[:3] = (position - self._position) / dt_s
            else:
                before[:3] = velocity[:3] = np.nan
            self._position = position
        assert np.isfinite(velocity[3:]).all(), f"a twist is not finite: {velocity}"
        span = 0 if self._position is None else self._position - (self.upper + self.lower) / 2
        shares = [
            np.abs(2 * span / (self.upper - self.lower)).max(),
            np.fmax.reduce(np.abs(velocity) / self.speed),
            np.fmax.reduce(np.abs(velocity - before) / (self.push * dt_s)),
        ]
        for share, limit in zip(shares, ("position", "velocity", "acceleration"), strict=True):
            assert share <= 1 + _SLACK, f"a command takes {share:.4g} times its {limit} limit"
        if stopped and self._stopped:
            slowest = np.maximum(np.abs(before) - self.push * dt_s, 0)
            assert not (np.abs(velocity) > slowest + _SLACK).any(), "it does not brake in a stop"
        self._velocity, self._stopped = velocity, stopped
        self.reached = np.maximum(self.reached, shares)
        self._count["commands"] += 1
