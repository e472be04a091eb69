"""Moments inside pages and catch-up frames, rebuilt from the order in which rows were saved."""

from bisect import bisect_left, bisect_right
from datetime import datetime
from functools import cached_property
from itertools import accumulate, pairwise

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import Change, Message
from replayscope.core.model.facts import NEVER, TurnLog, stamped_by
from replayscope.core.query.turns import DAWN

Row = Message | Change
_LIVE_KINDS = ("preview", "resync", "reply")
_MOST_ROWS_IN_A_LIVE_FRAME = 3


def saved_time(row: Row) -> datetime | None:
    return row.created_at if isinstance(row, Message) else row.occurred_at


def rows_of(ledger: Ledger, first: int, last: int) -> tuple[list[Message], list[Change]]:
    """The rows that these frames were the first to bring."""
    messages, changes = ledger.messages, ledger.changes
    return (
        messages[stamped_by(messages, first - 1) : stamped_by(messages, last)],
        changes[stamped_by(changes, first - 1) : stamped_by(changes, last)],
    )


class Stretch:
    """Neighbouring catch-up frames. One cut may page all its messages before any change."""

    def __init__(self, ledger: Ledger, first: int, last: int) -> None:
        self._ledger = ledger
        self.first, self.last = first, last
        messages, changes = rows_of(ledger, first, last)
        self.messages = sorted(messages, key=lambda message: message.sequence)
        keyed: list[tuple[tuple[int, int, int, int], Row]] = [
            ((message.sequence, 0, 0, 0), message) for message in self.messages
        ]
        by_turn: dict[str, list[Change]] = {}
        for change in changes:
            by_turn.setdefault(change.turn_id, []).append(change)
        for turn_id, own in by_turn.items():
            keyed += self._place(ledger.turn_by_id[turn_id], own)
        keyed.sort(key=lambda pair: pair[0])
        self.rows = [row for _, row in keyed]
        self.rank = {id(row): rank for rank, row in enumerate(self.rows, 1)}
        self.message_counts = list(
            accumulate((isinstance(row, Message) for row in self.rows), initial=0)
        )
        entered: dict[str, int] = {}
        for rank, row in enumerate(self.rows, 1):
            if row.turn_id is not None and ledger.turn_by_id[row.turn_id].frame >= first:
                entered.setdefault(row.turn_id, rank)
        self.turns = [ledger.turn_by_id[turn_id] for turn_id in entered]
        self.keeps_turn_order = all(a.position < b.position for a, b in pairwise(self.turns))
        self.turn_ranks = list(entered.values())

    @cached_property
    def _message_times(self) -> list[datetime]:
        return list(accumulate((message.created_at or DAWN for message in self.messages), max))

    def _place(
        self, log: TurnLog, changes: list[Change]
    ) -> list[tuple[tuple[int, int, int, int], Row]]:
        """Each change goes after the message that it accounts for; a final one after them all."""
        sequences = [message.sequence for message in log.messages if message.frame <= self.last]
        opening = min(sequences, default=NEVER)
        placed: list[tuple[tuple[int, int, int, int], Row]] = []
        after = 0
        for order, change in enumerate(sorted(changes, key=lambda c: c.revision or NEVER)):
            if change.through_sequence is not None:
                after = max(after, change.through_sequence)
            elif sequences:
                after = max(after, opening)
            elif earlier := bisect_right(self._message_times, change.occurred_at or DAWN):
                after = max(after, self.messages[earlier - 1].sequence)
            if change.is_final:
                after = max([after, *sequences])
            placed.append(((after, 1, opening, order), change))
        return placed


class CatchUps:
    """Finds the stretch around a frame, and remembers it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._found: list[tuple[Stretch, int]] = []
        """Each with the frame count at which it could still grow, or NEVER once it cannot."""

    def around(self, frame: int) -> Stretch | None:
        count = self._ledger.count
        if not 1 <= frame <= count or not self._is_catch_up(frame):
            return None
        found = self._found
        position = bisect_left(found, frame, key=lambda entry: entry[0].last)
        if position < len(found) and found[position][0].first <= frame:
            stretch, good_until = found[position]
            if count <= good_until:
                return stretch
        first, _ = self._reach(frame, -1, count)
        last, is_open = self._reach(frame, 1, count)
        start = bisect_left(found, first, key=lambda entry: entry[0].last)
        known = found[start][0] if start < len(found) and found[start][0].first == first else None
        stretch = known if known and known.last == last else Stretch(self._ledger, first, last)
        entry = (stretch, count if is_open else NEVER)
        self._found = [*found[:start], entry, *found[start + bool(known) :]]
        return stretch

    def _reach(self, frame: int, direction: int, count: int) -> tuple[int, bool]:
        """The farthest catch-up frame with nothing live in between, and whether frames ran out."""
        edge = frame
        while 1 <= (frame := frame + direction) <= count:
            if self._is_catch_up(frame):
                edge = frame
            elif self._ledger.kind_of(frame) in _LIVE_KINDS or any(
                rows_of(self._ledger, frame, frame)
            ):
                return edge, False
        return edge, True

    def _is_catch_up(self, frame: int) -> bool:
        ledger = self._ledger
        kind = ledger.kind_of(frame)
        if kind not in ("saved", "page", "read") or not ledger.traits.has_server:
            return False
        messages, changes = rows_of(ledger, frame, frame)
        rows: list[Row] = [*messages, *changes]
        if not rows:
            return False
        if kind == "page" or len({row.turn_id for row in rows}) > 1 or ledger.is_draining(frame):
            return True
        follows_previews = frame > 1 and ledger.kind_of(frame - 1) == "preview"
        return len(rows) > _MOST_ROWS_IN_A_LIVE_FRAME and not follows_previews
