"""Following, draining, listing and invoking. Each is a coroutine with a blocking twin."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

from replayscope.api.history import History, Snapshot
from replayscope.api.times import instant
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import dumps
from replayscope.ingest.recorder import YIELDING
from replayscope.net.background import Job, Running, blocking
from replayscope.net.drafts import DraftRoutes, following_drafts
from replayscope.net.nvoken.admission import Request
from replayscope.net.nvoken.drain import Drained, drain_many, draining
from replayscope.net.nvoken.follow import Start, following
from replayscope.net.nvoken.invoke import invoking
from replayscope.net.nvoken.listing import Filters, Listed, list_sessions
from replayscope.net.policy import Policy
from replayscope.net.settings import Secret, Settings
from replayscope.net.watcher import Status, Watcher
lazy from replayscope.present.progress import progress_bar

_POLL_SECONDS = 0.02


class Server(TypedDict, total=False):
    """What is not given comes from `NVOKEN_BASE_URL`, `NVOKEN_API_KEY` and the scope variables."""

    base_url: str | None
    api_key: str | None
    api_key_file: StrPath | None
    tenant: str | None
    scope_user: str | None
    policy: Policy | None
    moved: bool


def settings_of(server: Server) -> Settings:
    key = Secret(server.pop("api_key", None) or "")
    others: dict[str, Any] = {**server}
    return Settings.resolve(api_key=key, **others)


class LiveHistory(History, Running):
    """A history that grows in the background until it finishes or is stopped."""

    may_grow = True

    def __init__(self, watcher: Watcher, job: Job[None]) -> None:
        super().__init__(watcher.history, str(watcher.recorder.path))
        self._watcher, self._job = watcher, job
        self.resumed_after = watcher.resumed_after
        """How many frames the recording already held."""

    @property
    def path(self) -> Path:
        return self._watcher.recorder.path

    @property
    def turn_id(self) -> str | None:
        return self._watcher.turn_id

    @property
    def status(self) -> Status:
        return self._watcher.status

    def present(self) -> datetime | None:
        return datetime.now(UTC) if self.running else None

    def yield_to_next(self) -> None:
        """Stop if this process records the session to this file again, as a re-run cell does."""
        path = os.path.realpath(self.path)
        YIELDING[path] = (self.session_id, self.stop)
        self._job.future.add_done_callback(lambda _: YIELDING.pop(path, None))

    def _news(self) -> Iterator[Snapshot | None]:
        seen = 0
        while self.running or len(self) > seen:
            snapshot = self.at() if len(self) > seen else None
            seen = snapshot.frame if snapshot else seen
            yield snapshot
        self.wait()

    def updates(self) -> Iterator[Snapshot]:
        """The newest snapshot, each time that there is one."""
        for snapshot in self._news():
            if snapshot:
                yield snapshot
            else:
                time.sleep(_POLL_SECONDS)

    async def __aiter__(self) -> AsyncIterator[Snapshot]:
        for snapshot in self._news():
            if snapshot:
                yield snapshot
            else:
                await asyncio.sleep(_POLL_SECONDS)


async def _launch(opening: AbstractAsyncContextManager[Watcher], *, wait: bool) -> LiveHistory:
    """Return once the server has answered, so that a wrong key or id raises here."""
    begun: Future[Watcher] = Future()
    begun.set_running_or_notify_cancel()

    async def work() -> None:
        try:
            async with opening as watcher:
                watcher.on_begun = lambda: None if begun.done() else begun.set_result(watcher)
                await watcher.run()
        except BaseException as error:
            if not begun.done():
                begun.set_exception(
                    error if isinstance(error, Exception) else ReplayscopeError("stopped")
                )
            raise

    job = Job(work())
    try:
        history = LiveHistory(await asyncio.wrap_future(begun), job)
        return await history if wait else history
    except BaseException:
        await asyncio.to_thread(job.stop)
        raise


async def afollow(
    identifier: str,
    out: StrPath | None = None,
    *,
    turn: bool = False,
    cursor: str | None = None,
    from_start: bool = False,
    previews: bool = True,
    until_idle: bool = False,
    wait: bool | None = None,
    **server: Unpack[Server],
) -> LiveHistory:
    """Follow a session, or one turn, into a recording.

    With `turn` or `until_idle` there is an end, and this waits for it. Otherwise it returns at
    once with a history that keeps growing. `wait` overrides either.
    """
    start = Start(cursor, from_start)
    opening = following(
        settings_of(server),
        identifier,
        out,
        start,
        turn=turn,
        previews=previews,
        until_idle=until_idle,
    )
    return await _launch(opening, wait=turn or until_idle if wait is None else wait)


async def afollow_drafts(
    message_id: str | None = None,
    out: StrPath | None = None,
    *,
    routes: DraftRoutes | None = None,
    until_idle: bool = False,
    wait: bool = False,
    **server: Unpack[Server],
) -> LiveHistory:
    """Follow a reply platform's drafts: all of them, or one until its final."""
    settings, routes = settings_of(server), routes or DraftRoutes()
    opening = following_drafts(settings, message_id, out, routes, until_idle=until_idle)
    return await _launch(opening, wait=wait)


