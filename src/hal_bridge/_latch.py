"""The e-stop latch. Where there is a guard, this follows the guard's."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Protocol

# A flood of e-stops need not reach a guard that has latched.
_REPEAT_S = 0.02


class Guard(Protocol):
    def estop(self) -> None:
        """Send an e-stop, without waiting."""

    async def release(self) -> None:
        """Raises `DriverError` if a guard is there and stays latched."""


class Latch:
    def __init__(self, guard: Guard | None, on_change: Callable[[bool], None]) -> None:
        self.engaged = False
        self.releasing: asyncio.Task[None] | None = None
        self._guard = guard
        self._on_change = on_change
        self.unconfirmed = False
        """The guard has yet to show that it got our e-stop."""
        self._guard_engaged = False
        self._sent_s = -math.inf

    def engage(self) -> None:
        self.unconfirmed = not self._guard_engaged or self.releasing is not None
        # Also to a guard that seems latched, since the news of its release may be on the way.
        if self._guard and (self.unconfirmed or time.monotonic() - self._sent_s > _REPEAT_S):
            self._sent_s = time.monotonic()
            self._guard.estop()
        self._set(True)

    def release(self) -> asyncio.Task[None]:
        self.unconfirmed = False
        if not self.releasing:
            self.releasing = asyncio.create_task(self._release())
        return self.releasing

    async def _release(self) -> None:
        try:
            if self._guard:
                await self._guard.release()
            self._guard_engaged = False
        finally:
            self.releasing = None
            # An e-stop that came after the release may have overtaken it on the way to the guard.
            if self.unconfirmed:
                self.engage()
        self._set(self.unconfirmed)

    def hear(self, guard_engaged: bool) -> None:
        """Take in the guard's state. A guard that has missed our e-stop is sent it again."""
        self._guard_engaged = guard_engaged
        if self.releasing:
            return
        if self.unconfirmed and not guard_engaged:
            self.engage()
        else:
            self.unconfirmed = False
            self._set(guard_engaged)

    def _set(self, engaged: bool) -> None:
        if engaged != self.engaged:
            self.engaged = engaged
            self._on_change(engaged)
