"""A pilot turns chunks into a simulator's steps, and keeps the episode's time."""

from policy_node.profile import Profile
from policy_sim._pilots.direct import DirectPilot
from policy_sim._pilots.guarded import GuardedPilot
from policy_sim._pilots.pilot import Pilot
from policy_sim.contract import Simulator, SimulatorObservation


def is_live(simulator: Simulator) -> bool:
    """Whether it runs in real time behind a guard of its own, and so brings its own pilot."""
    return hasattr(simulator, "live_pilot")


def is_direct(simulator: Simulator) -> bool:
    return bool(getattr(simulator, "direct_actions", False))


def pilot_for(simulator: Simulator, profile: Profile, first: SimulatorObservation) -> Pilot:
    kind = DirectPilot if is_direct(simulator) else GuardedPilot
    pilot: Pilot = getattr(simulator, "live_pilot", kind)(simulator, profile, first)
    return pilot
