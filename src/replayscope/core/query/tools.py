"""Pairs tool results with their calls, whatever order they came in."""

import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from datetime import timedelta
from operator import attrgetter
from typing import Literal

import msgspec

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model import blocks
from replayscope.core.model.events import MAIN, Message, Thread
from replayscope.core.model.facts import TurnLog
from replayscope.core.query.snapshot import Snapshot

CallState = Literal["running", "finished", "failed", "unanswered"]
_order_of = attrgetter("message.order")


class ToolBlock(msgspec.Struct, gc=False):
    """Where a call or a result is."""

    call_id: str
    message: Message
    """Its message, or the addition to it that brought this block."""
    position: int
    place: int = 0
    """Its position in the whole message."""
    name: str | None = None
    by_server: bool = False
    is_error: bool = False
    size: int = 0

    @property
    def text(self) -> str:
        return blocks.bodies(self.message.raw_content)[self.position].text


CallKey = str | tuple[str, str]
Index = dict[CallKey, ToolBlock | list[ToolBlock]]
"""An id is seldom used twice, and then its blocks are listed in order."""


def _key(call_id: str, thread_id: str) -> CallKey:
    return call_id if thread_id == MAIN else (thread_id, call_id)


def _listed(found: ToolBlock | list[ToolBlock] | None) -> list[ToolBlock]:
    return found if isinstance(found, list) else [found] if found else []


