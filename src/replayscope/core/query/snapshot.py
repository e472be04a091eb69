"""The state at a moment: a view of the ledger, found by bisection and never copied."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, overload

from msgspec import Struct, structs

from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import Object
from replayscope.core.model.events import Change, Compaction, Message
from replayscope.core.model.facts import NEVER, Attempt, Draft, PreviewLog, TurnLog, stamped_by
from replayscope.core.query.catch_up import Row, Stretch, saved_time
from replayscope.core.query.turns import Turn, retries, turn_from

T = TypeVar("T")


class Moment(NamedTuple):
    """After `frame` frames and, if reconstructed, `row` rows of the catch-up that follows."""

    frame: int
    row: int = 0


class Preview(Struct, frozen=True):
    """Disposable text built from deltas. `gap` says that fragments may be missing."""

    turn_id: str
    attempt: int | None
    kind: str
    text: str
    gap: bool = False
    tool_name: str | None = None


class View(Sequence[T]):
    """The first items of a list that only grows, read like a list of its own."""

    def __init__(self, items: Sequence[Any], length: int, present: Callable[[Any], T] | None):
        self._items, self._length, self._present = items, length, present

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        positions = range(self._length)
        if isinstance(index, slice):
            return [self[position] for position in positions[index]]
        item = self._items[positions[index]]
        return self._present(item) if self._present else item

    def __iter__(self) -> Iterator[T]:
        items = self._items[: self._length]
        return map(self._present, items) if self._present else iter(items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | View) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 20 else f"{self[:20]!r} and {len(self) - 20:,} more"


class Snapshot:
    def __init__(self, ledger: Ledger, moment: Moment, stretch: Stretch | None = None) -> None:
        self.ledger = ledger
        self.moment = moment
        self.stretch = stretch

    @property
    def frame(self) -> int:
        return self.stretch.last if self.stretch else self.moment.frame

    @property
    def reconstructed(self) -> bool:
        """Whether this is a moment inside a page or catch-up, which no client saw as such."""
        return self.stretch is not None

    def sees(self, row: Row) -> bool:
        if row.frame <= self.moment.frame:
            return True
        return self.stretch is not None and self.stretch.rank.get(id(row), NEVER) <= self.moment.row

    @property
    def cursor(self) -> str | None:
        known = bisect_right(self.ledger.cursor_frames, self.moment.frame)
        return self.ledger.cursors[known - 1] if known else None

    @property
    def session(self) -> Object:
        """The server's description of the session, if a drain recorded one."""
        return self.ledger.session_at(self.frame)

    @cached_property
    def messages(self) -> Sequence[Message]:
        ledger = self.ledger
        rows, length = ledger.messages, stamped_by(ledger.messages, self.moment.frame)
        added = self.stretch.message_counts[self.moment.row] if self.stretch else 0
        if self.frame >= ledger.messages_unordered_from:
            rows = rows[:length] + (self.stretch.messages[:added] if self.stretch else [])
            rows.sort(key=lambda message: message.sequence)
        return View(rows, length + added, self.whole if ledger.parts else None)

    def whole(self, message: Message) -> Message:
        """The message with every part that had come by now."""
        parts = self.ledger.parts_by_sequence.get(message.sequence)
        if not parts:
            return message
        pieces = [message, *parts[: stamped_by(parts, self.frame)]]
        inner = (piece.raw_content.strip()[1:-1].strip() for piece in pieces)
        return structs.replace(message, raw_content=b"[" + b",".join(filter(None, inner)) + b"]")

    @cached_property
    def _turn_logs(self) -> tuple[list[TurnLog], int]:
        ledger = self.ledger
        logs, length = ledger.turns, stamped_by(ledger.turns, self.moment.frame)
        if self.stretch:
            added = bisect_right(self.stretch.turn_ranks, self.moment.row)
            logs, length = logs[:length] + self.stretch.turns[:added], length + added
        if self.frame >= ledger.turns_unordered_from:
            keys, highest = {}, 0
            for log in logs[:length]:
                seen = [message.sequence for message in log.messages if self.sees(message)]
                keys[log.id] = (min(seen), 0) if seen else (highest, 1)
                highest = max(highest, keys[log.id][0])
            logs = sorted(logs[:length], key=lambda log: keys[log.id])
        return logs, length

    @property
    def turn_logs(self) -> Sequence[TurnLog]:
        return View(*self._turn_logs, None)

    @property
    def turns(self) -> Sequence[Turn]:
        return View(*self._turn_logs, self.turn)

    @cached_property
    def _turn_numbers(self) -> dict[str, int]:
        return {log.id: number for number, log in enumerate(self.turn_logs, 1)}

    def turn_number(self, turn_id: str | None) -> int | None:
        """The turn's place among the turns so far, from 1."""
        log = self.ledger.turn_by_id.get(turn_id or "")
        if log is None or log.frame > self.frame:
            return None
        logs, length = self._turn_logs
        if log.position < length and logs[log.position] is log:
            return log.position + 1
        return self._turn_numbers.get(log.id)

    def turn(self, log: TurnLog) -> Turn:
        return turn_from(self.ledger, log.id, self.changes_of(log), self.attempts_of(log))

    def changes_of(self, log: TurnLog) -> list[Change]:
        return [change for change in log.changes if self.sees(change)]

    def attempts_of(self, log: TurnLog) -> Sequence[Attempt]:
        return log.attempts and log.attempts[: stamped_by(log.attempts, self.moment.frame)]

    def retries_of(self, log: TurnLog) -> list[Attempt]:
        return retries(self.attempts_of(log), log.changes) if len(log.attempts) > 1 else []

    def has_ended(self, log: TurnLog) -> bool:
        return log.final is not None and self.sees(log.final)

    @property
    def preview_logs(self) -> list[PreviewLog]:
        alive = self.ledger.previews.alive_at(self.moment.frame)
        return [log for log in alive if log.ended > self.frame] if self.stretch else alive

    @property
    def previews(self) -> list[Preview]:
        return [self.preview(log) for log in self.preview_logs]

    def preview(self, log: PreviewLog) -> Preview:
        frame = self.moment.frame
        text = log.text_at(frame)
        return Preview(
            log.turn_id, log.attempt, log.kind, text, log.gap_frame <= frame, log.tool_name
        )

    @property
    def drafts(self) -> list[Draft]:
        return self.ledger.drafts.alive_at(self.moment.frame)

    @cached_property
    def compactions(self) -> list[Compaction]:
        known = self.ledger.compactions[: stamped_by(self.ledger.compactions, self.frame)]
        return list({compaction.id: compaction for compaction in known}.values())

    @property
    def time(self) -> datetime | None:
        if self.stretch:
            return saved_time(self.stretch.rows[self.moment.row - 1])
        return self.ledger.time_of(self.frame)

    def to_json(self, only: Sequence[Message | PreviewLog | Draft] | None = None) -> Object:
        """With `only`, just those messages, previews and drafts, and their turns."""
        lazy = self.lazy_json(only)
        return {
            key: list(each) if isinstance(each, Iterator) else each for key, each in lazy.items()
        }

    def lazy_json(self, only: Sequence[Message | PreviewLog | Draft] | None = None) -> Object:
        """With iterators for its lists, so that a large one can be written a piece at a time."""
        messages, turns, logs, drafts = self.messages, self.turns, self.preview_logs, self.drafts
        if only is not None:
            kept, turn_ids = set(only), {item.turn_id for item in only}
            messages = [message for message in messages if message in kept]
            turns = [turn for turn in turns if turn.id in turn_ids]
            logs = [log for log in logs if log in kept]
            drafts = [draft for draft in drafts if draft.turn_id in turn_ids]
        previews = [self.preview(log) for log in logs]

        def fields(items: Sequence[Any], *names: str) -> Iterator[Object]:
            return ({name: getattr(item, name) for name in names} for item in items)

        return {
            "frame": self.frame,
            "cursor": self.cursor,
            "reconstructed": self.reconstructed,
            "messages": fields(messages, "id", "sequence", "turn_id", "role", "content"),
            "turns": fields(turns, "id", "status", "attempt", "stop_reason", "error", "usage"),
            "previews": fields(previews, "turn_id", "attempt", "kind", "text"),
            "drafts": fields(drafts, "turn_id", "attempt", "seq", "content"),
        }
