"""Pairs tool results with their calls, whatever order they came in."""

import threading
from collections.abc import Iterator
from typing import Literal

import msgspec

from replayscope.core import blocks
from replayscope.core.events import Message
from replayscope.core.ledger import Ledger
from replayscope.core.snapshot import Snapshot

CallState = Literal["running", "finished", "failed", "unanswered"]


class ToolBlock(msgspec.Struct, gc=False):
    """Where a call or a result is."""

    message: Message
    position: int
    name: str | None = None
    is_error: bool = False
    by_server: bool = False
    size: int = 0


class Tools:
    """An index that catches up with the ledger when it is asked something."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._calls: dict[str, list[ToolBlock]] = {}
        self._results: dict[str, list[ToolBlock]] = {}
        self._indexed = [0, 0]
        self._lock = threading.Lock()

    def _catch_up(self) -> None:
        with self._lock:
            for which, rows in enumerate((self._ledger.messages, self._ledger.parts)):
                fresh = rows[self._indexed[which] :]
                self._indexed[which] += len(fresh)
                self._index(fresh)

    def _index(self, messages: list[Message]) -> None:
        calls, results = self._calls, self._results
        for message in messages:
            for position, head in enumerate(blocks.outlines(message.raw_content)):
                kind = head.type
                if kind == "text":
                    continue
                if blocks.is_result(kind) and head.tool_use_id:
                    found = ToolBlock(
                        message, position, None, bool(head.is_error), False, len(head.content)
                    )
                    results.setdefault(head.tool_use_id, []).append(found)
                elif blocks.is_call(kind) and head.id:
                    found = ToolBlock(message, position, head.name, False, kind != "tool_use")
                    calls.setdefault(head.id, []).append(found)

    @staticmethod
    def _pick(found: list[ToolBlock], snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        """The last one wins, but an id that other turns reuse stays with its own turn."""
        elsewhere = None
        for candidate in reversed(found):
            if snapshot.sees(candidate.message):
                if candidate.message.turn_id == turn_id:
                    return candidate
                elsewhere = elsewhere or candidate
        return elsewhere

    def call(self, call_id: str, snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        self._catch_up()
        return self._pick(self._calls.get(call_id, []), snapshot, turn_id)

    def result(self, call_id: str, snapshot: Snapshot, turn_id: str | None) -> ToolBlock | None:
        self._catch_up()
        result = self._pick(self._results.get(call_id, []), snapshot, turn_id)
        if result and result.message.turn_id != turn_id:
            owner = self.call(call_id, snapshot, result.message.turn_id)
            if owner and owner.message.turn_id == result.message.turn_id:
                return None
        return result

    def pairs(self, snapshot: Snapshot) -> Iterator[tuple[str, ToolBlock, ToolBlock | None]]:
        """Every call so far, with its id and its result."""
        self._catch_up()
        for call_id, calls in list(self._calls.items()):
            results = self._results.get(call_id, ())
            for call in calls:
                if not snapshot.sees(call.message):
                    continue
                if len(results) == 1 == len(calls):
                    yield call_id, call, results[0] if snapshot.sees(results[0].message) else None
                else:
                    yield call_id, call, self.result(call_id, snapshot, call.message.turn_id)

    def orphans(self, snapshot: Snapshot) -> Iterator[tuple[str, ToolBlock]]:
        self._catch_up()
        for call_id, results in list(self._results.items()):
            calls = self._calls.get(call_id)
            if calls and snapshot.sees(calls[0].message):
                continue
            if snapshot.sees(results[0].message) and not self.call(call_id, snapshot, None):
                yield call_id, results[0]

    def position(self, found: ToolBlock) -> int:
        """The block's position in its whole message, which may have come in parts."""
        sequence = found.message.sequence
        if sequence not in self._ledger.parts_by_sequence:
            return found.position
        parts = (
            self._ledger.message_by_sequence[sequence],
            *self._ledger.parts_by_sequence[sequence],
        )
        earlier = (part for part in parts if part.frame < found.message.frame)
        return found.position + sum(len(blocks.outlines(part.raw_content)) for part in earlier)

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
