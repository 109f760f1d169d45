"""Messages are serialised by the real rclpy and read by our own parser."""

import struct

import cv2
import numpy as np
import pytest
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image

from policy_node._observe.camera import CameraSensor
from policy_node._observe.cdr import MalformedError
from policy_node._observe.images import prepare
from policy_node.manifest import View
from policy_node.profile import Camera


def raw(encoding, data, width=1, height=1, step=None, **fields):
    step = step or len(data) // height
    return Image(
        encoding=encoding, width=width, height=height, step=step, data=bytes(data), **fields
    )


def compressed(extension, bgr, **fields):
    return CompressedImage(data=cv2.imencode(extension, bgr)[1].tobytes(), **fields)


def receive(message):
    sensor = CameraSensor(Camera(topic="camera", type=type(message).__name__))
    return sensor.push(serialize_message(message), 0.0), sensor


def seen(message, width=1, height=1, **view):
    return prepare(receive(message)[0], View(key="k", width=width, height=height, **view))


RED = np.full((8, 8, 3), (0, 0, 255), np.uint8)


@pytest.mark.parametrize(
    "message",
    [
        raw("bgr8", [0, 0, 255]),
        raw("rgb8", [255, 0, 0]),
        raw("bgra8", [0, 0, 255, 9]),
        raw("rgba8", [255, 0, 0, 9]),
        raw("yuv422", [90, 81, 240, 81], width=2),
        raw("yuv422_yuy2", [81, 90, 81, 240], width=2),
        compressed(".png", RED, format="bgr8; png compressed bgr8"),
        compressed(".png", cv2.cvtColor(RED, cv2.COLOR_BGR2BGRA)),
        compressed(".jpg", RED, format="rgb8; jpeg compressed bgr8"),
    ],
    ids=lambda message: getattr(message, "encoding", "compressed"),
)
def test_every_encoding_gives_the_same_picture(message):
    assert seen(message).ravel().tolist() == pytest.approx([255, 0, 0], abs=1)
    assert seen(message, channels="bgr").ravel().tolist() == pytest.approx([0, 0, 255], abs=1)
    assert seen(message, channels="mono").ravel().tolist() == pytest.approx([76], abs=1)


def test_grey_fills_three_channels():
    assert seen(raw("mono8", [7])).tolist() == [[[7, 7, 7]]]


@pytest.mark.parametrize(
    "message",
    [
        raw("16UC1", struct.pack("<2H", 1500, 0), width=2),
        raw("16UC1", struct.pack(">2H", 1500, 0), width=2, is_bigendian=1),
        raw("32FC1", struct.pack("<2f", 1.5, np.nan), width=2),
        raw("32FC1", struct.pack(">2f", 1.5, np.inf), width=2, is_bigendian=1),
        compressed(".png", np.array([[1500, 0]], np.uint16)),
    ],
)
def test_depth_is_in_metres(message):
    depth = seen(message, width=2, channels="depth")
    assert (depth.dtype, depth.tolist()) == (np.float32, [[[1.5], [0]]])
    with pytest.raises(MalformedError, match="is depth, and the policy wants rgb"):
        seen(message)


def test_row_padding_is_dropped():
    message = raw("rgb8", [1, 2, 3, 4, 5, 6, 99, 99, 7, 8, 9, 10, 11, 12, 99, 99], 2, 2)
    assert seen(message, 2, 2).ravel().tolist() == list(range(1, 13))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw("rgb8", bytes(15), 2, 2, step=8), "short buffer: 2x2 rgb8 needs 16 bytes, not 15"),
        (raw("rgb8", bytes(8), 2, 2), "step 4 is too short"),
        (raw("rgb8", b"", 0), "empty"),
        (raw("bayer_rggb8", [0]), "'bayer_rggb8' is not one of rgb8"),
        (raw("yuv422", [0, 0]), "even width"),
        (CompressedImage(data=b"GIF89a"), "neither JPEG nor PNG"),
        (CompressedImage(data=b"\xff\xd8\xff"), "JPEG is damaged"),
        (CompressedImage(data=b"\x89PNG\r\n\x1a\n" + b"\x7f" * 16), "over 64,000,000 pixels"),
    ],
)
def test_a_malformed_picture_is_refused_by_name(message, cause):
    frame, sensor = receive(message)
    assert frame is None
    assert sensor.fault(0.0).startswith("camera: ")
    assert cause in sensor.fault(0.0)


@pytest.mark.parametrize("extension", [".jpg", ".png"])
def test_a_truncated_picture_is_refused(extension):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    with pytest.raises(MalformedError, match="cannot decode"):
        seen(CompressedImage(data=compressed(extension, noise).data[:-900]))


def test_every_truncation_of_a_message_is_refused():
    data, sensor = serialize_message(raw("rgb8", bytes(12), 2, 2)), receive(Image())[1]
    assert [sensor.push(data[:end], 0.0) for end in range(len(data))] == [None] * len(data)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ({"resize": "stretch"}, [[15, 35], [15, 35]]),
        ({"resize": "crop"}, [[20, 30], [20, 30]]),
        ({"resize": "pad"}, [[15, 35], [0, 0]]),
        ({"region": (0.5, 0, 1, 1)}, [[30, 40], [30, 40]]),
    ],
)
def test_resize_rules(view, expected):
    message = raw("mono8", [10, 20, 30, 40] * 2, 4, 2)
    assert seen(message, 2, 2, channels="mono", **view)[..., 0].tolist() == expected


def test_a_reduced_jpeg_is_close_to_the_full_one_and_is_opt_in():
    noise = np.random.default_rng(0).integers(0, 255, (27, 48, 3), np.uint8)
    message = compressed(".jpg", cv2.resize(noise, (1920, 1080)))
    full, reduced = (seen(message, 224, 224, resize="pad", reduced_jpeg=r) for r in (False, True))
    assert 0 < np.abs(full.astype(int) - reduced).mean() < 2
