"""End-effector actions, on the G2's left arm."""

import pytest

import samples
from geniesim_bridge._stand_in import urdf
from policy_node._urdf import conflicts
from policy_node.errors import PolicyNodeError
from policy_node.profile import load_profile
from policy_node.session import Session

pytest.importorskip("mink", reason="end effectors need the poses extra")

G2 = load_profile("scene_pnp_g2_op")
URDF = urdf.robot_description().encode()
JOINTS = G2.joint_names[:7]
START = dict(zip(JOINTS, [0, -0.785398, 0, -1.308997, 0, -0.959931, 0], strict=True))
TOOL = {"link": "arm_l_end_link", "base_link": "arm_base_link", "joints": JOINTS}
PLACE = ["tool/x", "tool/y", "tool/z"]
ROTATIONS = [
    [f"tool/{p}" for p in parts.split()] for parts in ("rx ry rz", "roll pitch yaw", "qx qy qz qw")
]


def request(state=PLACE, actions=PLACE, kind="absolute", joints=START, tool=TOOL):
    profile = samples.profile(G2.model_dump(), end_effectors={"tool": tool})
    actions = [{"name": name, "kind": kind} for name in actions]
    session = Session(profile, samples.manifest(cameras=[], state=state, actions=actions))
    session.put_state(joints, 0)
    assert session.missing == ["robot_description"]
    session.description = URDF
    return session.request(0)


def pose(joints, columns=PLACE):
    return request(columns, joints=joints).observation().state[0].astype(float)


def last(chunk):
    return dict(zip(chunk.names, chunk.values[-1], strict=True))


def test_the_state_holds_the_tools_pose():
    # Stretched out, the arm is 0.9395 m long and lies along its base link's z axis.
    assert pose(dict.fromkeys(JOINTS, 0.0)) == pytest.approx([0, 0, 0.9395], abs=1e-4)


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_an_absolute_pose_is_reached(rotation):
    columns = PLACE + rotation
    wanted = pose({name: value + 0.1 for name, value in START.items()}, columns)
    chunk = request(actions=columns).chunk(wanted[None])
    assert pose(last(chunk), columns) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(("kind", "steps"), [("relative", 1), ("delta", 5), ("velocity", 5 / 30)])
def test_differences_are_in_the_base_frame(kind, steps):
    from scipy.spatial.transform import Rotation

    chunk = request(actions=PLACE + ROTATIONS[0], kind=kind).chunk([[0.01, 0, 0, 0, 0, 0.02]] * 5)
    assert pose(last(chunk)) - pose(START) == pytest.approx([0.01 * steps, 0, 0], abs=1e-4)
    after, before = (Rotation.from_quat(pose(q, ROTATIONS[2])) for q in (last(chunk), START))
    assert (after * before.inv()).as_rotvec() == pytest.approx([0, 0, 0.02 * steps], abs=1e-3)


def test_an_unreachable_pose_is_named():
    with pytest.raises(PolicyNodeError, match="pose of tool at step 1 is unreachable"):
        request().chunk([pose(START), [2, 0, 0]])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"actions": ["hand/x"]}, "no end effector 'hand'"),
        ({"actions": ["tool/w"]}, "no part 'w'"),
        ({"actions": ["tool/rx", "tool/yaw"]}, "give its rotation as"),
        ({"actions": ["tool/x", JOINTS[0]]}, "commanded twice"),
        ({"tool": TOOL | {"link": "hand"}}, "no link 'hand'"),
        ({"tool": TOOL | {"base_link": "head_link3"}}, "is not below"),
        ({"tool": TOOL | {"base_link": "base_link"}}, "are idx01_body_joint1"),
    ],
)
def test_a_wrong_end_effector_is_explained(settings, cause):
    with pytest.raises(PolicyNodeError, match=cause):
        request(**settings).observation()


def test_the_description_cross_checks_the_profile():
    fields = G2.model_dump()
    assert conflicts(G2, URDF) == []
    fields["joints"][0]["upper"], fields["joints"][1]["max_velocity"] = 4, 9
    wide, fast = conflicts(samples.profile(fields), URDF)
    assert "go from -3.07 to 4" in wide
    assert "move at 9" in fast
    assert "not a URDF" in conflicts(G2, b"<robot")[0]
