"""Every look that each entry ever had, stamped with the stops between which it had it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import Draft, PreviewLog
from replayscope.core.query.navigation import Axis
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.query.window import Window
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.conversation.entry import Entry
from replayscope.present.media.html_entries import EntryWriter, can_open
from replayscope.present.text import inert

_TAIL = 0
"""Stands for a message's sequence, for what follows the last message."""
_Slot = tuple[int, Hashable, int]
"""A message's sequence, an entry's key, and which use of that key it is."""


class Stamped(Struct, omit_defaults=True):
    name: int
    """The same for each look of one entry."""
    since: int
    html: str
    until: int | None = None
    opened: str = ""
    is_gone: bool = False
    """Discarded or withdrawn."""
    inside: list[int] = field(default_factory=list)
    """The sub-agents that it is folded into."""
    grows: int | None = None
    """Which preview's text belongs in it."""


class Growth(Struct):
    text: str
    stops: list[int]
    lengths: list[int]
    """In UTF-16 units, as a browser counts."""


class Stamper:
    """Draws again only the messages that each frame can have changed."""

    def __init__(
        self, window: Window, axis: Axis, writer: EntryWriter, tidy: Callable[[str], str] | None
    ):
        self._window, self._history, self._axis = window, window.history, axis
        self._writer, self._tidy = writer, tidy
        self._alive: dict[int, dict[_Slot, tuple[Entry, Stamped]]] = {}
        self._all: list[tuple[_Slot, Stamped]] = []
        self._names: dict[Hashable, int] = {}
        self._changing: dict[str | None, dict[int, Message]] = {}
        """By turn, the messages that show something of how it is going."""
        self._growths: dict[PreviewLog, int] = {}
        self.size = 0

    def _moments(self) -> Iterator[Moment]:
        """Each, but of a run of deltas only the first: the page makes the rest from the text."""
        history, moment, until = self._history, self._window.first.moment, self._window.last.moment
        while moment < until:
            yield moment
            step = history.steps.of_frame(moment.frame)
            if moment.frame and not moment.row and history.steps.kind(step) == "preview":
                moment = Moment(history.steps.frames(step)[-1])
            moment = history.moments.after(moment)
        yield until

    def stamp(self) -> Iterator[None]:
        """Yields after each moment, so that the caller can give up."""
        before: Snapshot | None = None
        for moment in self._moments():
            snapshot = self._history.at(moment)
            conversation, stop = self._conversation(snapshot), self._axis.stop_of(moment)
            for message in self._touched(before, conversation) if before else ():
                sections = conversation.nesting.numbers_of(message)
                self._redraw(
                    message,
                    [e for n in sections for e in conversation.section(n)],
                    conversation,
                    stop,
                )
            self._redraw(None, conversation.section(len(conversation) - 1), conversation, stop)
            before = snapshot
            yield

    def _conversation(
        self, snapshot: Snapshot, opened: list[Hashable] | None = None
    ) -> Conversation:
        return Conversation(
            self._history,
            snapshot,
            discarded=True,
            opened=opened,
            tidy=self._tidy,
            window=self._window,
            ages=False,  # They would change with every frame.
        )

    def _folded(self, entry: Entry, conversation: Conversation, message: Message | None) -> Entry:
        """A sub-agent that is folded shows its report, which is otherwise among its messages."""
        if entry.kind != "agent" or message is None:
            return entry
        around = conversation.nesting.lineage(message.thread_id)
        folded = self._conversation(conversation.snapshot, around)
        entries = (e for n in folded.nesting.numbers_of(message) for e in folded.section(n))
        return next((each for each in entries if each.key == entry.key), entry)

    def _touched(self, before: Snapshot, conversation: Conversation) -> Iterable[Message]:
        history, now, top = self._history, conversation.snapshot, conversation.nesting.top
        steps, first, last = history.steps, before.moment.frame + 1, now.frame
        if now.stretch or before.stretch:
            stretch = now.stretch or before.stretch
            rows = stretch.rows[before.moment.row : now.moment.row or None] if stretch else []
        else:
            rows = [
                *steps.messages(first, last),
                *steps.additions(first, last),
                *steps.changes(first, last),
            ]
        found = [row for row in rows if isinstance(row, Message)]
        for message in found[:]:
            answered = (block.tool_use_id for block in blocks.outlines(message.raw_content))
            calls = (history.tools.call(each, message, now) for each in answered if each)
            found += (call.message for call in calls if call)
        found += (message for each in steps.withdrawals(first, last) for message in each.messages)
        unsaved: list[PreviewLog | Draft] = [*before.preview_logs, *before.drafts]
        gone = (each for each in unsaved if each.ended <= last)
        edges = [*(each.after_sequence for each in gone), *(each.stands_at for each in found)]
        edges += (each.through_sequence - 1 for each in now.compactions if each.frame >= first)
        for edge in edges:  # What stands between two messages is drawn with the second.
            found += _after(top, edge)
        found += [m for each in found if each.place for m in _beside(top, each)]
        turn_ids = {row.turn_id for row in (*rows, *found)} | {log.id for log in now.turn_logs[-3:]}
        if before.turn_logs and now.turn_number(before.turn_logs[-1].id) != len(before.turn_logs):
            turn_ids = set(self._changing)  # An earlier turn has come, so the numbers have moved.
        found += (m for turn_id in turn_ids for m in self._changing.get(turn_id, {}).values())
        return {message.sequence: message for message in found}.values()

    def _name(self, key: Hashable) -> int:
        return self._names.setdefault(key, len(self._names))

    def _redraw(
        self, message: Message | None, entries: list[Entry], conversation: Conversation, stop: int
    ) -> None:
        sequence = message.sequence if message else _TAIL
        was, now = self._alive.get(sequence, {}), {}
        growing: dict[Hashable, PreviewLog] = {
            ("preview", id(log)): log for log in conversation.snapshot.preview_logs
        }
        is_in_order = True
        for slot, entry in _slotted(sequence, entries):
            log = growing.get(entry.key) if entry.kind == "preview" else None
            entry = entry._replace(parts=(), subject="") if log else entry
            is_gone = _is_gone(entry, conversation.snapshot)
            is_same = slot in was and was[slot][0] == entry and was[slot][1].is_gone == is_gone
            # The tail is read in the order of writing, so what follows a new look is new too.
            is_in_order = is_in_order and (is_same or message is not None)
            if is_same and is_in_order:
                now[slot] = was.pop(slot)
                continue
            stamped = self._stamped(entry, conversation, message, stop)
            stamped.is_gone = is_gone
            stamped.grows = self._growths.setdefault(log, len(self._growths)) if log else None
            now[slot] = (entry, stamped)
            self._all.append((slot, stamped))
        for _, stamped in was.values():
            stamped.until = stop
        self._alive[sequence] = now
        if message:
            self._changing.get(message.turn_id, {}).pop(sequence, None)
            for entry in entries:
                is_unanswered = entry.kind == "tool" and entry.tone not in ("good", "error")
                if is_unanswered or entry.kind in ("turn", "agent", "notice"):
                    self._changing.setdefault(entry.turn_id or message.turn_id, {})[sequence] = (
                        message
                    )

    def _stamped(
        self, entry: Entry, conversation: Conversation, message: Message | None, stop: int
    ) -> Stamped:
        closed = self._writer.in_explorer(self._folded(entry, conversation, message), is_open=False)
        stamped = Stamped(self._name(entry.key), stop, closed)
        stamped.opened = self._writer.in_explorer(entry, is_open=True) if can_open(entry) else ""
        if self._tidy:
            stamped.html, stamped.opened = self._tidy(stamped.html), self._tidy(stamped.opened)
        if message and entry.depth and conversation.nesting.top:
            stamped.inside = list(map(self._name, conversation.nesting.lineage(message.thread_id)))
        self.size += len(stamped.html) + len(stamped.opened)
        return stamped

    def in_reading_order(self) -> list[Stamped]:
        """That of the last moment. What did not last until then stands before its message."""
        conversation = self._conversation(self._window.last)
        places: dict[Any, int] = {}
        for number in range(len(conversation) - 1):
            if message := conversation.nesting[number].message:
                places.setdefault(message.sequence, len(places))
                for entry in conversation.section(number):
                    places.setdefault((message.sequence, entry.key), len(places))
        tail = len(places)

        def place(pair: tuple[_Slot, Stamped]) -> int:
            (sequence, key, _), _ = pair
            return places.get((sequence, key), places.get(sequence, tail))

        return [stamped for _, stamped in sorted(self._all, key=place)]

    def growths(self) -> list[Growth]:
        return [self._growth(log) for log in self._growths]

    def _growth(self, log: PreviewLog) -> Growth:
        until = self._window.last.frame
        frames = [
            f for first, _, count in log.runs for f in range(first, first + count) if f <= until
        ]
        pieces = [inert(log.text_between(a + 1, b)) for a, b in pairwise([0, *frames])]
        lengths, total = [], 0
        for piece in pieces:
            lengths.append(total := total + len(piece.encode("utf-16-le")) // 2)
        return Growth("".join(pieces), [self._axis.stop_of(Moment(f)) for f in frames], lengths)


def _is_gone(entry: Entry, snapshot: Snapshot) -> bool:
    """What tells of a turn goes with the last of its messages."""
    is_about_turn = isinstance(entry.key, tuple) and entry.key[0] in ("turn", "request", "end")
    log = snapshot.turn_log(entry.turn_id) if is_about_turn else None
    if log and log.messages and snapshot.sees(log.messages[0]):
        return all(map(snapshot.withdrawal_of, filter(snapshot.sees, log.messages)))
    return entry.kind == "discarded"


def _after(messages: Sequence[Message], sequence: int) -> list[Message]:
    index = bisect_right(messages, sequence, key=attrgetter("stands_at"))
    return list(messages[index : index + 1])


def _beside(messages: Sequence[Message], message: Message) -> list[Message]:
    """What follows a message that was put among the others."""
    index = bisect_right(messages, message.order, key=attrgetter("order"))
    return list(messages[index : index + 1])


def _slotted(sequence: int, entries: list[Entry]) -> Iterator[tuple[_Slot, Entry]]:
    uses = Counter[Hashable]()
    for entry in entries:
        uses[entry.key] += 1
        yield (sequence, entry.key, uses[entry.key]), entry
