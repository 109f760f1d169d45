"""What it takes to get a score again."""

import hashlib
import platform
import sys
from collections.abc import Collection, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from policy_node.errors import Failure, PolicyNodeError
from policy_sim._pilots import is_direct
from policy_sim._rollout.settings import Settings
from policy_sim._rollout.worker import Worker
from policy_sim.loading import _paths

# Both search every installed package.
_owners, _version = cache(metadata.packages_distributions), cache(metadata.version)


def checkpoint_hash(source: str, outputs: Collection[Path] = ()) -> str | None:
    """A file's SHA-256, or that of `sha256sum`'s lines for a folder. None for an address.

    `outputs` are the real paths of the run's own files, which may lie in that folder.
    """
    path = Path(source)
    if not path.is_absolute() and not path.exists():
        return None
    if path.is_file():
        return _digest(path)
    files = (file for file in _files(path) if file.resolve() not in outputs)
    names = sorted(str(file.relative_to(path)) for file in files)
    lines = "".join(f"{_digest(path / name)}  {name}\n" for name in names)
    return hashlib.sha256(lines.encode(errors="surrogateescape")).hexdigest()


def _files(folder: Path) -> Iterator[Path]:
    """Those that are not hidden. Links are followed, unless they lead back up."""
    for path in folder.glob("[!.]*"):
        if path.is_file():
            yield path
        elif path.is_dir() and not any(
            p.resolve().is_relative_to(path.resolve()) for p in path.parents
        ):
            yield from _files(path)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PolicyNodeError(f"{path}: {error.strerror}", Failure.ASSET) from None


def check_unchanged(policies: dict[str, Any], outputs: Collection[Path], worker: Worker) -> None:
    """A worker may start long after the run, or on a machine with other files."""
    for role, source in worker.sources.items():
        if checkpoint_hash(source.source, outputs) != policies[role]["sha256"]:
            message = f"{source.source} is not the checkpoint that the run began with"
            raise PolicyNodeError(f"{message}. Score a copy that does not change", Failure.ASSET)


def setup(settings: Settings, worker: Worker, outputs: Collection[Path]) -> dict[str, Any]:
    simulator = worker.simulator()
    policies: dict[str, Any] = {}
    for role, (name, _) in settings.policies.items():
        source = worker.sources.get(role)
        policies[role] = {
            "name": name,
            "sha256": source and checkpoint_hash(source.source, outputs),
            "manifest": source and source.manifest.model_dump(mode="json"),
        }
    return {
        "settings": settings.model_dump(mode="json"),
        "policies": policies,
        "profile": worker.profile.model_dump(mode="json", exclude_none=True),
        "simulator": {
            "name": settings.sim,
            "control_period_s": float(simulator.control_period_s),
            "time_limit_s": float(simulator.time_limit_s),
            "direct_actions": is_direct(simulator),
        },
    }


def identity(settings: Settings, described: dict[str, Any]) -> dict[str, Any]:
    """The part of `setup` that an episode's result depends on."""
    free = ("episodes", "seed", "latency_ms", "workers", "ray_address")
    fixed = {key: value for key, value in described["settings"].items() if key not in free}
    return fixed | {
        "local_paths": dict(_paths(settings.local_paths)),
        "checkpoints or manifests": described["policies"],
        "limits": described["profile"],
        "simulator": described["simulator"],
    }


def versions() -> dict[str, str]:
    """Python's, ours, and that of each package that this process has imported."""
    owners = _owners()
    modules = {*sys.modules, "torch", "onnxruntime", "lerobot"}  # which workers may import alone
    names = {"policy_node", *(name for module in modules for name in owners.get(module, ()))}
    found = {name: _version(name) for name in sorted(filter(None, names), key=str.lower)}
    return {"python": platform.python_version(), "machine": platform.machine(), **found}
