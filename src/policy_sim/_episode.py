"""One episode in lock-step, through the same session and the same guard as the live nodes."""

from collections.abc import Callable

import numpy as np

from policy_node._motion.guard import Guard, Now
from policy_node.chunk import Chunk
from policy_node.policy import Policy
from policy_node.profile import BASE_VELOCITY, Profile
from policy_node.session import Request, Session, answer
from policy_sim._report import EpisodeResult
from policy_sim.contract import EpisodeSpec, Simulator, SimulatorObservation


def run_episode(
    simulator: Simulator,
    profile: Profile,
    policy: Policy,
    seed: int,
    latency_s: float = 0.0,
    on_step: Callable[[SimulatorObservation], None] | None = None,
) -> EpisodeResult:
    """Each chunk reaches the guard `latency_s` of simulated time after its observation."""
    period_s = simulator.control_period_s
    session = Session(profile, policy.manifest)
    guard = Guard(profile.model_copy(update={"command_rate_hz": 1 / period_s}), autostart=True)
    observation = simulator.reset(EpisodeSpec(seed=seed))
    session.task = observation.task_text or session.task
    command = dict(zip(simulator.state_names, observation.state.tolist(), strict=True))
    command |= dict.fromkeys(BASE_VELOCITY, 0.0)
    under_way: tuple[Request, Chunk] | None = None
    steps = round(simulator.time_limit_s / period_s)
    try:
        for step in range(steps):
            now = Now(step * period_s, step * period_s)
            state = dict(zip(simulator.state_names, observation.state.tolist(), strict=True))
            guard.measure(state)
            session.put_state(state, now.ros_s)
            if step == 0:
                guard.tick(Now(-period_s, -period_s))
            # Views are rendered on demand, so only those that the policy can use are read.
            if not session.ready or session.due(now.ros_s) or policy.manifest.history > 1:
                for camera in session.cameras:
                    session.put_picture(camera, observation.views[camera], now.ros_s)
            if session.due(now.ros_s):
                request = session.request(now.ros_s)
                under_way = request, answer(policy, [request])[0]
            if under_way and now.ros_s >= under_way[0].time_s + latency_s - 1e-9:
                if chunk := session.accept(*under_way, now.ros_s):
                    guard.offer(chunk, now)
                under_way = None

            output = guard.tick(now)
            if not guard.permit.armed:
                return EpisodeResult(seed, False, guard.permit.cause, step)
            if output.positions is not None:
                command |= zip(profile.joint_names, output.positions.tolist(), strict=True)
            if output.twist is not None:
                command |= zip(BASE_VELOCITY, output.twist.tolist(), strict=True)
            control = simulator.materialize_control(
                np.array([command[name] for name in simulator.action_names])
            )
            executed = zip(simulator.action_names, control.source_action.tolist(), strict=True)
            session.put_executed(dict(executed), now.ros_s + period_s)
            transition = simulator.step(control.action)
            observation = transition.observation
            if on_step:
                on_step(observation)
            if transition.done or transition.success:
                return EpisodeResult(seed, transition.success, transition.reason, step + 1)
        return EpisodeResult(seed, False, "timeout", steps)
    finally:
        session.close(policy)
