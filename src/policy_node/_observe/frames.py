"""Pictures as they arrive: checked in constant time, and not yet decoded."""

import struct
from dataclasses import dataclass

import simplejpeg

from policy_node._observe.cdr import MalformedError

__all__ = ["LAYOUTS", "CompressedFrame", "MalformedError", "RawFrame"]

MAX_PIXELS = 64_000_000

LAYOUTS = {
    "rgb8": ("rgb", 3, "u1"),
    "bgr8": ("bgr", 3, "u1"),
    "rgba8": ("rgba", 4, "u1"),
    "bgra8": ("bgra", 4, "u1"),
    "mono8": ("mono", 1, "u1"),
    "yuv422": ("uyvy", 2, "u1"),
    "uyvy": ("uyvy", 2, "u1"),
    "yuv422_yuy2": ("yuyv", 2, "u1"),
    "yuyv": ("yuyv", 2, "u1"),
    "16UC1": ("depth", 1, "u2"),
    "32FC1": ("depth", 1, "f4"),
}
"""Channel order, channel count and NumPy type, by sensor_msgs encoding."""

_PNG = b"\x89PNG\r\n\x1a\n"
_DEPTH_HEADER_BYTES = 12


@dataclass(frozen=True)
class RawFrame:
    encoding: str
    height: int
    width: int
    step: int
    big_endian: bool
    data: memoryview

    def __post_init__(self) -> None:
        if self.encoding not in LAYOUTS:
            raise MalformedError(
                f"encoding '{self.encoding[:40]}' is not one of {', '.join(LAYOUTS)}"
            )
        order, channels, item = LAYOUTS[self.encoding]
        size = f"{self.width}x{self.height} {self.encoding}"
        _check_size(self.width, self.height)
        if self.step < self.width * channels * int(item[1]):
            raise MalformedError(f"step {self.step} is too short for {size}")
        if len(self.data) < self.step * self.height:
            needed = self.step * self.height
            raise MalformedError(f"short buffer: {size} needs {needed} bytes, not {len(self.data)}")
        if order in ("uyvy", "yuyv") and self.width % 2:
            raise MalformedError(f"{size} needs an even width")


@dataclass(frozen=True)
class CompressedFrame:
    """A JPEG or a PNG, told apart by content since publishers fill `format` in many ways."""

    data: memoryview

    @property
    def is_jpeg(self) -> bool:
        return bytes(self.data[:2]) == b"\xff\xd8"

    @classmethod
    def from_message(cls, format_text: str, data: memoryview) -> "CompressedFrame":
        if "compressedDepth" in format_text:
            if not format_text.startswith("16UC1"):
                raise MalformedError("compressedDepth is supported for 16UC1 only")
            data = data[_DEPTH_HEADER_BYTES:]
        return cls(data)

    def __post_init__(self) -> None:
        _check_size(*self.size)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height), from the header."""
        if self.is_jpeg:
            try:
                height, width, *_ = simplejpeg.decode_jpeg_header(self.data)
            except (ValueError, KeyError) as error:
                raise MalformedError(f"the JPEG is damaged: {error}") from None
        elif self.data[:8] == _PNG and len(self.data) >= 24:
            width, height = struct.unpack_from(">II", self.data, 16)
        else:
            raise MalformedError("the data is neither JPEG nor PNG")
        return width, height


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise MalformedError(f"{width}x{height} is empty or over {MAX_PIXELS:,} pixels")
