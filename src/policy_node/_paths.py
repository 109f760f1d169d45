"""A manifest whose actions are waypoints: what it needs, and where they lead."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from policy_node._planar import headings, to_odometry
from policy_node.errors import PolicyNodeError
from policy_node.profile import PATH, Profile

if TYPE_CHECKING:
    from policy_node.manifest import Manifest


def check_manifest(manifest: "Manifest") -> None:
    names = {action.name for action in manifest.actions}
    if any(name.startswith("path/") for name in names) and names not in ({*PATH}, {*PATH[:2]}):
        raise ValueError("actions: a path is path/x, path/y, perhaps path/yaw, and nothing else")
    for column in manifest.state:
        if column.name in PATH:
            raise ValueError(f"state: {column.name} is an action; the pose is base/x and so on")
    for view in manifest.cameras:
        if (view.untouched or view.calibrated) and not (manifest.drives or manifest.route):
            raise ValueError(
                f"cameras: {view.key}: untouched and calibrated are for a policy that gives a "
                "path or takes a route"
            )


def check_against(manifest: "Manifest", profile: Profile) -> None:
    if manifest.drives and manifest.mode != "async":
        raise PolicyNodeError(f"a path runs in async mode only, not {manifest.mode}")
    if manifest.drives and not (profile.base and profile.base.vx and profile.base.wz):
        raise PolicyNodeError("the policy gives a path: the profile needs a base with vx and wz")
    if (manifest.drives or manifest.route) and not profile.odometry:
        raise PolicyNodeError("the policy drives by its pose: the profile needs odometry")
    if manifest.route and not profile.route:
        raise PolicyNodeError("the policy follows a route: the profile needs `route: {topic: ...}`")
    for view in manifest.cameras:
        if view.calibrated and not profile.cameras[view.source].info_topic:
            raise PolicyNodeError(
                f"the policy needs the calibration of {view.source}: give that camera an "
                "`info_topic` in the profile"
            )


def poses(columns: Mapping[str, NDArray[np.float64]], pose: Sequence[float]) -> NDArray[np.float64]:
    """The observed `pose` and then the waypoints, in the odometry frame."""
    points = np.column_stack([np.r_[0.0, columns[name]] for name in PATH[:2]])
    yaws = np.r_[0.0, columns[PATH[2]]] if PATH[2] in columns else headings(points)
    return to_odometry(np.column_stack([points, np.unwrap(yaws)]), pose)
