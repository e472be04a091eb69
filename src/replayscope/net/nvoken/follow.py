"""Follows a session, or one turn, across any number of connections."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from replayscope.capture.files import StrPath
from replayscope.capture.recording import Received
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import load_object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import FINAL_STATUSES
from replayscope.core.query.history import History
from replayscope.core.wording import clip
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Client, LinkError
from replayscope.net.nvoken import routes, scope
from replayscope.net.paging import as_transcript_page
from replayscope.net.policy import Ending
from replayscope.net.settings import Settings
from replayscope.net.watcher import Watcher

_CLOSINGS = ("stream.end", "connection.closing")
_TICK = 0.02


@dataclass(frozen=True)
class Start:
    """Where to read from. By default, where the recording ends."""

    cursor: str | None = None
    from_start: bool = False

    def __post_init__(self) -> None:
        if self.cursor and self.from_start:
            raise ReplayscopeError("give a cursor or read from the start, not both")

    def position(self, history: History, scope: str | None) -> str | None:
        return None if self.from_start else self.cursor or history.connections.cursor(scope)


def cursor_refusal(error: LinkError, cursor: str | None) -> ReplayscopeError:
    if cursor is None or error.status not in (400, 409, 422):
        return error
    return ReplayscopeError(
        f"{error}, when asked to resume from cursor {clip(cursor)}. A cursor fits only the server "
        "and session that gave it; --from-start reads everything again into the same recording"
    )


class UnfinishedTurns:
    """Remembers how far every turn has ended, so that asking often stays cheap."""

    def __init__(self) -> None:
        self._oldest = 0

    def of(self, history: History) -> list[str]:
        turns = history.at().turns_as_they_came
        while self._oldest < len(turns) and turns[self._oldest].final:
            self._oldest += 1
        return [log.id for log in turns[self._oldest :] if not log.final]


class Follower(Watcher):
    def __init__(
        self,
        client: Client,
        recorder: Recorder,
        session_id: str | None,
        turn_id: str | None,
        start: Start,
        *,
        previews: bool,
        until_idle: bool,
    ) -> None:
        super().__init__(client, recorder)
        self._previews, self._until_idle = previews, until_idle
        self._closing: str | None = None
        self._frame_at = time.monotonic()
        self._last_reads: dict[str, object] = {}
        self._turns = UnfinishedTurns()
        self.turn_had_ended = False
        self.aim(session_id, turn_id, start)

    def aim(self, session_id: str | None, turn_id: str | None, start: Start) -> None:
        self._session_id, self.turn_id = session_id, turn_id
        self._cursor = start.position(self.history, turn_id)
        self._routes = routes.stream_routes(self.client, session_id, turn_id)
        self.done = self._turn_is_settled() and not start.from_start

    def explain(self, error: LinkError) -> ReplayscopeError:
        return cursor_refusal(error, self._cursor)

    async def connect(self) -> Ending:
        self._closing = None
        what = (
            f"turn {clip(self.turn_id)}"
            if self.turn_id
            else f"session {clip(self._session_id or '')}"
        )
        requests = [partial(self._stream, route) for route in self._routes]
        streaming = asyncio.ensure_future(self.client.first_found(requests, what))
        try:
            await self._ask_while_quiet(streaming)
        finally:
            streaming.cancel()
            await asyncio.wait([streaming])
        if not streaming.cancelled():
            streaming.result()
        if self._closing is None or (self.turn_id and self._closing in ("terminal", "settled")):
            return Ending("dropped")
        if self._closing not in ("terminal", "idle"):
            return Ending("rotate")
        if self._until_idle and not self.turn_id:
            await self._settle_known_turns()
        return Ending("idle")

    async def _stream(self, route: routes.Route) -> None:
        def opened() -> None:
            self._routes, self.client.generation = [route], route.generation
            self._frame_at = time.monotonic()
            self.opened(
                generation=route.generation,
                turn_id=self.turn_id,
                cursor=self._cursor,
                previews=self._previews,
            )

        params = {"cursor": self._cursor, "deltas": None if self._previews else "false"}
        await self.client.stream(route.path, route.params | params, opened, self._take)

    def _take(self, frames: list[Received]) -> bool:
        self.heard()
        if not frames:
            return False
        self._frame_at = time.monotonic()
        last = frames[-1]
        if last.event in _CLOSINGS:
            self._closing = string_field(load_object(last.data) or {}, "reason") or "rotate"
            if len(frames) == 1 and not self.is_noted:
                return True  # An empty poll is not a frame.
        cursors = len(self.history.connections.cursors)
        self.record(frames)
        if (
            len(self.history.connections.cursors) > cursors
            and self.history.connections.cursors[-1] != self._cursor
        ):
            self._cursor = self.history.connections.cursors[-1]
            self.made_progress()
        elif any(frame.event.endswith(".delta") for frame in frames):
            self.made_progress()
        self.done = self._turn_is_settled()
        return self.done or self._closing is not None

    def _turn_is_settled(self) -> bool:
        """An admission or an update may name a final status before the last messages have come."""
        log = self.history.at().turn_log(self.turn_id) if self.turn_id else None
        return (
            log is not None
            and log.final is not None
            and any(
                change.is_final and (change.revision or change.through_sequence is not None)
                for change in log.changes
            )
        )

    async def after_doubt(self) -> None:
        if self.turn_id:
            await self._reconcile(self.turn_id)
            self.done = self._turn_is_settled()

    async def _reconcile(self, turn_id: str) -> None:
        frame, news = await routes.read_turn(self.client, turn_id)
        if self._last_reads.get(turn_id) != news:
            self._last_reads[turn_id] = news
            self.record([frame])

    def _unfinished(self) -> list[str]:
        return self._turns.of(self.history)

    async def _settle_known_turns(self) -> None:
        """The server has said that nothing is active, so ask about any turn that seems to be."""
        for turn_id in self._unfinished():
            await self._reconcile(turn_id)
        self.done = not self._unfinished()

    async def _ask_while_quiet(self, streaming: asyncio.Future[None]) -> None:
        """Silence proves nothing, so when the end may have come, ask the server."""
        asks = self.turn_had_ended if self.turn_id else self._until_idle
        patience, since = 0.0, 0.0
        while not self.done:
            await asyncio.wait([streaming], timeout=max(_TICK, patience / 10) if asks else None)
            if streaming.done():
                return
            if since != self._frame_at:
                since, patience = self._frame_at, 1.0 if self._unfinished() else _TICK
            waited = time.monotonic() - since
            if (
                self.status.state in ("live", "idle")
                and len(self._routes) == 1
                and waited >= patience
            ):
                patience = waited + min(waited, self.client.settings.policy.longest_poll)
                with suppress(LinkError):
                    if self.turn_id:
                        await self.after_doubt()
                    elif await self._server_is_idle():
                        await self._settle_known_turns()

    async def _server_is_idle(self) -> bool:
        """Whether reads say that nothing is active and nothing is unread."""
        path = routes.session_path(self.client.generation, self._session_id or "")
        if self.client.generation == 3:
            head = as_transcript_page(
                await self.client.ask(f"{path}/transcript", {"limit": 1}), path
            )
            holds_all = (
                routes.newest_sequence(head) <= self.history.at().highest_sequence
                and not self.history.at().is_mid_cut
                and not self._unfinished()
            )
            caught_up = holds_all or head.get("cursor") == self._cursor
            return caught_up and not routes.active_turn(head.get("conversation"))
        if routes.active_turn(await self.client.ask(path)):
            return False
        rest = await self.client.ask(f"{path}/transcript", {"cursor": self._cursor, "limit": 1})
        as_transcript_page(rest, path)
        return not (rest.get("messages") or rest.get("invocation_changes") or rest.get("has_more"))


@asynccontextmanager
async def following(
    settings: Settings,
    identifier: str,
    out: StrPath | None,
    start: Start,
    *,
    turn: bool = False,
    previews: bool = True,
    until_idle: bool = False,
) -> AsyncIterator[Follower]:
    async with Client(settings) as client:
        found = await routes.find_turn(client, identifier) if turn else None
        session_id = identifier if found is None else routes.session_of(found)
        turn_id = identifier if turn else None
        await scope.check_session(client, session_id)
        path = settings.recording_path(out, session_id or identifier)
        with client.recording(path, session_id=session_id, turn_id=turn_id) as recorder:
            follower = Follower(
                client,
                recorder,
                session_id,
                turn_id,
                start,
                previews=previews,
                until_idle=until_idle,
            )
            follower.turn_had_ended = (
                bool(found) and string_field(found or {}, "status") in FINAL_STATUSES
            )
            yield follower
