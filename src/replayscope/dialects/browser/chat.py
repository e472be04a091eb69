"""The list of messages in a browser, whose edits become messages, additions and withdrawals."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter

from msgspec import Struct, field

from replayscope.core.json_values import Object, dumps_to_keep
from replayscope.core.model.events import (
    MAIN,
    UNNUMBERED,
    Event,
    Message,
    Place,
    Update,
    Withdrawal,
)
from replayscope.dialects.names import Names


class Held(Struct, eq=False):
    """A message as the client holds it. It has its rank from its start, long before it is saved."""

    id: str
    role: str
    turn_id: str | None
    thread_id: str
    rank: float
    blocks: list[Object] = field(default_factory=list)
    saved: Message | None = None


class Chat:
    """What the exchanges of one session share. A dialect adds what it must remember."""

    def __init__(self) -> None:
        self.names, self.turn_names = Names(), Names()
        self.now: datetime | None = None
        self._ranks = 0
        self._in_line: list[tuple[float, Message]] = []
        """The messages that went last when they were saved, with their ranks."""

    def begin(self, name: str, role: str, turn_id: str | None, thread_id: str = MAIN) -> Held:
        self._ranks += 1
        return Held(name, role, turn_id, thread_id, self._ranks)

    def _message(self, held: Held, blocks: list[Object]) -> Message:
        head = (held.id, UNNUMBERED, held.role, dumps_to_keep(blocks), held.turn_id, self.now)
        return Message(*head, None, None, held.thread_id)

    def add(self, held: Held, blocks: list[Object]) -> Update:
        """Save it, or add to it if it has been saved."""
        held.blocks += blocks
        message, in_line = self._message(held, blocks), self._in_line
        if held.saved:
            return Update(additions=(message,))
        held.saved = message
        if in_line and held.rank < in_line[-1][0]:
            before = bisect_right(in_line, held.rank, key=itemgetter(0))
            message.place = Place(in_line[before - 1][1] if before else None, held.rank)
        else:
            in_line.append((held.rank, message))
        return Update((message,))

    def is_last(self, held: Held) -> bool:
        return not self._in_line or held.rank >= self._in_line[-1][0]

    def rewrite(self, held: Held, blocks: list[Object], reason: str | None = None) -> list[Event]:
        """Where it stands. Without a reason it is only an update, and nothing is taken back."""
        old, held.blocks = held.saved, []
        if old is None:
            return [self.add(held, blocks)]
        held.blocks, held.saved = list(blocks), self._message(held, blocks)
        held.saved.place = old.place or Place(old)
        return [Withdrawal([held.id], reason or "an update", not reason), Update((held.saved,))]

    @staticmethod
    def withdraw(gone: Iterable[Held], reason: str | None) -> list[Event]:
        names = []
        for held in gone:
            names += [held.id] if held.saved else []
            held.blocks, held.saved = [], None
        return [Withdrawal(names, reason or "an update", not reason)] if names else []
