"""Runs a model on a made-up observation, so that the first real one is answered in time."""

import contextlib
import random
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from policy_node._observe.frame import Frame
from policy_node._sample import one_step_later, sample_observation
from policy_node.policy import Policy


def warm_up(policy: Policy) -> None:
    manifest = policy.manifest
    seen = sample_observation(manifest)
    frames = {
        view: [Frame(view.source, seen.time_s, pixels) for pixels in seen.images[view.key]]
        for view in manifest.cameras
        if not view.untouched
    }
    with kept_generators():
        try:
            seen = replace(seen, images=policy._images(frames))
            (actions,) = policy.infer([seen])
            if policy.device.startswith("cuda") or manifest.compile:
                # A model that continues a running chunk takes another route through its kernels.
                policy.infer([one_step_later(seen, actions, manifest)])
        finally:
            policy.forget(seen.memory)


@contextlib.contextmanager
def kept_generators() -> Iterator[None]:
    """Give the global generators of Python, NumPy and torch their state back afterwards."""
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            used = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            undo.enter_context(torch.random.fork_rng(used))
        yield
