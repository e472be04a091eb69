"""The order of reading: each open sub-agent's messages follow the call that started it."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Hashable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.model.events import Message, Order, Thread
from replayscope.core.model.facts import NEVER
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot

_order = attrgetter("order")


class Section(NamedTuple):
    """Some blocks of a message, or the line of a sub-agent that no known call started."""

    message: Message | None
    previous: Message | None = None
    depth: int = 0
    positions: range = range(NEVER)
    thread: Thread | None = None


class _Stretch(NamedTuple):
    messages: Sequence[Message]
    indexes: range
    depth: int
    positions: range
    """From which block of its first message, and until which of its last."""
    thread: Thread | None = None


class Nesting:
    """Only sub-agents cost anything, so a section of a long session is found at once."""

    def __init__(
        self,
        history: History,
        snapshot: Snapshot,
        conversation: str | None,
        opened: Container[Hashable] | None,
    ) -> None:
        self._history, self._snapshot, self._opened = history, snapshot, opened
        self.top = history.threads.messages(snapshot, conversation)
        self._threads = {thread.id: thread for thread in snapshot.threads}
        self.keys: dict[str, tuple[Hashable, ...]] = {}
        """By thread, the key of the entry that opens it."""
        self._children: dict[str | None, list[tuple[Order, int, str]]] = {}
        for thread in self._threads.values():
            self._place(thread, conversation)
        self.threads_by_key = {key: self._threads[name] for name, key in self.keys.items()}
        self._stretches = list(self._walk(conversation, self.top, 0))
        self._starts = list(accumulate((len(s.indexes) for s in self._stretches), initial=0))

    def _place(self, thread: Thread, conversation: str | None) -> None:
        parent = self._threads.get(thread.parent_id or "")
        if parent is None:
            return
        if call := self._history.tools.starter(thread, self._snapshot):
            message, position = call.message, call.place
        elif own := self._history.threads.messages(self._snapshot, thread.id):
            message, position = own[0], NEVER
        else:
            return
        if (message.sequence, position) in self.keys.values():  # A call's id was used again.
            position = NEVER
        is_called = position != NEVER
        self.keys[thread.id] = (message.sequence, position) if is_called else ("thread", thread.id)
        owner = parent.id if parent.parent_id or conversation else None
        self._children.setdefault(owner, []).append((message.order, position, thread.id))

    def is_open(self, key: Hashable) -> bool:
        return self._opened is None or (key in self._opened) == bool(self.top)

    def _walk(
        self, owner: str | None, messages: Sequence[Message], depth: int
    ) -> Iterator[_Stretch]:
        start = first_block = 0
        for order, position, name in sorted(self._children.get(owner, ())):
            is_open, is_called = self.is_open(self.keys[name]), position != NEVER
            if is_called and not is_open:
                continue
            stop = bisect_right(messages, order, key=_order)
            yield _Stretch(messages, range(start, stop), depth, range(first_block, position + 1))
            start, first_block = (stop - 1, position + 1) if is_called else (stop, 0)
            if not is_called:
                yield _Stretch((), range(1), depth, range(0), self._threads[name])
            if is_open:
                own = self._history.threads.messages(self._snapshot, name)
                yield from self._walk(name, own, depth + 1)
        yield _Stretch(messages, range(start, len(messages)), depth, range(first_block, NEVER))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> Section:
        place = bisect_right(self._starts, number) - 1
        messages, indexes, depth, positions, thread = self._stretches[place]
        if thread:
            return Section(None, depth=depth, thread=thread)
        index = indexes[number - self._starts[place]]
        first = positions.start if index == indexes[0] else 0
        stop = positions.stop if index == indexes[-1] else NEVER
        previous = messages[index - 1] if index else None
        return Section(messages[index], previous, depth, range(first, stop))

    def number_of(self, message: Message, position: int = 0) -> int | None:
        """The section of a block, unless it is folded away."""
        return next((n for n in self.numbers_of(message) if position in self[n].positions), None)

    def numbers_of(self, message: Message) -> list[int]:
        """Its sections. There are several if a sub-agent stands between two of its blocks."""
        numbers = []
        for start, stretch in zip(self._starts, self._stretches, strict=False):
            index = bisect_left(stretch.messages, message.order, key=_order)
            is_in = index in stretch.indexes and not stretch.thread
            if is_in and stretch.messages[index].sequence == message.sequence:
                numbers.append(start + index - stretch.indexes.start)
        return numbers

    def number_after(self, sequence: int) -> int:
        """The section of the first message at the top that follows this sequence."""
        index = bisect_right(self.top, sequence, key=attrgetter("stands_at"))
        number = self.number_of(self.top[index]) if index < len(self.top) else None
        return len(self) if number is None else number

    def lineage(self, thread_id: str) -> list[Hashable]:
        """The keys of the entries that hold a thread."""
        keys: list[Hashable] = []
        while thread_id in self.keys and self.keys[thread_id] not in keys:
            keys.append(self.keys[thread_id])
            thread_id = self._threads[thread_id].parent_id or ""
        return keys
