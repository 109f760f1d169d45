"""What must outlive the guard's process: the e-stop latch and the last command."""

import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from policy_node._motion.limiter import Vector
from policy_node.errors import PolicyNodeError

# An older command is from another day's work, not from a guard that has just died.
_MAX_AGE_S = 15.0


class Memory:
    def __init__(self, folder: Path, joint_names: Sequence[str]) -> None:
        self._latch = folder / "estop"
        path = folder / f"command-{zlib.crc32(' '.join(joint_names).encode()):08x}"
        size = 1 + len(joint_names)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            intact = path.exists() and path.stat().st_size == 8 * size
            # A mapped file costs nothing to update and survives kill -9.
            self._record = np.asarray(np.memmap(path, float, "r+" if intact else "w+", shape=size))
        except OSError as error:
            raise PolicyNodeError(f"the guard cannot keep its state in {folder}: {error}") from None

    @property
    def estopped(self) -> bool:
        return self._latch.exists()

    def set_estopped(self, latched: bool) -> None:
        if latched:
            self._latch.touch()
        else:
            self._latch.unlink(missing_ok=True)

    def keep_command(self, positions: Vector | None) -> None:
        """None records that joints are not being commanded."""
        if positions is not None:
            self._record[1:] = positions
        self._record[0] = 0.0 if positions is None else time.time()

    def last_command(self) -> Vector | None:
        recent = 0 <= time.time() - self._record[0] < _MAX_AGE_S
        return self._record[1:].copy() if recent and np.isfinite(self._record).all() else None
