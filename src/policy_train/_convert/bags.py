"""Finds and reads recordings: ours, and rosbag2's in MCAP or SQLite."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mcap.reader import make_reader
from rosbags.rosbag2 import Reader

from policy_node.errors import Failure, PolicyNodeError
from policy_train._record.episodes import METADATA, VERSION


def find(names: Iterable[str]) -> list[Path]:
    """Each name is a recording, or a folder that holds some."""
    found: list[Path] = []
    for path in (Path(os.path.expanduser(name)) for name in names):
        inside = sorted(path.glob("[!.]*")) if os.path.isdir(path) else []
        bags = [path] if _is_bag(path) else list(filter(_is_bag, inside))
        if not bags:
            raise PolicyNodeError(
                f"{path} is no .mcap file, .db3 file or rosbag2 folder, and holds none",
                Failure.ASSET,
            )
        found += bags
    return list({path.resolve(): path for path in found}.values())


def _is_bag(path: Path) -> bool:
    is_storage = path.suffix in (".mcap", ".db3") and os.path.isfile(path)
    return is_storage or os.path.isfile(path / "metadata.yaml")


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lost = 0
        """The messages that our recorder counted as dropped or missed."""
        with self._reading() as reader:
            self.types = {each.topic: each.msgtype for each in reader.connections}
            """The message type of each topic."""
            if path.is_file() and path.suffix == ".mcap":
                self._read_metadata()

    def _read_metadata(self) -> None:
        with self.path.open("rb") as file:
            ours = [r.metadata for r in make_reader(file).iter_metadata() if r.name == METADATA]
        for values in ours:
            if values["version"] != VERSION:
                raise ValueError(f"this policy_node reads version 1, not {values['version']}")
            self.lost = sum(sum(json.loads(values[k]).values()) for k in ("dropped", "missed"))

    def messages(self, topics: Iterable[str]) -> Iterator[tuple[str, float, bytes]]:
        """(topic, seconds since the start, CDR), in the order of arrival."""
        wanted = set(topics)
        with self._reading() as reader:
            start_ns = reader.start_time
            chosen = [each for each in reader.connections if each.topic in wanted]
            for connection, time_ns, data in reader.messages(chosen):
                yield connection.topic, (time_ns - start_ns) * 1e-9, bytes(data)

    @contextmanager
    def _reading(self) -> Iterator[Reader]:
        try:
            with Reader(self.path) as reader:
                yield reader
        except Exception as error:  # a damaged file fails in the way of whichever codec meets it
            raise PolicyNodeError(
                f"{self.path} cannot be read ({error or type(error).__name__}): move it away, or "
                "repair it with `mcap recover` or `ros2 bag reindex`",
                Failure.ASSET,
            ) from None
