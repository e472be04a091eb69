"""Starts a member for each session with work, and lets no failure of one stop another."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import timedelta
from typing import NamedTuple, Protocol

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.model.traits import Patience
from replayscope.core.wording import clip
from replayscope.net.client import Client, Gate, LinkError, notices
from replayscope.net.fleet.discovery import Discovery
from replayscope.net.fleet.folder import MAKER, Folder, Place
from replayscope.net.fleet.member import LINGER, Cap, Member
from replayscope.net.nvoken import routes, scope
from replayscope.net.nvoken.listing import Filters, Listed, as_listed, listed_by
from replayscope.net.settings import Settings

MOST_CONNECTIONS = 200
POLL_EVERY = 0.5
_POLLS_TO_A_SWEEP, _REMEMBERED = 20, 1000
_RETRY_AFTER, _TRIES_UNTIL_IDLE = 5.0, 3
_PATIENCE, _SILENT = 5.0, "the server does not give its list of turns"


class Plan(NamedTuple):
    filters: Filters
    patience: Patience
    most_connections: int = MOST_CONNECTIONS
    until_idle: bool = False
    keep: timedelta | None = None
    lists_idle: bool = False


class Listener(Protocol):
    """Called in the fleet's own loop."""

    def began(self, idle: list[Listed]) -> None: ...
    def opened(self, member: Member) -> None: ...
    def released(self, member: Member, error: str | None) -> None: ...
    def removed(self, session_id: str) -> None: ...


