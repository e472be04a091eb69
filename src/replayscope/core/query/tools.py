"""Pairs tool results with their calls, whatever order they came in."""

import threading
from collections.abc import Iterator
from typing import Literal

import msgspec

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.query.snapshot import Snapshot

CallState = Literal["running", "finished", "failed", "unanswered"]


class ToolBlock(msgspec.Struct, gc=False):
    """Where a call or a result is."""

    call_id: str
    message: Message
    position: int
    place: int = 0
    """Its position in the whole message, if that came in parts."""
    earlier: "ToolBlock | None" = None
    """The one before it with the same id, which is rare."""
    name: str | None = None
    by_server: bool = False
    is_error: bool = False
    size: int = 0

    @property
    def outline(self) -> blocks.Outline:
        return blocks.outline_at(self.message.raw_content, self.position)


class Tools:
    """An index that catches up with the ledger when it is asked something."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._calls: dict[str, ToolBlock] = {}
        self._results: dict[str, ToolBlock] = {}
        self._indexed = (0, 0)
        self._blocks_so_far: dict[int, int] = {}
        self._lock = threading.Lock()

    def _catch_up(self) -> None:
        messages, parts = self._ledger.messages, self._ledger.parts
        if self._indexed != (len(messages), len(parts)):
            with self._lock:
                (first, first_part), known = self._indexed, (len(messages), len(parts))
                self._index(messages[first : known[0]] + parts[first_part : known[1]])
                self._indexed = known

    def _index(self, messages: list[Message]) -> None:
        calls, results = self._calls, self._results
        for message in messages:
            heads = blocks.outlines(message.raw_content)
            before = self._blocks_so_far.get(message.sequence, 0)
            self._blocks_so_far[message.sequence] = before + len(heads)
            for position, head in enumerate(heads):
                kind = head.type
                if kind == "text":
                    continue
                if (call_id := head.tool_use_id) and blocks.is_result(kind):
                    found = ToolBlock(
                        call_id, message, position, before + position, results.get(call_id)
                    )
                    found.is_error, found.size = bool(head.is_error), len(head.content)
                    results[call_id] = found
                elif (call_id := head.id) and blocks.is_call(kind):
                    by_server = kind != "tool_use"
                    calls[call_id] = ToolBlock(
                        call_id,
                        message,
                        position,
                        before + position,
                        calls.get(call_id),
                        head.name,
                        by_server,
                    )

    @staticmethod
    def _pick(found: ToolBlock | None, snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        """The last one wins, but an id that other turns reuse stays with its own turn."""
        elsewhere = None
        while found:
            if snapshot.sees(found.message):
                if found.message.turn_id == turn_id:
                    return found
                elsewhere = elsewhere or found
            found = found.earlier
        return elsewhere

    def call(self, call_id: str, snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        self._catch_up()
        return self._pick(self._calls.get(call_id), snapshot, turn_id)

    def result(self, call_id: str, snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        self._catch_up()
        result = self._pick(self._results.get(call_id), snapshot, turn_id)
        if result and result.message.turn_id != turn_id:
            owner = self.call(call_id, snapshot, result.message.turn_id)
            if owner and owner.message.turn_id == result.message.turn_id:
                return None
        return result

    def pairs(self, snapshot: Snapshot) -> Iterator[tuple[ToolBlock, ToolBlock | None]]:
        """Every call so far, with its result."""
        self._catch_up()
        frame, results = snapshot.moment.frame, self._results
        for newest in list(self._calls.values()):
            result = results.get(newest.call_id)
            if (
                result
                and result.earlier is newest.earlier
                and newest.message.frame <= result.message.frame <= frame
            ):
                yield newest, result
                continue
            for call in _all_of(newest):
                if snapshot.sees(call.message):
                    yield call, self.result(call.call_id, snapshot, call.message.turn_id)

    def orphans(self, snapshot: Snapshot) -> Iterator[ToolBlock]:
        self._catch_up()
        frame, calls = snapshot.moment.frame, self._calls
        for newest in list(self._results.values()):
            call = calls.get(newest.call_id)
            if call and call.message.frame <= frame:
                continue
            first = _all_of(newest)[0]
            if snapshot.sees(first.message) and not self._pick(call, snapshot, None):
                yield first

    def has_open_call(self, snapshot: Snapshot, turn_id: str) -> bool:
        log = self._ledger.turn_by_id[turn_id]
        return any(
            head.type == "tool_use" and not self.result(str(head.id), snapshot, turn_id)
            for message in log.messages
            if snapshot.sees(message)
            for head in blocks.outlines(snapshot.whole(message).raw_content)
        )

    def state(self, snapshot: Snapshot, call: ToolBlock, result: ToolBlock | None) -> CallState:
        if result:
            return "failed" if result.is_error else "finished"
        log = self._ledger.turn_by_id.get(call.message.turn_id or "")
        if log and not snapshot.has_ended(log):
            return "running"
        return "finished" if call.by_server else "unanswered"


def _all_of(newest: ToolBlock) -> list[ToolBlock]:
    found = [newest]
    while earlier := found[-1].earlier:
        found.append(earlier)
    return found[::-1]
