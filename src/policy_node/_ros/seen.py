"""`policy/seen/CAMERA`: the pictures as the model gets them, while somebody is looking."""

import re
from array import array

from rclpy.node import Node
from sensor_msgs.msg import Image

from policy_node.manifest import Manifest
from policy_node.policy import Observation

_ENCODINGS = {"rgb": "rgb8", "bgr": "bgr8", "mono": "mono8", "depth": "32FC1"}


class SeenPictures:
    def __init__(self, node: Node, manifest: Manifest) -> None:
        views = {re.sub(r"^(?=\d)|[^A-Za-z0-9]+", "_", v.source): v for v in manifest.cameras}
        self._publishers = [
            (view, node.create_publisher(Image, f"policy/seen/{name}", 1))
            for name, view in views.items()
            if not view.untouched
        ]

    def publish(self, observation: Observation) -> None:
        for view, publisher in self._publishers:
            if publisher.get_subscription_count():
                pixels = observation.images[view.key][-1]
                image = Image(height=view.height, width=view.width, step=pixels[0].nbytes)
                image.encoding, image.data = _ENCODINGS[view.channels], array("B", pixels.tobytes())
                publisher.publish(image)