async def adrain(
    session_id: str,
    out: StrPath | None = None,
    *,
    cursor: str | None = None,
    from_start: bool = False,
    **server: Unpack[Server],
) -> History:
    """Read the transcript to the end of its cut, resuming from the recording."""
    async with draining(settings_of(server), session_id, out, Start(cursor, from_start)) as drainer:
        await drainer.cut()
        return History(drainer.history, str(drainer.recorder.path))


async def awatch(
    session_id: str,
    out: StrPath | None = None,
    *,
    cursor: str | None = None,
    from_start: bool = False,
    **server: Unpack[Server],
) -> LiveHistory:
    """Drain again and again in the background, until stopped."""
    opening = draining(settings_of(server), session_id, out, Start(cursor, from_start))
    return await _launch(opening, wait=False)


async def adrain_all(
    session_ids: Sequence[str | Listed],
    folder: StrPath | None = None,
    *,
    from_start: bool = False,
    progress: bool = True,
    **server: Unpack[Server],
) -> list[Drained]:
    """Drain many sessions at once into a folder. A failure is in its result's `error`."""
    ids = [each if isinstance(each, str) else each.id for each in session_ids]
    with progress_bar("Draining", len(set(ids)), wanted=progress) as advance:
        settings = settings_of(server)
        return await drain_many(
            settings, ids, folder, from_start=from_start, each=lambda _: advance(1)
        )


async def asessions(
    *,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    agent: str | None = None,
    user: str | None = None,
    **server: Unpack[Server],
) -> list[Listed]:
    """The server's sessions that were in use between two times, newest first."""
    filters = Filters(instant(since), instant(until), agent, user)
    return await list_sessions(settings_of(server), filters)


async def ainvoke(
    text: str | None = None,
    out: StrPath | None = None,
    *,
    body: Mapping[str, Any] | bytes | None = None,
    agent: str | None = None,
    session: str | None = None,
    model: str | None = None,
    idempotency_key: str | None = None,
    previews: bool = True,
    wait: bool = True,
    **server: Unpack[Server],
) -> LiveHistory:
    """Admit a turn exactly once and follow it. Run again on the same recording, it resumes."""
    raw = dumps(dict(body)) if isinstance(body, Mapping) else body
    settings, request = (
        settings_of(server),
        Request(text, raw, agent, session, model, idempotency_key),
    )
    return await _launch(invoking(settings, request, out, previews=previews), wait=wait)


follow = blocking(afollow)
follow_drafts = blocking(afollow_drafts)
drain = blocking(adrain)
watch = blocking(awatch)
drain_all = blocking(adrain_all)
sessions = blocking(asessions)
invoke = blocking(ainvoke)
