"""A car on seeded roads, drawn by OpenCV. It stands in for a driving simulator."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from policy_sim._road.simulator import Road
    from policy_sim.contract import SimulatorContext


def create(context: "SimulatorContext") -> "Road":
    """The factory of the simulator `road`."""
    from policy_node._document import validate
    from policy_sim._road.options import Options
    from policy_sim._road.simulator import Road

    return Road(validate(Options, dict(context.options), "the options of road"))
