"""The state at a moment: a view of the ledger, found by bisection and never copied."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol, overload

from msgspec import Struct, structs

from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import Object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import MAIN, Change, Compaction, Message, ModelCall, Thread
from replayscope.core.model.facts import (
    NEVER,
    Attempt,
    Draft,
    PreviewLog,
    TurnLog,
    Withdrawn,
    stamped_by,
)
from replayscope.core.model.state import value_of
from replayscope.core.query.catch_up import CatchUps, Row, saved_time
from replayscope.core.query.ordering import Ordering, Standing, turn_key
from replayscope.core.query.turns import Turn, retries, since_reopening, turn_from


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


class View[T](Sequence[T]):
    """The first items of a list that only grows, read like a list of its own."""

    def __init__(self, items: Any, length: int, present: Callable[[Any], T] | None):
        self._items, self._length, self._present = items, length, present

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        positions = range(self._length)
        if isinstance(index, slice) and type(self._items) is list and index.step is None:
            items = self._items[positions[index].start : positions[index].stop]
            return list(map(self._present, items)) if self._present else items
        if isinstance(index, slice):
            return [self[position] for position in positions[index]]
        item = self._items[positions[index]]
        return self._present(item) if self._present else item

    def __iter__(self) -> Iterator[T]:
        items = islice(self._items, self._length)
        return map(self._present, items) if self._present else iter(items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | View) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 20 else f"{self[:20]!r} and {len(self) - 20:,} more"


class Indexes(Protocol):
    ledger: Ledger
    catch_ups: CatchUps
    ordering: Ordering


class Snapshot:
    def __init__(self, indexes: Indexes, moment: Moment, present: datetime | None = None) -> None:
        """`present` is the time now, if the history is live."""
        self.ledger, self.ordering = indexes.ledger, indexes.ordering
        self.moment = moment
        self.stretch = indexes.catch_ups.around(moment.frame + 1) if moment.row else None
        self._present = present if moment.frame == self.ledger.count else None

    @property
    def frame(self) -> int:
        return self.stretch.last if self.stretch else self.moment.frame

    @property
    def reconstructed(self) -> bool:
        """Whether this is a moment inside a page or catch-up, which no client saw as such."""
        return self.stretch is not None

    @property
    def is_mid_cut(self) -> bool:
        return self.ledger.is_mid_cut(self.moment.frame)

    def withdrawal_of(self, message: Message) -> Withdrawn | None:
        withdrawn = self.ledger.withdrawal_by_sequence.get(message.sequence)
        return withdrawn if withdrawn and withdrawn.frame <= self.moment.frame else None

    def holds(self, message: Message) -> bool:
        """Whether it has come, and has not been withdrawn."""
        return self.sees(message) and not self.withdrawal_of(message)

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

    @property
    def state_version(self) -> int:
        """How often the state has been set or changed."""
        return stamped_by(self.ledger.states, self.moment.frame)

    @cached_property
    def state(self) -> Any:
        """The JSON value that the agent shares with its client. None if it shares none."""
        return value_of(self.ledger.states, self.state_version)

    @cached_property
    def messages(self) -> Sequence[Message]:
        """Those of every thread, without the withdrawn."""
        ledger, (frame, row) = self.ledger, self.moment
        present = self.whole if ledger.additions else None
        if self.frame >= ledger.messages_unordered_from:
            standing = self.ordering.messages(frame, self.stretch, row)
            return View(standing, len(standing), present)
        added = self.stretch.message_counts[row] if self.stretch else 0
        return View(ledger.messages, stamped_by(ledger.messages, frame) + added, present)

    @cached_property
    def withdrawn(self) -> list[Message]:
        """The messages that have been taken back, by sequence."""
        known = self.ledger.withdrawals[: stamped_by(self.ledger.withdrawals, self.moment.frame)]
        messages = (self.whole(message) for each in known for message in each.messages)
        return sorted(messages, key=lambda message: message.sequence)

    def pieces_of(self, message: Message) -> list[Message]:
        """The message as it first came, and each addition to it so far."""
        additions = self.ledger.additions_by_sequence.get(message.sequence, ())
        first = self.ledger.message_by_sequence[message.sequence]
        return [first, *additions[: stamped_by(additions, self.frame)]]

    def whole(self, message: Message) -> Message:
        """The message with every block that had come by now."""
        if message.sequence not in self.ledger.additions_by_sequence:
            return message
        pieces = self.pieces_of(message)
        inner = (piece.raw_content.strip()[1:-1].strip() for piece in pieces)
        return structs.replace(pieces[0], raw_content=b"[" + b",".join(filter(None, inner)) + b"]")

    @cached_property
    def threads(self) -> list[Thread]:
        """The main one first."""
        found = {MAIN: Thread(MAIN)}
        for thread in self.ledger.threads[: stamped_by(self.ledger.threads, self.frame)]:
            was = found.get(thread.id, thread)
            found[thread.id] = Thread(
                thread.id,
                thread.parent_id or was.parent_id,
                thread.call_id or was.call_id,
                thread.title or was.title,
                was.frame,
            )
        return list(found.values())

    @cached_property
    def _turn_logs(self) -> tuple[Any, int]:
        ledger, (frame, row) = self.ledger, self.moment
        stretch, length = self.stretch, stamped_by(ledger.turns, frame)
        if self.frame >= ledger.turns_unordered_from or (stretch and not stretch.keeps_turn_order):
            standing = self.ordering.turns(frame, stretch, row)
            return standing, len(standing)
        return ledger.turns, length + (bisect_right(stretch.turn_ranks, row) if stretch else 0)

    @property
    def turns_as_they_came(self) -> Sequence[TurnLog]:
        return View(self.ledger.turns, stamped_by(self.ledger.turns, self.frame), None)

    @property
    def highest_sequence(self) -> int:
        return self.messages[-1].stands_at if self.messages else 0

    def turn_of(self, turn_id: str) -> TurnLog:
        """The turn that a fact of this history names."""
        return self.ledger.turn_by_id[turn_id]

    def turn_log(self, turn_id: str | None) -> TurnLog | None:
        log = self.ledger.turn_by_id.get(turn_id or "")
        return log if log and log.frame <= self.frame else None

    @property
    def turn_logs(self) -> Sequence[TurnLog]:
        return View(*self._turn_logs, None)

    @property
    def turns(self) -> Sequence[Turn]:
        return View(*self._turn_logs, self.turn)

    def turn_number(self, turn_id: str | None) -> int | None:
        """The turn's place among the turns so far, from 1."""
        log, (logs, length) = self.turn_log(turn_id), self._turn_logs
        if log is None or not isinstance(logs, Standing):
            return log.position + 1 if log and log.position < length else None
        number = logs.index_of_key(turn_key(log, list(filter(self.sees, log.messages))))
        return number if number and logs[number - 1] is log else None

    def turn(self, log: TurnLog) -> Turn:
        changes, attempts, calls = (
            self.changes_of(log),
            self.attempts_of(log),
            self._told_calls(log),
        )
        return turn_from(self.ledger, log, changes, attempts, calls, self._now_by)

    def _now_by(self, is_server_clock: bool) -> datetime | None:
        return self.server_now if is_server_clock else self.now

    def _told_calls(self, log: TurnLog) -> Sequence[ModelCall]:
        if not log.model_calls:
            return ()
        known = log.model_calls[: stamped_by(log.model_calls, self.moment.frame)]
        return list({call.key: call for call in known}.values())

    def model_calls_of(self, log: TurnLog) -> Sequence[ModelCall]:
        """Where a format gives usage only for a turn, that is one model call."""
        if log.model_calls:
            return self._told_calls(log)
        turn = self.turn(log)
        if turn.usage is None:
            return ()
        model = string_field(turn.provenance or {}, "served_model")
        call = ModelCall(log.id, log.id, MAIN, None, model, turn.usage, turn.stop_reason)
        call.sent_at, call.ended_at, call.frame = turn.began_at, turn.ended_at, log.frame
        return [call]

    @property
    def model_calls(self) -> list[ModelCall]:
        return [call for log in self.turn_logs for call in self.model_calls_of(log)]

    def changes_of(self, log: TurnLog) -> list[Change]:
        return [change for change in log.changes if self.sees(change)]

    def attempts_of(self, log: TurnLog) -> Sequence[Attempt]:
        return log.attempts and log.attempts[: stamped_by(log.attempts, self.moment.frame)]

    def retries_of(self, log: TurnLog) -> list[Attempt]:
        return retries(self.attempts_of(log), log.changes) if len(log.attempts) > 1 else []

    def final_of(self, log: TurnLog) -> Change | None:
        """The change that has ended the turn, if one has."""
        if log.has_reopened:
            return next((c for c in since_reopening(self.changes_of(log)) if c.is_final), None)
        return log.final if log.final and self.sees(log.final) else None

    @property
    def all_previews(self) -> Sequence[PreviewLog]:
        """Every preview that had begun by now, whether or not it has gone."""
        logs = self.ledger.previews.all
        return View(logs, stamped_by(logs, self.moment.frame), None)

    @property
    def all_drafts(self) -> Sequence[Draft]:
        drafts = self.ledger.drafts.all
        return View(drafts, stamped_by(drafts, self.moment.frame), None)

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

    @property
    def now(self) -> datetime | None:
        """Until when what is open has lasted, on the clock of the frames."""
        return self._present or self.time

    @cached_property
    def server_now(self) -> datetime | None:
        """The same on the clock of saved rows: the newest one's time, and the wait since."""
        ledger, now = self.ledger, self.now
        if self.stretch or not ledger.has_arrival_times or now is None:
            return now
        newest = []
        for rows in (ledger.messages, ledger.changes):
            known = stamped_by(rows, self.frame)
            for row in rows[max(0, known - 1) : known]:
                if (saved := saved_time(row)) and (arrived := ledger.time_of(row.frame)):
                    with suppress(OverflowError):  # A time at the very edge of the calendar.
                        newest.append(saved + (now - arrived))
        return max(newest, default=None)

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
            "messages": fields(
                messages, "id", "sequence", "turn_id", "thread_id", "role", "content"
            ),
            "turns": fields(turns, "id", "status", "attempt", "stop_reason", "error", "usage"),
            "previews": fields(previews, "turn_id", "attempt", "kind", "text"),
            "drafts": fields(drafts, "turn_id", "attempt", "seq", "content"),
            "state": self.state if only is None else None,
        }
