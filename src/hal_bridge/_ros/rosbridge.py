"""One client of rosbridge protocol v2."""

import asyncio
import json
import time
from typing import Any

from pydantic_core import to_json

from hal_bridge._frames import DriverError, Model, read
from hal_bridge._ros import rosapi
from hal_bridge._ros.convert import from_fields, to_fields
from hal_bridge._ros.graph import CALL_TIMEOUT_S, load_type
from hal_bridge._ros.guard import GuardLink
from hal_bridge._ros.publications import Advertise, Publications
from hal_bridge._ros.subscriptions import OnTopic, Subscribe, Subscriptions
from hal_bridge._ros.writes import Writes
from hal_bridge._session import Fields, Session
from hal_bridge._supervisor import ESTOPPED, Supervisor

MAX_CALLS = 32
MAX_CALL_S = 60.0
_OPS = "advertise, unadvertise, publish, subscribe, unsubscribe, call_service, status"


class _Call(Model):
    service: str
    args: dict[str, Any] | list[Any] | None = None
    timeout: float | None = None


class RosbridgeSession(Session):
    def __init__(self, link: GuardLink, writes: Writes, supervisor: Supervisor) -> None:
        super().__init__()
        self._link, self._writes, self._supervisor = link, writes, supervisor
        self._subscriptions = Subscriptions(link, self.outbox)
        self._publications = Publications(link, writes, supervisor)
        self._calls = 0

    def take_estop(self, frame: Fields) -> bool:
        name = frame.get({"publish": "topic", "call_service": "service"}.get(frame["op"], ""))
        if frame["op"] not in ("publish", "call_service") or not isinstance(name, str):
            return False
        if not name.endswith("estop") or self._link.graph.resolve(name) != self._writes.estop:
            return False
        self._supervisor.estop()
        if frame["op"] == "call_service":
            self._start_call(frame, _Call(service=name))
        return True

    def handle(self, frame: Fields) -> None:
        try:
            self._dispatch(frame)
        except RuntimeError as error:
            # Fast DDS, for one, refuses a second type for a topic within a process.
            raise DriverError(f"ROS refuses it: {error}") from None

    def _dispatch(self, frame: Fields) -> None:
        match frame["op"]:
            case "publish":
                self._publications.publish(read(Advertise, frame), frame.get("msg"))
            case "advertise":
                self._publications.advertise(read(Advertise, frame))
            case "unadvertise":
                self._publications.unadvertise(read(OnTopic, frame))
            case "subscribe":
                self._subscriptions.add(read(Subscribe, frame))
            case "unsubscribe":
                request = read(OnTopic, frame)
                self._subscriptions.remove(request.topic, request.id)
            case "call_service":
                self._start_call(frame, read(_Call, frame))
            case "status":
                pass
            case op:
                raise DriverError(f"unknown op {op!r:.80}; valid choices: {_OPS}")

    def complain(self, frame: Fields, problem: str) -> None:
        self._reply(frame, op="status", level="error", msg=problem)

    def fail(self, frame: Fields, problem: str) -> None:
        if frame.get("op") == "call_service":
            self._respond(frame, problem, result=False)

    def close(self) -> None:
        self._publications.close()
        self._subscriptions.close()

    def _reply(self, frame: Fields, **fields: Any) -> None:
        if isinstance(request := frame.get("id"), str | int):
            fields["id"] = request
        try:
            self.outbox.put(to_json(fields, inf_nan_mode="null", fallback=list))
        except ValueError:
            # Only this writes the half of a surrogate pair that a refused frame may hold.
            self.outbox.put(json.dumps(fields).encode())

    def _respond(self, frame: Fields, values: object, *, result: bool) -> None:
        service = frame["service"] if isinstance(frame.get("service"), str) else ""
        self._reply(frame, op="service_response", service=service, values=values, result=result)

    def _start_call(self, frame: Fields, call: _Call) -> None:
        if self._calls >= MAX_CALLS:
            raise DriverError(f"a client may have {MAX_CALLS} calls under way")
        service = self._link.graph.resolve(call.service)
        # Begun here, so that an e-stop which follows it cannot be taken for an earlier one.
        is_release = service == self._link.graph.resolve("guard/release")
        release = self._supervisor.latch.release() if is_release else None
        self._calls += 1
        self.spawn(self._answer(frame, service, call, release))

    async def _answer(
        self, frame: Fields, service: str, call: _Call, release: asyncio.Task[None] | None
    ) -> None:
        try:
            if release or service == self._writes.estop:
                values = await (self._released(release) if release else self._estopped())
            else:
                values = await self._call(service, call)
            self._respond(frame, values, result=True)
        except DriverError as error:
            self.fail(frame, str(error))
        finally:
            self._calls -= 1

    async def _released(self, release: asyncio.Task[None]) -> dict[str, Any]:
        try:
            await asyncio.shield(release)
        except DriverError as error:
            return {"success": False, "message": str(error)}
        latched = self._supervisor.latch.engaged
        return {"success": not latched, "message": ESTOPPED if latched else "released"}

    async def _estopped(self) -> dict[str, Any]:
        latch, deadline_s = self._supervisor.latch, time.monotonic() + CALL_TIMEOUT_S
        while latch.unconfirmed and self._link.state:
            if time.monotonic() > deadline_s:
                return {"success": False, "message": "the guard has not confirmed the e-stop"}
            await asyncio.sleep(0.005)
        return {"success": True, "message": ESTOPPED}

    async def _call(self, service: str, call: _Call) -> dict[str, Any]:
        graph, args = self._link.graph, call.args or {}
        if (parts := service.split("/"))[-2] == "rosapi":
            if isinstance(args, list):
                args = dict.fromkeys(("topic", "service", "type", "node"), args[0])
            return await asyncio.to_thread(rosapi.answer, graph.node, parts[-1], args)
        self._writes.check_service(service)
        if not (name := rosapi.services(graph.node).get(service)):
            raise DriverError(f"there is no service {service}")
        kind = load_type(name, "srv")
        if isinstance(args, list):
            names = list(kind.Request.get_fields_and_field_types())
            if len(args) > len(names):
                raise DriverError(f"args has {len(args)} values for: {', '.join(names) or 'none'}")
            args = dict(zip(names, args, strict=False))
        request = from_fields(kind.Request, args, "args")
        if service == graph.resolve("policy/stop"):
            self._supervisor.interrupt("stopped by policy/stop")
        timeout_s = call.timeout if call.timeout and call.timeout > 0 else CALL_TIMEOUT_S
        return to_fields(await graph.call(kind, service, request, min(timeout_s, MAX_CALL_S)))
