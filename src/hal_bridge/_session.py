"""What the two protocols share: one client's frames, checked and limited."""

import asyncio
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from hal_bridge._frames import DriverError
from hal_bridge._outbox import Outbox

MAX_DEPTH = 32
MAX_RATE_HZ = 200
MAX_BURST = 400
MAX_VALUES = 8192
# A large frame counts as one more for each of these.
_BYTES_A_FRAME = 4096

Fields = dict[str, Any]


def _parse(data: str | bytes) -> Fields:
    try:
        frame = json.loads(data)
    except RecursionError:
        raise DriverError(f"nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise DriverError(f"malformed JSON: {error}") from None
    if not isinstance(frame, dict) or not isinstance(frame.get("op"), str):
        raise DriverError('a frame must be a JSON object with a string in "op"')
    return frame


def _check(value: Any, depth: int = 0) -> int:
    """Refuse what Python's parser lets through, and count the values."""
    count = 1
    if isinstance(value, float):
        if not math.isfinite(value):
            raise DriverError("a number is not finite: NaN and infinity are refused")
    elif isinstance(value, str):
        if not value.isascii() and value.encode(errors="replace").decode() != value:
            raise DriverError("a string is not valid Unicode")
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise DriverError(f"nested more than {MAX_DEPTH} levels deep")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            if (count := count + _check(item, depth + 1)) > MAX_VALUES:
                raise DriverError(f"more than {MAX_VALUES} keys and values in one frame")
    return count


class Session(ABC):
    def __init__(self) -> None:
        self.outbox = Outbox()
        self._tasks: set[asyncio.Task[None]] = set()
        self._allowance, self._allowance_s = float(MAX_BURST), time.monotonic()
        self._warned_s = -math.inf

    @abstractmethod
    def take_estop(self, frame: Fields) -> bool:
        """Act on the frame if it is an e-stop. It has passed no check and no limit."""

    @abstractmethod
    def handle(self, frame: Fields) -> None:
        """Raises `DriverError`. What may take long is spawned, as an e-stop may be next."""

    @abstractmethod
    def complain(self, frame: Fields, problem: str) -> None:
        """Send an error frame."""

    @abstractmethod
    def fail(self, frame: Fields, problem: str) -> None:
        """Send the result that the client waits for, if the frame asks for one."""

    @abstractmethod
    def close(self) -> None: ...

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def serve(self, connection: ServerConnection, turns: asyncio.Semaphore) -> None:
        """`turns` is shared by all clients, and limits the sends in one pass of the loop."""
        self.spawn(self._write(connection, turns))
        try:
            with suppress(ConnectionClosed):
                async for data in connection:
                    self._receive(data)
                    # Buffered frames are read without a pause, so a flood would starve the others.
                    await asyncio.sleep(0)
        finally:
            self.close()
            for task in self._tasks:
                task.cancel()

    async def _write(self, connection: ServerConnection, turns: asyncio.Semaphore) -> None:
        with suppress(ConnectionClosed):
            while True:
                data, is_text = await self.outbox.take()
                # Otherwise a command would wait until every client had its telemetry.
                async with turns:
                    await asyncio.sleep(0)
                await connection.send(data, text=is_text)

    def _receive(self, data: str | bytes) -> None:
        frame: Fields = {}
        allowed = self._spend(1 + len(data) // _BYTES_A_FRAME)
        try:
            frame = _parse(data)
            if self.take_estop(frame):
                return
            if not allowed:
                raise DriverError(f"over the rate limit of {MAX_RATE_HZ} a second: frames dropped")
            _check(frame)
            self.handle(frame)
        except DriverError as error:
            if allowed or self._allowance_s - self._warned_s > 1:
                self._warned_s = self._warned_s if allowed else self._allowance_s
                self.complain(frame, str(error))
            self.fail(frame, str(error))

    def _spend(self, cost: int) -> bool:
        last_s, self._allowance_s = self._allowance_s, time.monotonic()
        earned = (self._allowance_s - last_s) * MAX_RATE_HZ
        self._allowance = min(self._allowance + earned, MAX_BURST)
        allowed = self._allowance >= cost
        self._allowance -= cost * allowed
        return allowed
