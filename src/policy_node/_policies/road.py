"""Runs `road_follow`: a route follower that corrects its route by what the camera shows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from policy_node import _document
from policy_node._policies import road_plan
from policy_node._policies.native import _read_weights
from policy_node.errors import Failure, PolicyNodeError
from policy_node.manifest import Manifest
from policy_node.policy import Observation, Policy
from policy_node.profile import PATH

WEIGHTS_FILE = "model.safetensors"
_MAX_OFFSET_M = 3.5


class RoadOptions(_document.Section):
    """The manifest's `options`."""

    cruise_speed: float = Field(default=10.0, gt=0, le=40)
    """In m/s, where no curve asks for less."""
    steps: int = Field(default=40, ge=1, le=1000)
    """The number of waypoints."""


class RoadPolicy(Policy):
    requires: ClassVar[Mapping[str, str]] = {"torch": "torch", "safetensors": "safetensors"}

    def __init__(self, source: str, manifest: Manifest, device: str) -> None:
        import torch

        from policy_node._policies.road_network import RoadNetwork

        super().__init__(source, manifest, device)
        if device == "cpu":
            torch.set_num_threads(1)  # a pool costs this small model more than it gives
        self._options, (self._view,) = _options(manifest), manifest.cameras
        network, path = RoadNetwork(self._view.width, self._view.height), Path(source, WEIGHTS_FILE)
        try:
            network.load_state_dict({k: torch.tensor(v) for k, v in _read_weights(path).items()})
        except RuntimeError:
            message = f"{path} is no road network for {self._view.width}x{self._view.height} pixels"
            raise PolicyNodeError(message, Failure.ASSET) from None
        self._network = network.to(device).eval()

    @classmethod
    def check(cls, source: str, manifest: Manifest) -> None:
        _options(manifest)
        _read_weights(Path(source, WEIGHTS_FILE))

    def infer(self, batch: Sequence[Observation]) -> Sequence[NDArray[Any]]:
        import torch

        drivings = [observation.driving for observation in batch if observation.driving]
        lines = [road_plan.line_ahead(np.asarray(driving.route)) for driving in drivings]
        knots = np.stack([road_plan.knots(n if len(n) else np.zeros((1, 2))) for n in lines])
        pictures = np.stack([observation.images[self._view.key][-1] for observation in batch])
        with torch.inference_mode():
            inputs = (torch.from_numpy(a).to(self.device, torch.float32) for a in (pictures, knots))
            offsets, foreign = (output.cpu().numpy() for output in self._network(*inputs))
        options, period_s, plans = self._options, 1 / (self.manifest.rate_hz or 1), []
        for driving, line, aside, is_foreign in zip(
            drivings, lines, offsets.clip(-_MAX_OFFSET_M, _MAX_OFFSET_M), foreign > 0, strict=True
        ):
            side = "left" if aside[0] > 0 else "right"
            why = f"The road is {abs(aside[0]):.1f} m {side} of the route"
            if is_foreign:
                why = "The picture is unlike my training, so I keep to the route"
            driving.notes["reasoning_text"] = why if len(line) else "No route is ahead, so I stop"
            road = line if is_foreign or not len(line) else road_plan.shifted(line, aside)
            speed, cruise = driving.ego.speed, options.cruise_speed
            plans.append(road_plan.waypoints(road, speed, cruise, options.steps, period_s))
        return plans


def _options(manifest: Manifest) -> RoadOptions:
    views, names = manifest.cameras, tuple(action.name for action in manifest.actions)
    takes_a_picture = len(views) == 1 and views[0].channels == "rgb" and not views[0].untouched
    if not (takes_a_picture and names == PATH and manifest.route and manifest.rate_hz):
        raise PolicyNodeError(
            "a road network's manifest has one rgb camera, `route: true`, a rate_hz and the "
            f"actions {', '.join(PATH)}"
        )
    return _document.validate(RoadOptions, manifest.options, "the manifest's options")
