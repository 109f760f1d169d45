"""What was commanded: by the guard's own record, or else on the profile's command topics."""

import math
from collections.abc import Mapping

from policy_node._observe.cdr import MalformedError, Reader
from policy_node.errors import PolicyNodeError
from policy_node.profile import BASE_VELOCITY, Command, Profile
from policy_train._record.episodes import COMMAND, resolve

_READABLE = ("JointState", "Float64MultiArray", "Twist", "TwistStamped")


class Commands:
    def __init__(
        self, profile: Profile, names: tuple[str, ...], types: Mapping[str, str], namespace: str
    ) -> None:
        """`names` are what the actions need, and `types` the recording's topics."""
        self._profile = profile
        routes = [
            route
            for route in profile.commands
            if set(names) & set(BASE_VELOCITY if route.drives_base else self._joints(route))
        ]
        if resolve(COMMAND, namespace) in types:
            routes = [Command(topic=COMMAND, type="JointState")]
        self.routes = {resolve(route.topic, namespace): route for route in routes}
        for topic, route in self.routes.items():
            if route.type not in _READABLE or not types.get(topic, "").endswith(f"/{route.type}"):
                raise PolicyNodeError(
                    f"it has no {resolve(COMMAND, namespace)}, and no {topic} as the profile's "
                    f"type and one of {', '.join(_READABLE)}. With `--actions state` the actions "
                    "are where the robot really went"
                )
        self.clear()

    def _joints(self, route: Command) -> tuple[str, ...]:
        return route.joints or self._profile.joint_names

    def clear(self) -> None:
        self._values: dict[str, float] = {}
        self._twist_s = -math.inf

    def push(self, topic: str, data: bytes, now_s: float) -> None:
        """Raises `MalformedError`."""
        route, reader = self.routes[topic], Reader(data)
        if route.type in ("JointState", "TwistStamped"):
            reader.header()
        if route.drives_base:
            names, values = list(BASE_VELOCITY), reader.doubles(6)[[0, 1, 5]]
        elif route.type == "JointState":
            names = [reader.text() for _ in range(reader.count())]
            values = reader.doubles(reader.count())
        else:
            for _ in range(reader.count()):  # the layout's dimensions, and then its offset
                reader.text()
                reader.numbers("II")
            reader.count()
            names, values = list(self._joints(route)), reader.doubles(reader.count())
        if len(names) != len(values) or not math.isfinite(values.sum()):
            raise MalformedError(f"it does not have {len(names)} finite positions")
        self._values.update(zip(names, values.tolist(), strict=True))
        if BASE_VELOCITY[0] in names:
            self._twist_s = now_s

    def at(self, now_s: float) -> dict[str, float]:
        """Empty until something has been commanded. A twist expires, as it does at the guard."""
        if self._values and now_s - self._twist_s > self._profile.teleop_timeout_s:
            return self._values | dict.fromkeys(BASE_VELOCITY, 0.0)
        return self._values
