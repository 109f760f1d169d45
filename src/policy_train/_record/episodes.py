"""A folder of episodes: their files' names, what each holds, and who was in command."""

import json
import re
import struct
import time
from pathlib import Path

import numpy as np

from policy_node._mcap import McapFile
from policy_node.errors import Failure, PolicyNodeError
from policy_node.profile import Profile

VERSION = "1"
METADATA = "policy_node.episode"
COMMAND, TASK, SOURCE = "guard/command", "policy/task", "record/source"
STRING = "std_msgs/msg/String"


def resolve(topic: str, namespace: str) -> str:
    return topic if topic.startswith("/") else f"/{namespace.strip('/')}/{topic}".replace("//", "/")


def missed(stamps_s: list[float]) -> int:
    """The frames that would fill the gaps between these, at their usual rate."""
    gaps = np.diff(stamps_s)
    usual = np.median(gaps) if gaps.size else 0.0
    return int(np.maximum(np.round(gaps / usual) - 1, 0).sum()) if usual > 0 else 0


class Episodes:
    """Each order returns what was done, or raises `PolicyNodeError` with why it was not."""

    def __init__(self, folder: Path, profile: Profile, namespace: str = "") -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PolicyNodeError(f"cannot make the folder {folder}: {error.strerror}") from None
        self.saved = 0
        self.task = ""
        self.file: McapFile | None = None
        self._folder, self._profile, self._namespace = folder, profile, namespace
        self._cameras = [resolve(camera.topic, namespace) for camera in profile.cameras.values()]
        self._latched: dict[str, tuple[str, bytes]] = {}
        self._stamps_s: dict[str, list[float]] = {}
        self._last: Path | None = None
        self._name, self._source, self._corrections = "", "none", 0
        self._policy_has_run = False
        # Arrival times must not jump when the wall clock is set.
        self._wall_ns = time.time_ns() - time.monotonic_ns()

    def put(self, topic: str, kind: str, data: bytes, stamp_s: float | None = None) -> None:
        if self.file:
            self.file.write(topic, kind, data, self._wall_ns + time.monotonic_ns())
            if topic in self._stamps_s:
                self._stamps_s[topic].append(stamp_s or time.monotonic())

    def latch(self, topic: str, kind: str, data: bytes) -> None:
        """A message that later episodes begin with too."""
        self._latched[topic] = (kind, data)
        self.put(topic, kind, data)

    def set_task(self, text: str) -> None:
        self.task = text
        self.latch(resolve(TASK, self._namespace), STRING, _string(text))

    def set_source(self, source: str) -> None:
        """The guard's source. Teleop is a correction once the policy has run in this episode."""
        changed, self._source = source != self._source, source
        self._policy_has_run |= source == "policy"
        if source == "teleop" and self._policy_has_run:
            source = "correction"
            self._corrections += changed
        self.put(resolve(SOURCE, self._namespace), STRING, _string(source))

    def start(self) -> str:
        if self.file:
            raise PolicyNodeError(f"{self._name} is being recorded already")
        try:
            taken = (re.match(r"episode_(\d+)", path.name) for path in self._folder.iterdir())
            self._name = f"episode_{max((int(m[1]) for m in taken if m), default=0) + 1:04d}"
            self.file = McapFile(self._path(""))
        except OSError as error:
            raise PolicyNodeError(f"cannot write in {self._folder}: {error.strerror}") from None
        self._stamps_s = {topic: [] for topic in self._cameras}
        self._last, self._corrections, self._policy_has_run = None, 0, False
        for topic, (kind, data) in self._latched.items():
            self.put(topic, kind, data)
        self.set_source(self._source)
        return f"recording {self._name}"

    def stop(self, outcome: str = "") -> str:
        """With an outcome and no open episode, mark the one that has just been saved."""
        path = self._path(outcome)
        try:
            if outcome and self._last:
                self._last = self._last.rename(path)
                return f"marked {path.name}"
        except OSError as error:
            raise PolicyNodeError(f"cannot rename {self._last}: {error.strerror}") from None
        file = self._take()
        gaps = {topic: missed(stamps_s) for topic, stamps_s in self._stamps_s.items()}
        frames = {topic: len(stamps_s) for topic, stamps_s in self._stamps_s.items()}
        counts = {"frames": frames, "dropped": file.dropped, "missed": gaps}
        values = {name: json.dumps(count) for name, count in counts.items()}
        values |= {"version": VERSION, "corrections": str(self._corrections)}
        try:
            file.finish(path, {METADATA: values | {"profile": self._profile.model_dump_json()}})
        except OSError as error:
            raise PolicyNodeError(
                f"{self._name} is lost: {error.strerror} in {self._folder}. "
                "The saved episodes are whole",
                Failure.RUNTIME,
            ) from None
        self.saved, self._last = self.saved + 1, path
        totals = ", ".join(f"{name} {sum(count.values())}" for name, count in counts.items())
        return f"saved {path.name}: {totals}, corrections {self._corrections}"

    def discard(self) -> str:
        self._take().discard()
        return f"discarded {self._name}"

    def _take(self) -> McapFile:
        file, self.file = self.file, None
        if not file:
            raise PolicyNodeError("no episode is being recorded")
        return file

    def _path(self, outcome: str) -> Path:
        return self._folder / f"{self._name}{outcome and '_'}{outcome}.mcap"


def _string(text: str) -> bytes:
    """A std_msgs/String in little-endian CDR."""
    content = text.encode(errors="replace") + b"\0"
    return b"\0\1\0\0" + struct.pack("<I", len(content)) + content
