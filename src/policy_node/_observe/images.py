"""The one path from a camera's picture to a model's, for running and for training."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from policy_node._observe.frames import LAYOUTS, CompressedFrame, MalformedError, RawFrame
from policy_node.manifest import View

Picture = NDArray[Any] | RawFrame | CompressedFrame
"""An array is RGB, RGBA or grey as uint8, or depth in metres as floats."""
Window = tuple[slice, slice]
"""Rows and columns."""

_FILTERS = {"area": cv2.INTER_AREA, "bilinear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}
_YUV = {"uyvy": cv2.COLOR_YUV2RGB_UYVY, "yuyv": cv2.COLOR_YUV2RGB_YUYV}

# The caller is a worker beside other processes; OpenCV's own pool would only spin.
cv2.setNumThreads(0)


@dataclass(frozen=True)
class Pixels:
    array: NDArray[Any]
    order: str
    """`rgb`, `rgba`, `bgr`, `bgra`, `mono` or `depth`."""


def prepare(picture: Picture, view: View) -> NDArray[Any]:
    """(height, width, channels) as the manifest asks. Raises `MalformedError`."""
    return finish(decode(picture, view), view)


def finish(pixels: Pixels, view: View) -> NDArray[Any]:
    """The second half of `prepare`."""
    # Reordering channels commutes with resizing, so it is done on the small picture.
    array = _reorder(_resize(pixels.array, view), pixels.order, view.channels)
    return array.reshape(view.height, view.width, -1)


def decode(picture: Picture, view: View) -> Pixels:
    """The first half of `prepare`: not yet resized or reordered. Raises `MalformedError`."""
    pixels = _decode(picture, _least_size(picture, view))
    if (pixels.order == "depth") != (view.channels == "depth"):
        raise MalformedError(f"the picture is {pixels.order}, and the policy wants {view.channels}")
    return pixels


def native_rgb(picture: Picture, at_least: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Not resized, except that a JPEG may shrink to `at_least`. Raises `MalformedError`."""
    pixels = _decode(picture, at_least or (0, 0))
    if pixels.order == "depth":
        raise MalformedError("the picture is depth, and the policy wants rgb")
    return _reorder(pixels.array, pixels.order, "rgb")


def _reorder(array: NDArray[Any], order: str, wanted: str) -> NDArray[Any]:
    name = f"COLOR_{order}2{wanted}".replace("mono", "gray").upper()
    return array if order == wanted else cv2.cvtColor(array, getattr(cv2, name))


def _least_size(picture: Picture, view: View) -> tuple[int, int]:
    """The (width, height) to which a JPEG may shrink as it is decoded, or zeros."""
    if not (view.reduced_jpeg and isinstance(picture, CompressedFrame)):
        return 0, 0
    left, top, right, bottom = view.region
    width, height = round(view.width / (right - left)), round(view.height / (bottom - top))
    if view.resize != "pad":
        return width, height
    full_width, full_height = picture.size
    scale = min(width / full_width, height / full_height)
    return round(full_width * scale), round(full_height * scale)


def _decode(picture: Picture, at_least: tuple[int, int]) -> Pixels:
    if isinstance(picture, RawFrame):
        return _decode_raw(picture)
    if isinstance(picture, CompressedFrame):
        try:
            return _decode_compressed(picture, at_least)
        except (ValueError, cv2.error) as error:
            raise MalformedError(f"cannot decode the picture: {error}") from None
    channels = picture.shape[2] if picture.ndim == 3 else 1
    if picture.ndim in (2, 3) and picture.size:
        if picture.dtype.kind == "f" and channels == 1:
            return _depth(picture)
        if picture.dtype == np.uint8 and channels in (1, 3, 4):
            return Pixels(picture, {1: "mono", 3: "rgb", 4: "rgba"}[channels])
    raise MalformedError(f"{picture.dtype} of shape {picture.shape} is not a picture")


def _decode_raw(frame: RawFrame) -> Pixels:
    order, channels, item = LAYOUTS[frame.encoding]
    dtype = np.dtype(item).newbyteorder(">" if frame.big_endian else "<")
    strides = (frame.step, channels * dtype.itemsize, dtype.itemsize)
    shape = (frame.height, frame.width, channels)
    array: NDArray[Any] = np.ndarray(shape, dtype, frame.data, 0, strides)
    if order in _YUV:
        return Pixels(cv2.cvtColor(array, _YUV[order]), "rgb")
    return _depth(array) if order == "depth" else Pixels(array, order)


def _decode_compressed(frame: CompressedFrame, at_least: tuple[int, int]) -> Pixels:
    if frame.is_jpeg:
        width, height = at_least
        return Pixels(simplejpeg.decode_jpeg(frame.data, min_height=height, min_width=width), "rgb")
    array = cv2.imdecode(np.frombuffer(frame.data, np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise ValueError("the PNG is damaged")
    if array.ndim == 2:
        return _depth(array) if array.dtype == np.uint16 else Pixels(array, "mono")
    if array.dtype != np.uint8:
        raise ValueError("16-bit colour is not supported")
    return Pixels(array, "bgr" if array.shape[2] == 3 else "bgra")


def _depth(array: NDArray[Any]) -> Pixels:
    """Integers are millimetres. Cameras mark a missing reading as 0, NaN or infinity."""
    metres = array.astype(np.float32)
    if array.dtype.kind == "u":
        metres /= 1000
    return Pixels(np.nan_to_num(metres, copy=False, posinf=0, neginf=0), "depth")


def placement(width: int, height: int, view: View) -> tuple[Window, Window]:
    """The part of a picture that is used, and where it goes in the model's. The rest is black."""
    left, top, right, bottom = view.region
    x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
    width, height = max(1, round(right * width) - x), max(1, round(bottom * height) - y)
    size = (view.width, view.height)
    ratios = (width / view.width, height / view.height)
    if view.resize == "crop":
        kept_width, kept_height = (max(1, round(side * min(ratios))) for side in size)
        x, y = x + (width - kept_width) // 2, y + (height - kept_height) // 2
        width, height = kept_width, kept_height
    elif view.resize == "pad":
        size = (max(1, int(width / max(ratios))), max(1, int(height / max(ratios))))
    left, top = (view.width - size[0]) // 2, (view.height - size[1]) // 2
    used = slice(y, y + height), slice(x, x + width)
    return used, (slice(top, top + size[1]), slice(left, left + size[0]))


def _resize(array: NDArray[Any], view: View) -> NDArray[Any]:
    used, (rows, columns) = placement(array.shape[1], array.shape[0], view)
    size = (columns.stop - columns.start, rows.stop - rows.start)
    resized = _scale(array[used], size, view.filter)
    if size == (view.width, view.height):
        return resized
    padded = np.zeros((view.height, view.width, *resized.shape[2:]), resized.dtype)
    padded[rows, columns] = resized
    return padded


def _scale(array: NDArray[Any], size: tuple[int, int], filter_name: str) -> NDArray[Any]:
    if filter_name in _FILTERS:
        return cv2.resize(array, size, None, 0, 0, _FILTERS[filter_name])
    # Pillow would weigh the colours by alpha, which cameras fill with anything.
    if array.ndim == 3 and array.shape[2] == 4:
        array = cv2.cvtColor(array, cv2.COLOR_RGBA2RGB)
    image = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
    return np.array(image.resize(size, Image.Resampling.BILINEAR))
