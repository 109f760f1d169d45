"""The policy that runs our own checkpoints: manifest.yaml and model.safetensors in a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import Field

from policy_node import _document
from policy_node.errors import Failure, PolicyNodeError
from policy_node.manifest import Manifest
from policy_node.policy import Observation, Policy

if TYPE_CHECKING:
    from .native_network import NativeNetwork

_WEIGHTS_FILE = "model.safetensors"
_MIN_PICTURE_SIDE = 8


class NativeOptions(_document.Section):
    """The manifest's `options`: the shape of the network."""

    steps: int = Field(default=20, ge=1, le=1000)
    """The length of a chunk."""
    channels: int = Field(default=16, ge=1, le=256)
    """The width of each camera's convolutions."""
    keypoints: int = Field(default=16, ge=1, le=256)
    """How many points are found in each picture."""
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(
        default=(256, 256, 256), max_length=16
    )
    """The widths of the MLP's layers."""


class NativePolicy(Policy):
    requires: ClassVar[Mapping[str, str]] = {"torch": "torch", "safetensors": "safetensors"}

    def __init__(self, source: str, manifest: Manifest, device: str) -> None:
        import torch

        super().__init__(source, manifest, device)
        if device == "cpu":
            torch.set_num_threads(1)  # a pool costs this small model more than it gives
        path = Path(source, _WEIGHTS_FILE)
        weights, network = _read_weights(path), build_network(manifest)
        needed = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
        found = {name: array.shape for name, array in weights.items()}
        for name in needed | found:
            if needed.get(name) != found.get(name):
                raise PolicyNodeError(
                    f"{path} does not match its manifest: '{name}' is {found.get(name, 'absent')} "
                    f"in the file and {needed.get(name, 'absent')} by the manifest",
                    Failure.ASSET,
                )
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        self._network = network.to(device).eval()

    @classmethod
    def check(cls, source: str, manifest: Manifest) -> None:
        _options(manifest)
        _read_weights(Path(source, _WEIGHTS_FILE))

    def infer(self, batch: Sequence[Observation]) -> Sequence[NDArray[Any]]:
        import torch

        def newest(histories: list[NDArray[Any]]) -> torch.Tensor:
            return torch.from_numpy(np.concatenate(histories)).to(self.device, torch.float32)

        pictures = [newest([o.images[view.key] for o in batch]) for view in self.manifest.cameras]
        with torch.inference_mode():
            return list(self._network(pictures, newest([o.state for o in batch])).cpu().numpy())


def build_network(manifest: Manifest) -> "NativeNetwork":
    """An untrained network for this manifest."""
    from .native_network import NativeNetwork

    widths = len(manifest.cameras), len(manifest.state), len(manifest.actions)
    return NativeNetwork(_options(manifest), *widths)


def save_checkpoint(folder: Path, manifest: Manifest, network: "NativeNetwork") -> None:
    from safetensors.torch import save

    folder.mkdir(parents=True, exist_ok=True)
    fields = {"version": manifest.version, **manifest.model_dump(mode="json", exclude_unset=True)}
    text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)
    (folder / "manifest.yaml").write_text(text)
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (folder / _WEIGHTS_FILE).write_bytes(save(weights))


def _options(manifest: Manifest) -> NativeOptions:
    if manifest.history != 1:
        raise PolicyNodeError(f"a native policy takes a history of 1, not {manifest.history}")
    if not manifest.cameras and not manifest.state:
        raise PolicyNodeError("a native policy needs a camera or a state")
    for view in manifest.cameras:
        if view.channels not in ("rgb", "bgr") or min(view.width, view.height) < _MIN_PICTURE_SIDE:
            raise PolicyNodeError(
                f"camera {view.key}: a native policy takes rgb or bgr pictures of at least "
                f"{_MIN_PICTURE_SIDE} pixels a side"
            )
    return _document.validate(NativeOptions, manifest.options, "the manifest's options")


def _read_weights(path: Path) -> dict[str, NDArray[Any]]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    if not path.is_file():
        raise PolicyNodeError(f"{path.parent} has no {path.name}", Failure.ASSET)
    try:
        weights: dict[str, NDArray[Any]] = load_file(path)
    except (OSError, TypeError) as error:  # TypeError: a number format that NumPy lacks
        raise PolicyNodeError(f"cannot read {path}: {error}", Failure.ASSET) from None
    except SafetensorError as error:
        message = f"{path} is truncated or is not a safetensors file ({error})"
        raise PolicyNodeError(message, Failure.ASSET) from None
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise PolicyNodeError(f"{path}: '{name}' is not finite", Failure.ASSET)
    return weights
