"""A camera's messages as frames. It stands apart so that the guard loads no image library."""

from policy_node._observe.cdr import Reader
from policy_node._observe.frames import CompressedFrame, RawFrame
from policy_node._observe.inputs import Sensor
from policy_node.profile import Camera


class CameraSensor(Sensor[RawFrame | CompressedFrame]):
    bulky = True

    def __init__(self, settings: Camera) -> None:
        super().__init__(settings)
        self.message_type = f"sensor_msgs/msg/{settings.type}"
        self._compressed = settings.type == "CompressedImage"

    def _parse(self, data: bytes, now_s: float) -> tuple[float, RawFrame | CompressedFrame]:
        reader = Reader(data)
        stamp_s = reader.header()
        if self._compressed:
            return stamp_s, CompressedFrame.from_message(reader.text(), reader.octets())
        height, width = reader.numbers("II")
        encoding, (big_endian,), step = reader.text(), reader.numbers("?", 1), reader.count()
        return stamp_s, RawFrame(encoding, height, width, step, big_endian, reader.octets())
