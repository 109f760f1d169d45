"""What it takes to get a score again."""

import hashlib
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from policy_node.errors import Failure, PolicyNodeError
from policy_sim._pilots import is_direct
from policy_sim._rollout.settings import Settings
from policy_sim._rollout.worker import Worker

# Both search every installed package.
_owners, _version = cache(metadata.packages_distributions), cache(metadata.version)


def checkpoint_hash(source: str) -> str | None:
    """A file's SHA-256, or that of `sha256sum`'s lines for a folder. None for an address."""
    path = Path(source)
    if not path.is_absolute() and not path.exists():
        return None
    if path.is_file():
        return _digest(path)
    names = sorted(str(file.relative_to(path)) for file in path.rglob("*") if file.is_file())
    shown = [name for name in names if "/." not in f"/{name}"]
    lines = "".join(f"{_digest(path / name)}  {name}\n" for name in shown)
    return hashlib.sha256(lines.encode(errors="surrogateescape")).hexdigest()


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PolicyNodeError(f"{path}: {error.strerror}", Failure.ASSET) from None


def setup(settings: Settings, worker: Worker) -> dict[str, Any]:
    simulator = worker.simulator()
    policies: dict[str, Any] = {}
    for role, (name, _) in settings.policies.items():
        source = worker.sources.get(role)
        policies[role] = {
            "name": name,
            "sha256": source and checkpoint_hash(source.source),
            "manifest": source and source.manifest.model_dump(mode="json"),
        }
    return {
        "settings": settings.model_dump(mode="json"),
        "policies": policies,
        "profile": worker.profile.model_dump(mode="json", exclude_none=True),
        "simulator": {
            "name": settings.sim,
            "control_period_s": simulator.control_period_s,
            "time_limit_s": simulator.time_limit_s,
            "direct_actions": is_direct(simulator),
        },
    }


def identity(described: dict[str, Any]) -> dict[str, Any]:
    """The part of `setup` that an episode's result depends on."""
    free = ("episodes", "seed", "latency_ms", "workers", "ray_address")
    fixed = {key: value for key, value in described["settings"].items() if key not in free}
    return fixed | {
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
