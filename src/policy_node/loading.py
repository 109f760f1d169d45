"""From what the user names as `policy:=` to a loaded policy."""

from dataclasses import dataclass
from pathlib import Path

from policy_node import _document, _plugins, _resources
from policy_node._policies.device import check_name, torch_device
from policy_node.errors import Failure, PolicyNodeError
from policy_node.manifest import Manifest, load_manifest
from policy_node.policy import Policy
from policy_node.profile import Profile

__all__ = ["PolicySource", "find_policy"]

_MANIFEST_FILE = "manifest.yaml"


@dataclass(frozen=True)
class PolicySource:
    """A policy that has been found and checked against a profile, but not loaded."""

    plugin: type[Policy]
    source: str
    manifest: Manifest

    def load(self, device: str = "auto") -> Policy:
        check_name(device)
        try:
            if "torch" in self.plugin.requires:
                device = torch_device(device)
            return self.plugin(self.source, self.manifest, device)
        except PolicyNodeError:
            raise
        except Exception as error:
            failure = Failure.IMPORT if isinstance(error, ImportError) else Failure.BACKEND
            cause = f"{type(error).__name__}: {error}"
            raise PolicyNodeError(f"cannot load {self.source}: {cause}", failure) from error


def find_policy(policy: str, profile: Profile, manifest: str | Path | None = None) -> PolicySource:
    """Resolve a bundled name, a plugin's name, a checkpoint folder or `PLUGIN://ADDRESS`."""
    described = load_manifest(manifest) if manifest else None
    scheme, is_address, _ = policy.partition("://")
    bundled, plugins = _resources.bundled("policies"), _plugins.registered("policies")
    path = bundled.get(policy) or Path(policy).expanduser()
    if is_address or policy in plugins:
        backend, source = scheme, policy
    elif policy and path.is_dir():
        if not described and not (path / _MANIFEST_FILE).exists():
            raise PolicyNodeError(f"{path} has no {_MANIFEST_FILE}", Failure.ASSET)
        described = described or load_manifest(path / _MANIFEST_FILE)
        backend, source = described.backend, str(path)
    else:
        known = _document.choices(policy, [*bundled, *plugins])
        raise PolicyNodeError(f"no checkpoint folder or policy {known}", Failure.ASSET)

    plugin = _plugins.load("policies", backend)
    _plugins.require(plugin.requires)
    described = described or plugin.describe(source, profile)
    if described is None:
        raise PolicyNodeError(f"the policy '{policy}' needs a manifest")
    described.check_against(profile)
    plugin.check(source, described)
    return PolicySource(plugin, source, described)
