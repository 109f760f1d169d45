"""A short run of the fault suite, and proof that its checks can fail."""

import numpy as np
import pytest

from faults.injection import ROBOTS, Trials
from policy_node._motion.guard import Guard
from policy_node._motion.permit import Permit
from policy_node._observe.inputs import Sensor


@pytest.mark.parametrize("seed", range(ROBOTS))
def test_faults_stop_the_robot_within_its_limits_and_by_name(seed):
    trials = Trials(seed)
    # Between them, the robots with a clock meet each kind of fault, and so do those without.
    for name in trials.names[seed // 2 :: ROBOTS // 2]:
        trials.inject(name)
    assert trials.reached[1:] == pytest.approx(1)


@pytest.mark.parametrize(
    ("part", "limit", "value", "fault", "complaint"),
    [
        ("joints", "upper", 0.62, "action thrashes", "position limit"),
        ("joints", "max_velocity", 1.05, "action thrashes", "velocity limit"),
        ("joints", "max_acceleration", 8.4, "estop", "acceleration limit"),
        ("joints", "max_acceleration", 7.6, "estop", "does not brake"),
        ("base", "max_velocity", 0.52, "teleop is wild", "velocity limit"),
        ("base", "max_acceleration", 2.1, "estop", "acceleration limit"),
    ],
)
def test_a_wrong_limiter_is_caught(monkeypatch, part, limit, value, fault, complaint):
    build = Guard.__init__

    def build_wrongly(guard, profile, **settings):
        first = profile.joints[0] if part == "joints" else profile.base.vx
        wrong = first.model_copy(update={limit: value})
        joints, base = (wrong, *profile.joints[1:]), profile.base.model_copy(update={"vx": wrong})
        changed = {part: joints if part == "joints" else base}
        build(guard, profile.model_copy(update=changed), **settings)

    monkeypatch.setattr(Guard, "__init__", build_wrongly)
    with pytest.raises(AssertionError, match=complaint):
        Trials(0).run(20, [fault])


@pytest.mark.parametrize(
    ("owner", "method", "broken", "fault", "complaint"),
    [
        (Sensor, "fault", lambda *_: None, "all lost: camera", "did not stop"),
        (Permit, "gap", lambda _, fault, __: fault, "policy freezes", "did not stop"),
        (Permit, "identify", lambda *_: None, "policy dies and restarts", "did not stop"),
        (Guard, "refuse", lambda guard, *_: guard.stop("stopped"), "action leaps", "wrong cause"),
        (Guard, "refuse", lambda guard, *_: guard.cancel(), "action leaps", "go on unasked"),
    ],
)
def test_a_broken_watchdog_is_caught(monkeypatch, owner, method, broken, fault, complaint):
    trials = Trials(0)
    monkeypatch.setattr(owner, method, broken)
    with pytest.raises(AssertionError, match=complaint):
        trials.inject(fault)


def test_a_command_that_is_not_finite_is_caught(monkeypatch):
    trials = Trials(0)
    output = trials.guard.tick(trials.loop.guard.now())
    spoilt = type(output)(np.full(3, np.nan), output.twist)
    monkeypatch.setattr(Guard, "tick", lambda *_: spoilt)
    with pytest.raises(AssertionError, match="not finite"):
        trials.run(1)
