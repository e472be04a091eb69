"""One session of many, from when it is found until it is idle and recorded to its end."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from replayscope.core.query.history import History
from replayscope.core.wording import clip
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Client, LinkError, notices
from replayscope.net.nvoken import routes
from replayscope.net.nvoken.drain import Drainer
from replayscope.net.nvoken.follow import Follower, Start, UnfinishedTurns
from replayscope.net.policy import Ending
from replayscope.net.watcher import Status

Mode = Literal["starting", "following", "draining"]
_LOOK_EVERY = 0.25
_DRAIN_EVERY = 2.0
LINGER = 10.0
"""Seconds that a stream stays after a turn, so that a quick next turn has all its previews."""


class Cap:
    """The cap. Some of it is kept for reads, so that sessions past it can be drained."""

    def __init__(self, most: int) -> None:
        reads = max(1, min(8, most // 4))
        self.reads, self.free_streams = asyncio.Semaphore(reads), most - reads
        self.wanting = 0
        """How many sessions would take a stream."""


class _QuietFollower(Follower):
    """Where the server closes an idle stream, it waits for news and does not poll."""

    has_work: Callable[[], bool]

    async def connect(self) -> Ending:
        while self.status.state == "idle" and not self.has_work():
            await asyncio.sleep(_LOOK_EVERY)
        return await super().connect()


class Member:
    recorder: Recorder
    """Once it `is_open`."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.mode: Mode = "starting"
        self.is_open = False
        self._awaited: set[str] = set()
        self._follower: Follower | None = None
        self._unfinished = UnfinishedTurns()

    @property
    def history(self) -> History | None:
        return self.recorder.history if self.is_open else None

    @property
    def status(self) -> Status | None:
        return self._follower.status if self._follower else None

    def expect(self, turn_id: str | None) -> None:
        if turn_id:
            self._awaited.add(turn_id)

    def _has_ended(self, turn_id: str) -> bool:
        log = self.history.at().turn_log(turn_id) if self.history is not None else None
        return bool(log and log.final)

    def has_work(self) -> bool:
        self._awaited = {each for each in self._awaited if not self._has_ended(each)}
        return bool(self._awaited or (self.is_open and self._unfinished.of(self.recorder.history)))

    async def keep(self, streams: Client, reads: Client, cap: Cap, linger: float) -> None:
        """It ends with a drain that began after the last turn had ended, so nothing is missed."""
        recorder, drainer = self.recorder, None
        recorder.is_lazy = True
        while True:
            if self.has_work() and cap.free_streams:
                self.mode = "following"
                await self._follow(streams, reads, recorder, cap, linger)
                drainer = None
            elif self.has_work() and self.mode != "draining":
                self.mode = "draining"
                said = "%s is past the cap on connections, so it is drained, with no previews"
                notices.warning(said, clip(self.session_id))
            was_idle = not self.has_work()
            drainer = drainer or Drainer(reads, recorder, self.session_id, Start())
            async with cap.reads:
                await drainer.cut()
            recorder.check_is_there()
            self.expect(routes.active_turn(recorder.history.at().session))
            if was_idle and not self.has_work():
                return
            if not was_idle and self.has_work():
                await self._wait_for_stream(cap)

    async def _wait_for_stream(self, cap: Cap) -> None:
        until, cap.wanting = time.monotonic() + _DRAIN_EVERY, cap.wanting + 1
        try:
            while not cap.free_streams and time.monotonic() < until:
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            cap.wanting -= 1

    async def _follow(
        self, streams: Client, reads: Client, recorder: Recorder, cap: Cap, linger: float
    ) -> None:
        follower = self._follower = _QuietFollower(
            streams, recorder, self.session_id, None, Start(), previews=True, until_idle=False
        )
        follower.has_work = self.has_work
        follower.begin()  # The server is known to be there, so any outage is waited out.
        cap.free_streams -= 1
        running = asyncio.ensure_future(follower.run())
        idle_since: float | None = None
        try:
            while not running.done():
                await asyncio.wait([running], timeout=_LOOK_EVERY)
                recorder.catch_up()
                recorder.check_is_there()
                if self.has_work():
                    idle_since = None
                elif idle_since is None:
                    await self._ask_for_work(reads, cap)
                    idle_since = time.monotonic()
                elif cap.wanting or time.monotonic() >= idle_since + linger:
                    follower.farewell = "the session is idle"
                    return
            running.result()
        finally:
            cap.free_streams, self._follower = cap.free_streams + 1, None
            running.cancel()
            await asyncio.wait([running])

    async def _ask_for_work(self, reads: Client, cap: Cap) -> None:
        with suppress(LinkError):
            async with cap.reads:
                session = await reads.ask(routes.session_path(reads.generation, self.session_id))
            self.expect(routes.active_turn(session))
