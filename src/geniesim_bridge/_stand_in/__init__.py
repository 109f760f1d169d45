"""A MuJoCo stand-in for the G2 robot of Genie Sim's scene_pnp_g2_op and scene_flat_g2_sp."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from policy_sim.contract import SimulatorContext

    from .simulator import PickPlace


def create(context: "SimulatorContext") -> "PickPlace":
    """The factory of the simulator `g2_pick_place`."""
    from policy_node._document import validate

    from .gl import load_mujoco
    from .options import Options

    options = validate(Options, dict(context.options), "the options of g2_pick_place")
    load_mujoco()
    from .simulator import PickPlace

    return PickPlace(options)
