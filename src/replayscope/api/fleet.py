"""Following every session at once."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Unpack

from msgspec import structs

from replayscope.analysis.searching import sessions_holding
from replayscope.api.history import History, load
from replayscope.api.live import Server, settings_of
from replayscope.api.times import instant
from replayscope.capture.files import StrPath, allow_many_files
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.findings import Finding
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.query import history as core
from replayscope.core.times import parse_span
from replayscope.core.wording import clip, count_of
from replayscope.ingest.recorder import YIELDING
from replayscope.net.background import Job, Running, blocking
from replayscope.net.client import notices
from replayscope.net.fleet.fleet import MOST_CONNECTIONS, Fleet, Plan
from replayscope.net.fleet.folder import Folder
from replayscope.net.fleet.member import Member
from replayscope.net.nvoken.listing import Filters, Listed
from replayscope.net.settings import Settings
from replayscope.present.board.model import trouble
from replayscope.present.board.vitals import Observer, Vitals
from replayscope.present.text import joined

OnFinding = Callable[[str, Finding], None]
_SURVEY_EVERY = 0.25
_IDLE_ROWS = 200
"""So many of the latest are kept, and as many of the most troubled."""


class _Live(History):
    def __init__(self, history: core.History) -> None:
        super().__init__(history, history.source)
        self.is_open = False

    def present(self) -> datetime | None:
        return datetime.now(UTC) if self.is_open else None


class LiveSessions(Running):
    """Records in the background until it is stopped or, with `until_idle`, all are idle."""

    def __init__(
        self, settings: Settings, out: StrPath | None, plan: Plan, on_finding: OnFinding | None
    ) -> None:
        if out is not None and (os.fspath(out) == "-" or os.path.isfile(out)):
            raise ReplayscopeError(f"{out}: several recordings need a folder")
        self.folder = Path(out or settings.folder).expanduser()
        selection = (settings.scope, plan.filters.agent, plan.filters.user)
        self._fleet = Fleet(settings, Folder(self.folder, selection), plan, self)
        self._plan, self._on_finding = plan, on_finding
        self._observers: dict[str, Observer] = {}
        self._active: dict[str, Vitals] = {}
        self._idle: dict[str, Vitals] = {}
        self._listed: dict[str, Vitals] = {}
        self.errors: dict[str, str] = {}
        """By session, why it is not being recorded."""
        self.count = 0
        """How often a session has been taken up."""
        self._begun: Future[None] = Future()
        self._begun.set_running_or_notify_cancel()
        self._key = os.path.realpath(self._fleet.folder.place_path)
        YIELDING.get(self._key, (None, lambda: None))[1]()
        self._job = Job(self._run())

    async def _run(self) -> None:
        self._loop, surveying = asyncio.get_running_loop(), asyncio.ensure_future(self._survey())
        try:
            await self._fleet.run()
        except BaseException as error:
            if not self._begun.done():
                self._begun.set_exception(
                    error if isinstance(error, Exception) else ReplayscopeError("stopped")
                )
            raise
        finally:
            surveying.cancel()

    async def _survey(self) -> None:
        while True:
            await asyncio.sleep(_SURVEY_EVERY)
            for number, member in enumerate(list(self._fleet.members.values())):
                if member.session_id in self._observers:
                    self._active[member.session_id] = self._look_at(member)
                if number % 20 == 19:
                    await asyncio.sleep(0)

    def _look_at(self, member: Member) -> Vitals:
        observer, status = self._observers[member.session_id], member.status
        row = observer.vitals()
        for finding in observer.news():
            try:
                if self._on_finding:
                    self._on_finding(member.session_id, finding)
            except Exception:
                notices.exception("`on_finding` failed")
        is_down = status and status.state in ("reconnecting", "stalled")
        remark = joined(
            member.mode == "draining" and "drained", is_down and status and status.state
        )
        return structs.replace(row, remark=remark) if remark else row

    def began(self, idle: list[Listed]) -> None:
        self._listed = {
            each.id: Vitals(
                each.id, each.id, joined(each.agent, each.user), heard_at=each.updated_at
            )
            for each in idle
        }
        self._begun.set_result(None)

    def opened(self, member: Member) -> None:
        name, history = member.session_id, _Live(member.recorder.history)
        observer = self._observers[name] = Observer(history, name)
        self._active[name] = observer.vitals()
        observer.pass_over_the_past()
        history.is_open, self.count = True, self.count + 1
        for rows in (self._idle, self._listed, self.errors):
            rows.pop(name, None)

    def released(self, member: Member, error: str | None) -> None:
        name = member.session_id
        row = self._look_at(member) if name in self._observers else Vitals(name, name)
        self._idle[name] = structs.replace(
            row, remark=error or "", has_failed=bool(error), frozen_at=datetime.now(UTC)
        )
        self._observers.pop(name, None)
        self._active.pop(name, None)
        self.errors |= {name: error} if error else {}
        if len(self._idle) > 2 * _IDLE_ROWS + 20:
            rows, now = list(self._idle.values()), datetime.now(UTC)
            older = sorted(rows[:-_IDLE_ROWS], key=lambda each: trouble(each, now))
            self._idle = {each.key: each for each in (*older[-_IDLE_ROWS:], *rows[-_IDLE_ROWS:])}
            self.errors = {key: why for key, why in self.errors.items() if key in self._idle}

    def removed(self, session_id: str) -> None:
        self._idle.pop(session_id, None)

    def rows(self) -> list[Vitals]:
        """One for each active session, and for the latest and the most troubled idle ones."""
        return list((self._listed | self._idle | self._active).values())

    def holding(self, query: str) -> set[str]:
        files = {str(self.recording_of(row.key)): row.key for row in self.rows()}
        return {files[file] for file, _, _ in sessions_holding(query, list(files))}

    @property
    def status(self) -> str:
        if not self.running:
            return joined("stopped", self._job.future.exception())
        fleet = self._fleet
        drained = sum(each.mode == "draining" for each in list(fleet.members.values()))
        return joined(
            fleet.trouble,
            fleet.gate.wait and f"held back by a 429 for {fleet.gate.wait:.0f} s",
            drained and f"{drained:,} drained past the cap of {self._plan.most_connections:,}",
            f"recording into {self.folder}",
        )

    def recording_of(self, session_id: str) -> Path:
        return self._fleet.folder.recording_of(session_id)

    def fetch(self, session_id: str) -> Path:
        """Its recording. One that was only listed is recorded first."""
        path = self.recording_of(session_id)
        if session_id in self._listed and self.running:
            asyncio.run_coroutine_threadsafe(self._take(session_id), self._loop).result()
        if not path.exists():
            raise ReplayscopeError(
                self.errors.get(session_id) or f"{clip(session_id)} has no recording"
            )
        return path

    async def _take(self, session_id: str) -> None:
        self._fleet.take(session_id)
        while (member := self._fleet.members.get(session_id)) and member.mode == "starting":
            await asyncio.sleep(0.02)

    def load(self, session_id: str) -> History:
        """What has been recorded of it so far."""
        return load(self.fetch(session_id))

    def yield_to_next(self) -> None:
        """Stop if this process follows them into this folder again, as a re-run cell does."""
        YIELDING[self._key] = (None, self.stop)
        self._job.future.add_done_callback(lambda _: YIELDING.pop(self._key, None))

    def __repr__(self) -> str:
        return f"<LiveSessions {count_of(len(self.rows()), 'session')} · {self.status}>"


async def afollow_all(
    out: StrPath | None = None,
    *,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    agent: str | None = None,
    user: str | None = None,
    until_idle: bool = False,
    max_connections: int = MOST_CONNECTIONS,
    keep: timedelta | str | None = None,
    stall_after: float = PATIENCE.stall_after,
    stuck_after: float = PATIENCE.stuck_after,
    on_finding: OnFinding | None = None,
    list_idle: bool = False,
    wait: bool | None = None,
    **server: Unpack[Server],
) -> LiveSessions:
    """Record every session that is or becomes active, each into a file of its own in a folder.

    With `until_idle` this waits for the end, and otherwise returns at once. `on_finding` is given
    a session's id and each new finding, on the recorder's thread.
    """
    if not (stall_after > 0 and stuck_after > 0):
        raise ReplayscopeError("a stall and a stuck call must each take more than 0 seconds")
    age = parse_span(keep) if isinstance(keep, str) else keep
    if keep is not None and not (age and age > timedelta()):
        raise ReplayscopeError(f"“{keep}” is not an age to keep recordings for, such as 7d")
    filters, patience = (
        Filters(instant(since), instant(until), agent, user),
        Patience(stall_after, stuck_after),
    )
    plan = Plan(filters, patience, max_connections, until_idle, age, list_idle)
    allow_many_files()
    sessions = await asyncio.to_thread(LiveSessions, settings_of(server), out, plan, on_finding)
    try:
        await asyncio.wrap_future(sessions._begun)
        return await sessions if (until_idle if wait is None else wait) else sessions
    except BaseException:
        await asyncio.to_thread(sessions.stop)
        raise


follow_all = blocking(afollow_all)