class Tools:
    """A result answers the nearest call before it in its thread. Of several, the last counts."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._calls: Index = {}
        self._results: Index = {}
        self._indexed = (0, 0)
        self._blocks_so_far: dict[int, int] = {}
        self._lock = threading.Lock()

    def _catch_up(self) -> None:
        messages, additions = self._ledger.messages, self._ledger.additions
        if self._indexed != (len(messages), len(additions)):
            with self._lock:
                added = len(additions)  # First, so that each one's message is counted too.
                (first, first_addition), known = self._indexed, (len(messages), added)
                self._index(messages[first : known[0]] + additions[first_addition:added])
                self._indexed = known

    def _index(self, messages: list[Message]) -> None:
        counts = self._blocks_so_far if not self._ledger.traits.has_server else None
        for message in messages:
            heads, before = blocks.outlines(message.raw_content), 0
            if counts is not None:
                before = counts.get(message.sequence, 0)
                counts[message.sequence] = before + len(heads)
            for position, head in enumerate(heads):
                kind = head.type
                if kind == "text":
                    continue
                if (call_id := head.tool_use_id) and blocks.is_result(kind):
                    index, found = (
                        self._results,
                        ToolBlock(call_id, message, position, before + position),
                    )
                    found.is_error, found.size = head.has_failed, len(head.content)
                elif (call_id := head.id) and blocks.is_call(kind):
                    index, by_server = self._calls, kind != "tool_use"
                    found = ToolBlock(
                        call_id, message, position, before + position, head.name, by_server
                    )
                else:
                    continue
                key = _key(call_id, message.thread_id)
                if (known := index.setdefault(key, found)) is not found:
                    index[key] = known = _listed(known)
                    insort(known, found, key=_order_of)

    def call(self, call_id: str, message: Message, snapshot: Snapshot) -> ToolBlock | None:
        """The call of this id that a message holds, or answers."""
        self._catch_up()
        calls = _listed(self._calls.get(_key(call_id, message.thread_id)))
        split = bisect_right(calls, message.order, key=_order_of)
        return _first_seen(calls, range(split - 1, -1, -1), snapshot) or _first_seen(
            calls, range(split, len(calls)), snapshot
        )

    def result(self, call_id: str, message: Message, snapshot: Snapshot) -> ToolBlock | None:
        """The result of the call of this id that a message holds."""
        self._catch_up()
        key = _key(call_id, message.thread_id)
        calls, results = _listed(self._calls.get(key)), _listed(self._results.get(key))
        start, stop = 0, len(results)
        if len(calls) > 1:
            split = bisect_right(calls, message.order, key=_order_of)
            if following := _first_seen(calls, range(split, len(calls)), snapshot):
                stop = bisect_left(results, following.message.order, key=_order_of)
            if calls[0].message.order < message.order:
                start = bisect_left(results, message.order, key=_order_of)
        return _first_seen(results, range(stop - 1, start - 1, -1), snapshot)

    def starter(self, thread: Thread, snapshot: Snapshot) -> ToolBlock | None:
        """The call that started a sub-agent."""
        self._catch_up()
        calls = _listed(self._calls.get(_key(thread.call_id or "", thread.parent_id or MAIN)))
        standing = (call for call in calls if snapshot.holds(call.message))
        return next(standing, None) or _first_seen(calls, range(len(calls)), snapshot)

    def pairs(self, snapshot: Snapshot) -> Iterator[tuple[ToolBlock, ToolBlock | None]]:
        """Every call so far, withdrawn ones too, with its result."""
        self._catch_up()
        frame, results = snapshot.moment.frame, self._results
        for key, found in list(self._calls.items()):
            result = results.get(key)
            is_plain = type(found) is type(result) is ToolBlock
            if is_plain and found.message.frame <= result.message.frame <= frame:  # type: ignore[union-attr]
                yield found, result  # type: ignore[misc]
                continue
            calls = [call for call in _listed(found) if snapshot.sees(call.message)]
            saved_at = {call.message.frame for call in calls}
            for call in calls:
                gone = snapshot.withdrawal_of(call.message)
                is_rewritten = gone and gone.frame != call.message.frame and gone.frame in saved_at
                if not is_rewritten:
                    yield call, self.result(call.call_id, call.message, snapshot)

    def orphans(self, snapshot: Snapshot) -> Iterator[ToolBlock]:
        self._catch_up()
        frame, calls = snapshot.moment.frame, self._calls
        for key, found in list(self._results.items()):
            call = calls.get(key)
            if type(call) is ToolBlock and call.message.frame <= frame:
                continue
            first = _listed(found)[0]
            if snapshot.holds(first.message) and not self.call(
                first.call_id, first.message, snapshot
            ):
                yield first

    def of_turn(
        self, log: TurnLog, snapshot: Snapshot
    ) -> Iterator[tuple[ToolBlock, ToolBlock | None]]:
        for message in filter(snapshot.holds, log.messages):
            for head in blocks.outlines(snapshot.whole(message).raw_content):
                is_call = head.id and blocks.is_call(head.type)
                if is_call and (call := self.call(str(head.id), message, snapshot)):
                    yield call, self.result(call.call_id, message, snapshot)

    def has_open_call(self, log: TurnLog, snapshot: Snapshot) -> bool:
        return any(
            not call.by_server and not result for call, result in self.of_turn(log, snapshot)
        )

    def state(self, snapshot: Snapshot, call: ToolBlock, result: ToolBlock | None) -> CallState:
        if result:
            return "failed" if result.is_error else "finished"
        log = snapshot.turn_log(call.message.turn_id)
        final = log and snapshot.final_of(log)
        # A sub-agent may work on in the background, after the turn that started it.
        is_later = final and call.message.thread_id != MAIN and final.frame < call.message.frame
        if log and (not final or is_later) and not self._has_thread_reported(snapshot, call):
            return "running"
        return "finished" if call.by_server else "unanswered"

    def _has_thread_reported(self, snapshot: Snapshot, call: ToolBlock) -> bool:
        """Whether a sub-agent has given its result since it made this call."""
        own = (t for t in snapshot.threads if t.id == call.message.thread_id and t.call_id)
        return any(
            call.message.frame < result.message.frame <= snapshot.frame
            for thread in own
            for result in _listed(
                self._results.get(_key(str(thread.call_id), thread.parent_id or MAIN))
            )
        )

    def duration(
        self, snapshot: Snapshot, call: ToolBlock, result: ToolBlock | None
    ) -> timedelta | None:
        """How long it took or, while it is open, has taken so far."""
        began = call.message.created_at
        if result:
            ended = None if result.message is call.message else result.message.created_at
        else:
            ended = snapshot.server_now if self.state(snapshot, call, None) == "running" else None
        return ended - began if began and ended else None


def _first_seen(found: list[ToolBlock], indexes: range, snapshot: Snapshot) -> ToolBlock | None:
    return next((found[index] for index in indexes if snapshot.sees(found[index].message)), None)
