"""The reconnect loop that every follower shares, and the notes that it leaves in the recording."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from replayscope.capture.recording import Received, note
from replayscope.core.errors import ReplayscopeError
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Client, LinkError, announce_long_wait
from replayscope.net.policy import Ending, Streak

State = Literal["connecting", "live", "idle", "reconnecting", "stalled", "finished", "stopped"]
_LONG_CONNECTION_SECONDS = 10.0


class Status(NamedTuple):
    state: State
    reason: str = ""
    retry_at: float | None = None
    """On the monotonic clock."""

    def __str__(self) -> str:
        if self.state == "reconnecting":
            wait = max(0.0, (self.retry_at or 0) - time.monotonic())
            return f"reconnecting{f' in {wait:.0f} s' if wait >= 0.5 else ''}: {self.reason}"
        return f"{self.state}: {self.reason}" if self.reason else self.state


class Watcher:
    """A subclass makes one connection in `connect`, and sets `done` when there is no more to do."""

    def __init__(self, client: Client, recorder: Recorder) -> None:
        self.client, self.recorder, self.history = client, recorder, recorder.history
        self.done = False
        self.farewell = "stopped"
        """What the recording is told if it is cancelled."""
        self.resumed_after = 0 if recorder.is_new else len(self.history)
        self.turn_id: str | None = None
        self.on_begun: Callable[[], None] = lambda: None
        self._status = Status("connecting")
        self._streak = Streak()
        self._heard_at = time.monotonic()
        self._opened_at: float | None = None
        self._progressed = False
        self._unnoted: tuple[dict[str, object], datetime] | None = None
        self._spell: str | None = None
        """The outage or idle spell whose start has been noted."""
        self._attempts = 0

    async def connect(self) -> Ending:
        raise NotImplementedError

    async def after_doubt(self) -> None:
        """Called when a connection has ended without saying why, and on being stopped."""

    def explain(self, error: LinkError) -> ReplayscopeError:
        return error

    @property
    def quiet_for(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def status(self) -> Status:
        if self._opened_at and self.quiet_for > self.client.settings.policy.silence / 2:
            return Status("stalled", f"not even a keepalive for {self.quiet_for:.0f} s")
        return self._status

    @property
    def is_noted(self) -> bool:
        """Whether this connection is in the recording yet."""
        return self._unnoted is None

    def opened(self, **details: object) -> None:
        """The note waits for the first frame, so that fruitless connections add nothing."""
        self._opened_at = self._heard_at = time.monotonic()
        self._unnoted = (details, datetime.now(UTC))
        if self._spell != "idle":
            self._status = Status("live")
        if not self._streak.begun:
            self._note_connection()
            self.begin()

    def begin(self) -> None:
        """The server has answered once, so from now on any outage is waited out."""
        self._streak = replace(self._streak, begun=True)
        self.on_begun()

    def end_spell(self) -> int:
        """Close the outage or idle spell, and return how many tries it took."""
        attempts, self._spell, self._attempts = self._attempts, None, 0
        self._status = Status("live")
        return attempts

    def _note_connection(self) -> None:
        if self._unnoted:
            details, opened_at = self._unnoted
            self._unnoted = None
            connected = note("connected", attempts=self.end_spell(), **details)
            self.recorder.append([connected], opened_at)

    def heard(self) -> None:
        self._heard_at = time.monotonic()
        lasted = self._heard_at - (self._opened_at or self._heard_at)
        if self._spell == "disconnected" and lasted > self.client.settings.policy.silence / 4:
            self._note_connection()  # The outage is over, even if the session has nothing to say.

    def record(self, frames: list[Received]) -> None:
        if self._opened_at:
            self._note_connection()
        self.recorder.append(frames)

    def made_progress(self) -> None:
        self._progressed = True

    async def run(self) -> None:
        reason = None
        try:
            while not self.done:
                await self._connect_and_wait()
            reason = "finished"
            self._status = Status("finished")
            self.on_begun()
        except asyncio.CancelledError:
            with suppress(ReplayscopeError, TimeoutError):
                await asyncio.wait_for(self.after_doubt(), 2)
            raise
        except ReplayscopeError as error:
            reason = str(error)
            self._status = Status("stopped", reason)
            raise
        finally:
            if self._status.state not in ("finished", "stopped"):
                self._status = Status("stopped")
            if self._streak.begun:
                with suppress(ReplayscopeError):
                    why, attempts = reason or self.farewell, self._attempts or None
                    self.record([note("stopped", reason=why, attempts=attempts)])
            self._opened_at = None

    async def _connect_and_wait(self) -> None:
        self._progressed, failure = False, None
        try:
            ending, reason = await self.connect(), "the server closed the connection"
        except LinkError as error:
            ending, reason, failure = error.ending, str(error), error
        lasted = self._heard_at - self._opened_at if self._opened_at else 0.0
        self._opened_at = None
        if self.done:
            return
        ending = ending._replace(progressed=self._progressed or lasted > _LONG_CONNECTION_SECONDS)
        streak = replace(self._streak, server_retry=self.client.server_retry)
        resume = self.client.settings.policy.after(ending, streak, random.random())
        retry_at = time.monotonic() + (resume.delay if resume else 0)
        self._attempts += 1
        if ending.cause == "idle":
            self._begin_spell("idle")
            self._status = Status("idle")
        elif ending.cause != "rotate":
            if streak.begun:
                self._begin_spell("disconnected", reason=reason, status=ending.status)
            self._status = Status("reconnecting", reason, retry_at)

            with suppress(LinkError):
                await self.after_doubt()
        if self.done:
            return
        if resume is None:
            raise self.explain(failure) if failure else ReplayscopeError(reason)
        if failure and not streak.begun:  # From then on, `status` says it.
            announce_long_wait(failure, resume.delay)
        self._streak = resume.streak
        await asyncio.sleep(max(0.0, retry_at - time.monotonic()))

    def _begin_spell(self, kind: str, **details: object) -> None:
        """One note ends the spell before, if there was one, and begins this one."""
        if self._spell != kind:
            attempts = self.end_spell() if self._spell else None
            self._spell = kind
            self.recorder.append([note(kind, attempts=attempts, **details)])
