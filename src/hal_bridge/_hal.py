"""The HAL protocol: a session for each client, and the loop that sends them all telemetry."""

import asyncio
from functools import partial

from hal_bridge import _frames
from hal_bridge._frames import DriverError, Pose, RequestId, read, write
from hal_bridge._session import Fields, Session
from hal_bridge._supervisor import Supervisor

_TELEMETRY_BACKLOG = 4


class Hal:
    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self._sessions: set[Session] = set()
        self._stepping: asyncio.Task[None] | None = None

    def join(self) -> Session:
        session = _HalSession(self)
        self._sessions.add(session)
        if not self._stepping:
            self.supervisor.set_watched(True)
            self._stepping = asyncio.create_task(self._step())
        return session

    def leave(self, session: Session) -> None:
        self._sessions.discard(session)
        self.supervisor.leave(session)
        if self._stepping and not self._sessions:
            self._stepping.cancel()
            self._stepping = None
            self.supervisor.set_watched(False)

    async def _step(self) -> None:
        clock = asyncio.get_running_loop().time
        due_s = clock()
        while True:
            for frame in self.supervisor.step():
                data = write(frame)
                for session in self._sessions:
                    session.outbox.open_lane(frame.id, _TELEMETRY_BACKLOG)
                    session.outbox.put(data, frame.id)
            due_s = max(due_s + 1 / self.supervisor.capabilities.rate_hz, clock())
            await asyncio.sleep(due_s - clock())


def _request_id(frame: Fields) -> RequestId:
    try:
        return read(_frames.Request, frame).req_id
    except DriverError:
        return None


class _HalSession(Session):
    def __init__(self, hal: Hal) -> None:
        super().__init__()
        self._hal, self._supervisor = hal, hal.supervisor
        robots = list(hal.supervisor.driver.robots())
        self._send(_frames.Hello(capabilities=hal.supervisor.capabilities, robots=robots))

    def _send(self, frame: _frames.Model) -> None:
        self.outbox.put(write(frame))

    def take_estop(self, frame: Fields) -> bool:
        if frame["op"] == "estop":
            self._supervisor.estop()
            return True
        return False

    def handle(self, frame: Fields) -> None:
        supervisor = self._supervisor
        match frame["op"]:
            case "cmd":
                cmd = read(_frames.Cmd, frame)
                supervisor.command(self, supervisor.robot(cmd.id), cmd.v, cmd.w)
            case "seed":
                seed = read(_frames.Seed, frame)
                pose = Pose(x=seed.x, y=seed.y, theta=seed.theta)
                supervisor.seed(seed.id or supervisor.robot(None), pose)
            case "skill":
                ask = read(_frames.Skill, frame)
                robot, report = supervisor.robot(ask.id), partial(self._report, ask.req_id)
                supervisor.start_skill(self, robot, ask.skill, ask.args or {}, report)
            case "release":
                supervisor.latch.release().add_done_callback(self._on_released)
            case op:
                ops = "cmd, seed, skill, estop, release"
                raise DriverError(f"unknown op {op!r:.80}; valid choices: {ops}")

    def _on_released(self, release: asyncio.Task[None]) -> None:
        if not release.cancelled() and (error := release.exception()):
            self.complain({}, str(error))

    def _report(self, request: RequestId, failure: str | None) -> None:
        result = partial(_frames.SkillResult, req_id=request)
        self._send(
            result(status="done") if failure is None else result(status="failed", error=failure)
        )

    def complain(self, frame: Fields, problem: str) -> None:
        self._send(_frames.Error(error=problem, req_id=_request_id(frame)))

    def fail(self, frame: Fields, problem: str) -> None:
        if frame.get("op") == "skill":
            self._report(_request_id(frame), problem)

    def close(self) -> None:
        self._hal.leave(self)