class Fleet:
    def __init__(self, settings: Settings, folder: Folder, plan: Plan, listener: Listener) -> None:
        if plan.most_connections < 2:
            raise ReplayscopeError("it takes at least 2 connections")
        self._settings, self.folder, self._plan, self._listener = settings, folder, plan, listener
        self.members: dict[str, Member] = {}
        self.gate, self.trouble = Gate(), ""
        self._cap = Cap(plan.most_connections - 1)  # One is for the lists.
        self._tasks: set[asyncio.Task[None]] = set()
        self._retries: dict[str, tuple[int, float]] = {}
        """For each session that failed: how often, and when to try again."""
        self._unwanted: dict[str, None] = {}
        self._backlog = asyncio.Semaphore(16)
        self._has_told_of_standalone = False

    async def run(self) -> None:
        place = self.folder.open()
        try:
            # httpx closes idle connections while many others are open, so streams have their own.
            async with (
                Client(self._settings, self.gate) as self._reads,
                Client(self._settings, self.gate) as self._streams,
            ):
                try:
                    await self._watch(await self._begin(place))
                finally:
                    for task in self._tasks:
                        task.cancel()
                    await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            self.folder.close()

    async def _begin(self, place: Place) -> Discovery:
        client, filters = self._reads, self._plan.filters
        await routes.find_family(client)
        self._streams.generation = client.generation
        discovery = Discovery(client, filters.of_turns(client), place.seen)
        turns = [*await discovery.new_turns(), *await discovery.active_turns()]
        is_listed = filters.since or self._plan.lists_idle
        listed = await listed_by(client, filters) if is_listed else []
        self._take_turns(turns)
        for session_id in place.open:
            self.take(session_id)
        for session in (each for each in listed if filters.since or each.active_status):
            self.take(session.id, routes.active_turn(session.details))
        self._save(discovery)
        self._listener.began([each for each in listed if each.id not in self.members])
        return discovery

    async def _watch(self, discovery: Discovery) -> None:
        polls, swept_at = 0, None
        while True:
            keep = self._plan.keep
            if keep and (
                not swept_at or time.monotonic() > swept_at + min(600, keep.total_seconds() / 4)
            ):
                await self._remove_old(keep)
                swept_at = time.monotonic()
            await asyncio.sleep(POLL_EVERY)
            polls += 1
            may_end = self._plan.until_idle and not self.members and not self._is_retrying
            alarm = asyncio.get_running_loop().call_later(_PATIENCE, self._tell, _SILENT)
            try:
                self._take_turns(await discovery.new_turns())
                self._save(discovery)
                if may_end or polls % _POLLS_TO_A_SWEEP == 0:
                    self._take_turns(await discovery.active_turns())
            except ReplayscopeError as error:
                if isinstance(error, LinkError) and error.status in (401, 403):
                    raise
                self._tell(str(error))
                continue
            finally:
                alarm.cancel()
            self._tell("")
            for session_id in [name for name in self._retries if self._is_due(name)]:
                self.take(session_id)
            if may_end and not self.members:
                return

    def _tell(self, trouble: str) -> None:
        if trouble and trouble != self.trouble:
            notices.warning("no new session can be found: %s; still trying", trouble)
        elif self.trouble and not trouble:
            notices.warning("new sessions are being found again")
        self.trouble = trouble

    def _save(self, discovery: Discovery) -> None:
        self.folder.save(discovery.seen, self.members.keys() | self._retries.keys())

    @property
    def _is_retrying(self) -> bool:
        return any(tries < _TRIES_UNTIL_IDLE for tries, _ in self._retries.values())

    def _is_due(self, session_id: str) -> bool:
        tries, due = self._retries.get(session_id, (0, 0.0))
        return time.monotonic() >= due and not (
            self._plan.until_idle and tries >= _TRIES_UNTIL_IDLE
        )

    def _take_turns(self, turns: Iterable[Object]) -> None:
        for turn in turns:
            if session_id := routes.session_of(turn):
                self.take(session_id, str(turn["id"]))
            elif not self._has_told_of_standalone:
                self._has_told_of_standalone = True
                said = "turns of no session, such as %s, are not recorded; use `follow --turn`"
                notices.warning(said, clip(str(turn["id"])))

    def take(self, session_id: str, turn_id: str | None = None) -> None:
        if session_id in self._unwanted:
            return
        if session_id not in self.members and self._is_due(session_id):
            member = self.members[session_id] = Member(session_id)
            self._tasks.add(task := asyncio.ensure_future(self._keep(member)))
            task.add_done_callback(self._tasks.discard)
        if session_id in self.members:
            self.members[session_id].expect(turn_id)

    async def _is_wanted(self, session_id: str) -> bool:
        """A list of turns cannot tell when their sessions began, and may ignore the scope."""
        await scope.check_session(self._reads, session_id)
        until = self._plan.filters.until
        session = until and await routes.find_session(self._reads, session_id)
        return not session or Filters(until=until).admits(as_listed(session))

    async def _keep(self, member: Member) -> None:
        name, plan, error = member.session_id, self._plan, None
        try:
            async with self._cap.reads:
                is_wanted = await self._is_wanted(name)
            if not is_wanted:
                self._unwanted = dict.fromkeys([*list(self._unwanted)[-_REMEMBERED:], name])
                return
            # A backlog would otherwise open all of its files at once.
            async with nullcontext() if member.has_work() else self._backlog:
                path = self.folder.recording_of(name)
                with self._reads.recording(
                    path, plan.patience, session_id=name, made_by=MAKER
                ) as recorder:
                    member.recorder, member.is_open = recorder, True
                    self._listener.opened(member)
                    linger = 0.0 if plan.until_idle else LINGER
                    await member.keep(self._streams, self._reads, self._cap, linger)
            self._retries.pop(name, None)
        except Exception as failure:
            error = str(failure) if isinstance(failure, ReplayscopeError) else repr(failure)
            self._note_failure(name, failure, error)
        finally:
            del self.members[name]
            if member.is_open or error:
                self._listener.released(member, error)

    def _note_failure(self, name: str, failure: Exception, error: str) -> None:
        tries = self._retries.get(name, (0, 0.0))[0] + 1
        if tries == 1:
            notices.warning("%s is not being recorded: %s", clip(name), error)
        if isinstance(failure, LinkError) and failure.status == 404:
            self._retries.pop(name, None)
        else:
            delay = 0 if self._plan.until_idle else min(600, _RETRY_AFTER * 2 ** min(tries - 1, 9))
            self._retries[name] = (tries, time.monotonic() + delay)

    async def _remove_old(self, age: timedelta) -> None:
        for path in await asyncio.to_thread(self.folder.older_than, age):
            unfinished = self.members.keys() | self._retries.keys()
            if session_id := self.folder.remove_if_ours(path, age, unfinished):
                self._listener.removed(session_id)
            await asyncio.sleep(0)
