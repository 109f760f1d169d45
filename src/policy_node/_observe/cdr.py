"""Reads fields from a serialised ROS message without copying its bulk."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PREAMBLE = 4


class MalformedError(ValueError):
    """A message or a picture cannot be used; the text says why."""


class Reader:
    def __init__(self, data: bytes) -> None:
        if data[:2] not in (b"\0\0", b"\0\1"):
            raise MalformedError("the message is not plain CDR")
        self._order = "<" if data[1] else ">"
        self._data = memoryview(data)
        self.position = _PREAMBLE

    def _take(self, size: int, alignment: int) -> memoryview:
        start = self.position + (_PREAMBLE - self.position) % alignment
        self.position = start + size
        if self.position > len(self._data):
            raise MalformedError("the message is cut short")
        return self._data[start : self.position]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        """Fields of one size, in `struct`'s codes."""
        size = struct.calcsize(codes[0])
        return struct.unpack(self._order + codes, self._take(size * len(codes), size))

    def count(self) -> int:
        return int(self.numbers("I")[0])

    def octets(self) -> memoryview:
        return self._take(self.count(), 1)

    def text(self) -> str:
        return str(self.octets()[:-1], "utf-8", "replace")

    def doubles(self, count: int) -> NDArray[np.float64]:
        return np.frombuffer(self._take(8 * count, 8 if count else 1), self._order + "f8")

    def time_s(self) -> float:
        seconds, nanoseconds = self.numbers("iI")
        return float(seconds + nanoseconds * 1e-9)

    def stamp_and_frame(self) -> tuple[int, str]:
        """A std_msgs/Header, with its stamp in nanoseconds."""
        seconds, nanoseconds = self.numbers("iI")
        return seconds * 10**9 + nanoseconds, self.text()

    def header(self) -> float:
        """Skip a std_msgs/Header and return its stamp."""
        stamp_s = self.time_s()
        self.octets()
        return stamp_s
