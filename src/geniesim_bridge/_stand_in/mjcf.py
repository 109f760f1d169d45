"""The MuJoCo model: the robot of the joint table, placed in scene.xml."""

import re
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from .intrinsics import CX, CY, FX, FY, HEIGHT, WIDTH
from .joints import BASE_HEIGHT_M, DRIVEN, GRIPPER_OPEN, JOINTS, ROOT_LINK, Joint, spaced
from .options import PHYSICS_STEP_S

_OPENING_M = 0.085
# Part of the body: link mass in kg, joint armature, drive stiffness, drive damping.
_DYNAMICS = {
    "body": (9.0, 0.1, 100_000, 5000),
    "head": (1.0, 0.05, 1000, 40),
    "arm": (1.5, 0.05, 4000, 120),
    "gripper": (0.03, 0.001, 5, 0.5),
    "chassis": (2.0, 0.05, 0, 0),
}


def build_mjcf() -> str:
    scene = _read("scene.xml")
    scene.findall("option")[0].set("timestep", spaced(PHYSICS_STEP_S))
    equality, actuator = SubElement(scene, "equality"), SubElement(scene, "actuator")
    world = scene.findall("worldbody")[0]
    links = {ROOT_LINK: SubElement(world, "body", name=ROOT_LINK, pos=spaced(0, 0, BASE_HEIGHT_M))}
    for joint in JOINTS:
        link = links[joint.child] = _add_link(links[joint.parent], joint)
        if joint.leader:
            _couple(equality, joint.name, joint.leader, joint.multiplier)
        if joint in DRIVEN:
            _add_drive(actuator, joint)
            if joint.group.endswith("gripper"):
                _add_pads(links[joint.parent], equality, joint)
        for shape in _SHAPES:
            if re.fullmatch(shape.attrib["match"], joint.child):
                link.extend(shape)
    SubElement(
        links["head_link3"],
        "camera",
        name="head",
        pos="0.1 0 0",
        quat="0.5 0.5 -0.5 -0.5",
        resolution=spaced(WIDTH, HEIGHT),
        sensorsize=spaced(WIDTH * 1e-5, HEIGHT * 1e-5),
        focalpixel=spaced(FX, FY),
        principalpixel=spaced((WIDTH - 1) / 2 - CX, (HEIGHT - 1) / 2 - CY),
    )
    return tostring(scene, encoding="unicode")


def _read(name: str) -> Element:
    return fromstring(files(__package__).joinpath(name).read_text())


_SHAPES = _read("shapes.xml")


def _dynamics(joint: Joint) -> tuple[float, float, float, float]:
    return next(values for part, values in _DYNAMICS.items() if part in joint.group)


def _add_link(parent: Element, joint: Joint) -> Element:
    pose = {"pos": spaced(*joint.xyz), "euler": spaced(*joint.rpy)}
    link = SubElement(parent, "body", pose, name=joint.child, gravcomp="1")
    mass, armature, _, _ = _dynamics(joint)
    inertia = spaced(*[0.005 * mass] * 3)
    SubElement(link, "inertial", pos="0 0 0", mass=spaced(mass), diaginertia=inertia)
    if joint.type != "fixed":
        hinge = SubElement(
            link, "joint", name=joint.name, axis=spaced(*joint.axis), armature=spaced(armature)
        )
        if joint.limits:
            hinge.set("range", spaced(*joint.limits))
    return link


def _add_drive(actuator: Element, joint: Joint) -> None:
    _, _, kp, kv = _dynamics(joint)
    drive = SubElement(actuator, "position", name=joint.name, joint=joint.name)
    drive.attrib.update(kp=spaced(kp), kv=spaced(kv), inheritrange="1")


def _couple(equality: Element, follower: str, leader: str, ratio: float) -> None:
    SubElement(
        equality, "joint", joint1=follower, joint2=leader, polycoef=spaced(0, ratio, 0, 0, 0)
    )


def _add_pads(base: Element, equality: Element, leader: Joint) -> None:
    """The real pads' shape is not published, so two sliding ones do the gripping."""
    SubElement(base, "site", name=f"{leader.group}_tool", pos="0 0 0.143", group="5")
    for side in (-1, 1):
        name = f"{leader.group}_pad{side:+d}"
        pad = SubElement(base, "body", pos=spaced(0, side * 0.005, 0.117), gravcomp="1")
        SubElement(pad, "joint", name=name, type="slide", axis=spaced(0, side, 0), armature="0.5")
        SubElement(pad, "geom", {"class": "hand"}, type="box", size="0.01 0.005 0.036", mass="0.03")
        stem = {"class": "dark", "type": "box", "pos": "0 0 -0.041", "size": "0.006 0.005 0.006"}
        SubElement(pad, "geom", stem, mass="0")
        _couple(equality, name, leader.name, _OPENING_M / 2 / GRIPPER_OPEN)
