"""Run a policy on Genie Sim, or on the embedded stand-in for its G2."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo, OpaqueFunction

from policy_node._launch.arguments import Argument, read, robot_arguments
from policy_node._launch.bridge import BRIDGE, bridge
from policy_node._launch.stack import Stack
from policy_node.errors import PolicyNodeError

SCENE = "scene_pnp_g2_op"
STAND_IN = [
    Argument("episodes", 0, "Stand-in: stop after this many episodes; 0 runs until interrupted"),
    Argument("seed", 0, "Stand-in: the first episode's seed"),
    Argument("report", "", "Stand-in: write the results to this JSON file"),
    Argument("video", "", "Stand-in: record the run to this MP4 file"),
    Argument("window", False, "Stand-in: show the run in a window"),
    Argument("sim_options", "", "Stand-in: KEY=VALUE settings, separated by commas"),
]
ARGUMENTS = [
    Argument(
        "sim",
        "auto",
        "geniesim attaches, embedded starts the stand-in, auto attaches if there is a robot",
        ("auto", "geniesim", "embedded"),
    ),
    Argument("scene", SCENE, "The Genie Sim scene, which names the default profile"),
    *robot_arguments(autostart=True),
    *STAND_IN,
    *BRIDGE,
]


def start(context: LaunchContext) -> list[Action]:
    values = read(context, ARGUMENTS, __file__)
    defaults = {"profile": values["scene"], "policy": "g2_pick_place"}
    stack = Stack(context, values | {k: v for k, v in defaults.items() if not values[k]})
    attach = values["sim"] == "geniesim"
    # A demonstration must not reach a real robot on the network.
    actions = stack.use_local_dds(confine=not attach)
    robot = stack.preflight(find_robot=not attach)

    if robot and values["sim"] == "embedded":
        raise PolicyNodeError(
            f"another robot publishes {robot}, and the stand-in's commands would move it. "
            "Stop it, or choose another ROS_DOMAIN_ID"
        )
    if attach or robot:
        found = f"a robot publishes {robot}" if robot else "sim:=geniesim attaches to a robot"
        if not values["policy"]:
            raise PolicyNodeError(
                f"{found}, so name a policy with policy:=. The bundled one is for the stand-in"
            )
        if given := [a.name for a in STAND_IN if values[a.name] != a.default]:
            raise PolicyNodeError(f"{found}, and only the stand-in takes {', '.join(given)}")
        waiting = LogInfo(msg=f"{found}: waiting for it")
        return [*actions, waiting, *stack.policy_and_guard(), *bridge(stack)]

    if values["scene"] != SCENE:
        raise PolicyNodeError(f"the stand-in has no scene {values['scene']}; it has {SCENE}")
    parameters = {argument.name: values[argument.name] for argument in STAND_IN}
    parameters["options"] = parameters.pop("sim_options")
    return [
        *actions,
        LogInfo(msg="Starting the embedded stand-in for Genie Sim's G2 (MuJoCo, not Genie Sim)"),
        stack.node("stand_in", parameters),
        # This robot ends with the launch, and so does its e-stop latch.
        *stack.policy_and_guard(state_dir=str(stack.scratch)),
        *bridge(stack),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*(a.declare() for a in ARGUMENTS), OpaqueFunction(function=start)])
