"""Reads a session's transcript to the end of one fixed cut."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from replayscope.capture.files import StrPath
from replayscope.capture.recording import Received, note
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.wording import clip
from replayscope.dialects.nvoken.dialect import LIST_PAGE, PAGE, SESSION_READ
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Answer, Client, LinkError
from replayscope.net.nvoken import routes, scope
from replayscope.net.nvoken.follow import Start, cursor_refusal
from replayscope.net.paging import PAGE_SIZE, Walk, as_transcript_page, pages
from replayscope.net.policy import Ending
from replayscope.net.settings import Settings
from replayscope.net.watcher import Watcher


class Drainer(Watcher):
    """`cut` drains once; `run` keeps polling."""

    def __init__(self, client: Client, recorder: Recorder, session_id: str, start: Start) -> None:
        super().__init__(client, recorder)
        self._session_id = session_id
        self.cursor = start.position(self.history, None)
        self._announced = self._is_polling = False
        self._head: object = None

    @property
    def _path(self) -> str:
        return routes.session_path(self.client.generation, self._session_id)

    def explain(self, error: LinkError) -> ReplayscopeError:
        return cursor_refusal(error, self.cursor)

    async def connect(self) -> Ending:
        await self._cut()
        self._is_polling = True
        self.begin()
        return Ending("idle")

    async def cut(self) -> None:
        try:
            await self._cut()
        except LinkError as error:
            raise self.explain(error) from None

    def _add(self, *frames: Received) -> None:
        if not self._announced:
            self._announced = True
            self.recorder.append([note("drain", cursor=self.cursor, attempts=self.end_spell())])
            self.made_progress()
        self.recorder.append(frames)
        if frames[-1].event == PAGE:
            for finding in self.history.steps.findings(len(self.history), len(self.history)):
                if finding.code == "unreadable-frame":
                    raise ReplayscopeError(f"{self.recorder.path}: {finding.message}")

    async def _cut(self) -> None:
        self._announced = False
        cursors = len(self.history.connections.cursors)
        try:
            page = await self._first_page()
            if self.client.generation == 3:
                await self._catch_up(page)
            else:
                await self._walk(page)
                if self._announced or not self._is_polling:
                    await self._describe()
        finally:
            if len(self.history.connections.cursors) > cursors:
                self.cursor = self.history.connections.cursors[-1]

    async def _first_page(self) -> Answer:
        client = self.client

        async def read(family: int) -> Answer:
            params = {"limit": 1} if family == 3 else {"cursor": self.cursor, "limit": PAGE_SIZE}
            path = f"{routes.session_path(family, self._session_id)}/transcript"
            page = await (client.ask if self._is_polling else client.get)(path, params)
            client.generation = family
            return as_transcript_page(page, path)

        families = routes.likely_families(client, self._session_id)
        requests = [partial(read, family) for family in families]
        return await client.first_found(requests, f"session {clip(self._session_id)}")

    async def _walk(self, page: Answer) -> None:
        """Only the last page gives the fold a cursor, so a failure here keeps the old one."""
        has_rows = page.get("messages") or page.get("invocation_changes") or page.get("has_more")
        held = self.history.connections.cursor()
        if has_rows or not held or held != self.cursor:
            await self._add_pages(page)

    async def _add_pages(self, page: Answer) -> None:
        walk, path = Walk(), f"{self._path}/transcript"
        while True:
            self._add(Received(PAGE, as_transcript_page(page, path).raw))
            if not page.get("has_more"):
                return
            params = {"page_token": walk.next_token(page, "next_page_token"), "limit": PAGE_SIZE}
            page = await self.client.get(path, params)

    async def _describe(self) -> None:
        """Record the session's metadata and compactions, where the server has them."""
        with routes.if_allowed():
            self._add_session(await self.client.get(self._path))
        await self._add_compactions()

    def _add_session(self, session: Object) -> None:
        if session != self.history.at().session:
            self._add(Received(SESSION_READ, getattr(session, "raw", None) or dumps(session)))

    async def _add_compactions(self) -> None:
        known = {(row.id, row.status) for row in self.history.at().compactions}
        with routes.if_allowed():
            async for page in pages(self.client, f"{self._path}/compactions"):
                rows = objects_in(page.get("items"))
                if {(str(row.get("id")), string_field(row, "status")) for row in rows} - known:
                    self._add(Received(LIST_PAGE, page.raw))

    async def _catch_up(self, head: Answer) -> None:
        """Generation 3 pages hold no changes, so the rows come from a stream with no previews."""
        state = (head.get("cursor"), head.get("conversation"))
        is_news = head.get("cursor") != self.cursor and state != self._head
        frames_before = len(self.history)
        if is_news and not await self.client.persist(lambda: self._stream_to(head)):
            if routes.newest_sequence(head) > self.history.at().highest_sequence:
                whole = await self.client.get(f"{self._path}/transcript", {"limit": PAGE_SIZE})
                await self._add_pages(whole)
            await self._add_turns()
        elif any(
            change.status == "completed" and change.usage is None
            for change in self.history.steps.changes(frames_before + 1, len(self.history))
        ):
            await self._add_turns()
        self._head = state
        if isinstance(head.get("conversation"), dict):
            self._add_session(head["conversation"])
        if self._announced or not self._is_polling:
            await self._add_compactions()

    async def _stream_to(self, head: Answer) -> bool:
        """Whether the stream reached the head. A caught-up stream may send nothing at all."""
        newest = routes.newest_sequence(head)
        active = routes.active_turn(head.get("conversation"))
        patience = self.client.settings.policy.catch_up_wait if newest else 0.2
        began_at, reached = self.cursor, False

        def wait_on() -> None:
            deadline.reschedule(asyncio.get_running_loop().time() + patience)

        def take(frames: list[Received]) -> bool:
            nonlocal reached
            if saved := [frame for frame in frames if frame.event == "transcript.update"]:
                self._add(*saved)
                self.cursor = self.history.connections.cursor()
                wait_on()
                reached = self.cursor == head.get("cursor") or (
                    not self.history.at().is_mid_cut
                    and self.history.at().highest_sequence >= newest
                    and all(
                        log.final or log.id == active
                        for log in self.history.at().turns_as_they_came[-1:]
                    )
                )
            return reached

        params = {"cursor": self.cursor, "deltas": "false"}
        try:
            async with asyncio.timeout(None) as deadline:
                await self.client.stream(f"{self._path}/stream", params, wait_on, take)
            failure = LinkError("the stream closed before it had caught up", Ending("dropped"))
        except TimeoutError:
            if not self.history.at().is_mid_cut:
                return False
            failure = LinkError("the stream went silent before it had caught up", Ending("stalled"))
        except LinkError as error:
            failure = error
        if reached:
            return True
        raise LinkError(str(failure), failure.ending._replace(progressed=self.cursor != began_at))

    async def _add_turns(self) -> None:
        params = {"conversation_id": self._session_id}
        with routes.if_allowed():
            async for page in pages(self.client, routes.turns_path(3), params):
                if page.get("items"):
                    self._add(Received(LIST_PAGE, page.raw))


