"""A stretch of a history, to be shown with nothing from outside it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from replayscope.core.errors import ReplayscopeError
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import NEVER, Draft, PreviewLog, TurnLog
from replayscope.core.query.catch_up import Row
from replayscope.core.query.history import History
from replayscope.core.query.moments import MomentSpec
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.query.turns import Turn
from replayscope.core.times import iso

_NAMED = re.compile(r"\s*(turn|message):([0-9]+)\s*").fullmatch


class Bounds(NamedTuple):
    after: Moment = Moment(0)
    until: Moment | None = None
    turns: range = range(1, NEVER)
    """By number. Turns may overlap, or share a frame, so moments alone cannot part them."""


def _rows(log: TurnLog) -> list[Row]:
    return [*log.messages, *log.changes]


def bounds_of(history: History, start: MomentSpec | None, end: MomentSpec | None) -> Bounds:
    """A turn, a message or a time is itself inside, at either end."""
    moments, logs = history.moments, history.at().turn_logs
    after, until = moments.resolve(start or 0), None if end is None else moments.resolve(end)
    first, last = (_NAMED(each) if isinstance(each, str) else None for each in (start, end))
    lowest, highest = (
        int(named[2]) if named and named[1] == "turn" else default
        for named, default in ((first, 1), (last, NEVER - 1))
    )
    chosen = logs[lowest - 1 : highest]
    if first and first[1] == "turn" and chosen:
        rows = (moments.of_row(row) for log in chosen for row in _rows(log))
        after = moments.before(min((Moment(min(log.frame for log in chosen)), *rows)))
    elif first and first[1] == "message":
        after = moments.before(moments.of_row(history.ledger.message_by_sequence[int(first[2])]))
    elif start is not None and (time := moments.time_in(start)):
        after = Moment(0)
        with suppress(ReplayscopeError):  # It is the history's first time.
            after = moments.resolve(time - timedelta(microseconds=1))
    if (
        isinstance(end, str)
        and re.search(r":\d\d\.\d{3}Z?$", end)
        and (time := moments.time_in(end))
    ):
        with suppress(ReplayscopeError):  # A time copied from a report has lost its microseconds.
            until = moments.resolve(time + timedelta(microseconds=999))
    if until and highest < len(logs) + 1:
        pieces = (p for log in chosen for m in log.messages for p in history.at().pieces_of(m))
        ends = (moments.end_of(log, is_last=log is logs[-1]) for log in chosen if log.final)
        until = max((until, *ends, *map(moments.of_row, pieces)))
    if lowest > highest or (until is not None and after > until):
        edges = (history.at(moment) for moment in (after, until or after))
        said = (f"{iso(each.time)}" if each.time else f"frame {each.frame:,}" for each in edges)
        raise ReplayscopeError("the window starts after it ends: at {} and {}".format(*said))
    return Bounds(after, until, range(lowest, highest + 1))


class Window:
    def __init__(self, history: History, bounds: Bounds | None = None) -> None:
        self.history, self.bounds = history, bounds or Bounds()
        self.first = history.at(self.bounds.after)
        self.last = history.at(-1 if self.bounds.until is None else self.bounds.until)
        self.is_whole = self.bounds == Bounds()
        self._is_by_turn = self.bounds.turns != Bounds().turns

    def admits_turn(self, turn_id: str | None) -> bool:
        if turn_id is None or not self._is_by_turn:
            return True
        return (self._numbers.get(turn_id) or 0) in self.bounds.turns

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {log.id: number for number, log in enumerate(self.history.at().turn_logs, 1)}

    def holds_frame(self, frame: int, turn_id: str | None = None) -> bool:
        return self.first.moment.frame < frame <= self.last.frame and self.admits_turn(turn_id)

    def holds(self, row: Row) -> bool:
        """A change, a message as it first came, or an addition to one."""
        return self.last.sees(row) and not self.first.sees(row) and self.admits_turn(row.turn_id)

    def positions(self, message: Message) -> range:
        """Which of a message's blocks came in the window."""
        if self.holds(message):
            return range(NEVER)
        pieces = self.last.pieces_of(message)
        earlier = [piece for piece in pieces if not self.holds(piece)]
        if len(earlier) == len(pieces):
            return range(0)
        return range(sum(len(blocks.outlines(piece.raw_content)) for piece in earlier), NEVER)

    @cached_property
    def messages(self) -> list[Message]:
        """In the order of the conversation, with those that were withdrawn."""
        known = self.history.steps.messages(1, self.last.frame)
        return sorted((m for m in known if self.positions(m)), key=lambda m: m.order)

    @cached_property
    def turn_logs(self) -> dict[str, TurnLog]:
        """Those that were open in it, or of which it has a row."""
        return {
            log.id: log
            for log in self.last.turn_logs
            if self.admits_turn(log.id)
            and (not self.first.final_of(log) or any(map(self.holds, _rows(log))))
        }

    @cached_property
    def whole_turns(self) -> set[str]:
        """The turns that lie wholly inside."""
        pieces_of = self.history.at().pieces_of
        return {
            log.id
            for log in self.turn_logs.values()
            if all(self.holds(piece) for m in log.messages for piece in pieces_of(m))
        }


class SomeTurns(Snapshot):
    """A history's last moment, as if it had only these turns."""

    def __init__(self, history: History, turn_ids: set[str]) -> None:
        super().__init__(history.moments, history.moments.last)
        self._ids = turn_ids
        self.messages = [each for each in history.at().messages if each.turn_id in turn_ids]

    @property
    def turn_logs(self) -> Sequence[TurnLog]:
        return [log for log in super().turn_logs if log.id in self._ids]

    @property
    def turns(self) -> Sequence[Turn]:
        return list(map(self.turn, self.turn_logs))

    @property
    def preview_logs(self) -> list[PreviewLog]:
        return [log for log in super().preview_logs if log.turn_id in self._ids]

    @property
    def drafts(self) -> list[Draft]:
        return [draft for draft in super().drafts if draft.turn_id in self._ids]