@asynccontextmanager
async def draining(
    settings: Settings, session_id: str, out: StrPath | None, start: Start
) -> AsyncIterator[Drainer]:
    async with Client(settings) as client:
        await scope.check_session(client, session_id)
        with client.recording(settings.recording_path(out, session_id), session_id=session_id) as r:
            yield Drainer(client, r, session_id, start)


class Drained(NamedTuple):
    """How one session of many went."""

    session_id: str
    path: Path
    cursor: str | None = None
    error: str | None = None


async def drain_many(
    settings: Settings,
    session_ids: Sequence[str],
    folder: StrPath | None,
    *,
    from_start: bool = False,
    concurrency: int = 8,
    each: Callable[[Drained], None] = lambda _: None,
) -> list[Drained]:
    """One failure does not stop the others."""
    if str(folder) == "-":
        raise ReplayscopeError("several recordings need a folder, and - is none")
    slots = asyncio.Semaphore(concurrency)

    async def one(session_id: str) -> Drained:
        path = settings.recording_path(folder and f"{folder}/", session_id)
        async with slots:
            try:
                await scope.check_session(client, session_id)
                with client.recording(path, session_id=session_id) as recorder:
                    drainer = Drainer(client, recorder, session_id, Start(None, from_start))
                    await drainer.cut()
                result = Drained(session_id, path, drainer.cursor)
            except ReplayscopeError as error:
                result = Drained(session_id, path, error=str(error))
        each(result)
        return result

    async with Client(settings) as client:
        return await asyncio.gather(*map(one, dict.fromkeys(session_ids)))
