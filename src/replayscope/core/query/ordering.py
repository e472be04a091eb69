"""Messages and turns in the order of the conversation, where that is not the order they came in."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import Message
from replayscope.core.model.facts import NEVER, TurnLog, frame_of, stamped_by
from replayscope.core.query.catch_up import Stretch

type Place[T] = tuple[Any, int, int, T]
"""What an item sorts by, the stamp from which it stands there, the one until which, and itself."""
_BRANCHES = 48
_STRETCHES_KEPT = 4


class Lineup[T]:
    """Items that come and go. Finds the nth at any stamp by descending a tree of sorted stamps."""

    def __init__(self, places: list[Place[T]]) -> None:
        self.places = sorted(places, key=itemgetter(0))
        since, until = (list(map(itemgetter(field), self.places)) for field in (1, 2))
        self._levels: list[tuple[int, list[tuple[list[int], list[int]]]]] = []
        size = 1
        while size < len(places) or not self._levels:
            size *= _BRANCHES
            groups = (slice(start, start + size) for start in range(0, len(places) or 1, size))
            stamps = [(sorted(since[g]), sorted(filter(NEVER.__gt__, until[g]))) for g in groups]
            self._levels.insert(0, (size, stamps))

    def count(self, stamp: int) -> int:
        since, until = self._levels[0][1][0]
        return bisect_right(since, stamp) - bisect_right(until, stamp)

    def nth(self, stamp: int, number: int) -> Place[T]:
        start = 0
        for size, groups in self._levels[1:]:
            while True:
                since, until = groups[start // size]
                present = bisect_right(since, stamp) - bisect_right(until, stamp)
                if number < present:
                    break
                number, start = number - present, start + size
        last = self.places[start : start + _BRANCHES]
        return [place for place in last if place[1] <= stamp < place[2]][number]


class Standing[T]:
    """A lineup at one stamp, read like a list."""

    def __init__(self, lineup: Lineup[T], stamp: int) -> None:
        self._lineup, self._stamp = lineup, stamp

    def __len__(self) -> int:
        return self._lineup.count(self._stamp)

    def __getitem__(self, index: int) -> T:
        return self._lineup.nth(self._stamp, index)[3]

    def __iter__(self) -> Iterator[T]:
        stamp = self._stamp
        return (item for _, since, until, item in self._lineup.places if since <= stamp < until)

    def index_of_key(self, key: Any) -> int:
        """How many items stand before that key, or at it."""
        return bisect_right(
            range(len(self)), key, key=lambda n: self._lineup.nth(self._stamp, n)[0]
        )


def turn_key(log: TurnLog, messages: Sequence[Message]) -> tuple[int, int, int]:
    """A turn stands at its first message or, having none, where the conversation was."""
    first = min((message.sequence for message in messages), default=None)
    return (log.after_sequence, 1, log.position) if first is None else (first, 0, log.position)


class Ordering:
    """Builds each lineup when it is first needed, and again only if a later moment has news."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._built: dict[object, tuple[tuple[int, ...], Lineup[Any]]] = {}
        self._among: dict[object, tuple[int, Lineup[Message]]] = {}

    def _size(self, frame: int) -> tuple[int, ...]:
        ledger = self._ledger
        return tuple(
            stamped_by(f, frame) for f in (ledger.messages, ledger.turns, ledger.withdrawals)
        )

    def _standing(self, kind: str, frame: int, stretch: Stretch | None, row: int) -> Standing[Any]:
        size, lineup = self._built.get((kind, stretch), ((), None))
        if lineup is None or (not stretch and self._size(frame) > size):
            count = stretch.last if stretch else self._ledger.count
            stamp = _row_stamps(stretch) if stretch else frame_of
            build = self._message_places if kind == "messages" else self._turn_places
            lineup = Lineup(list(build(count, stamp, stretch)))
            kept = [*self._built.items()][-2 * _STRETCHES_KEPT :]
            self._built = dict([*kept, ((kind, stretch), (self._size(count), lineup))])
        return Standing(lineup, row if stretch else frame)

    def messages(self, frame: int, stretch: Stretch | None, row: int) -> Standing[Message]:
        return self._standing("messages", frame, stretch, row)

    def among(self, name: object, messages: list[Message], frame: int) -> Standing[Message]:
        """Some messages, withdrawn or not, from a list that only grows."""
        size, lineup = self._among.get(name, (0, None))
        if lineup is None or stamped_by(messages, frame) > size:
            lineup = Lineup([(each.order, each.frame, NEVER, each) for each in messages])
            self._among[name] = (len(lineup.places), lineup)
        return Standing(lineup, frame)

    def turns(self, frame: int, stretch: Stretch | None, row: int) -> Standing[TurnLog]:
        return self._standing("turns", frame, stretch, row)

    def _message_places(self, count: int, stamp: Any, _: Stretch | None) -> Iterator[Place[Any]]:
        messages, withdrawn = self._ledger.messages, self._ledger.withdrawal_by_sequence
        for message in messages[: stamped_by(messages, count)]:
            gone = withdrawn.get(message.sequence)
            until = stamp(gone) if gone and gone.frame <= count else NEVER
            yield message.order, stamp(message), until, message

    def _turn_places(self, count: int, stamp: Any, stretch: Stretch | None) -> Iterator[Place[Any]]:
        entered = dict(zip(stretch.turns, stretch.turn_ranks, strict=True)) if stretch else {}
        for log in self._ledger.turns[: stamped_by(self._ledger.turns, count)]:
            since, key = entered.get(log) or stamp(log), turn_key(log, ())
            known = sorted(log.messages[: stamped_by(log.messages, count)], key=stamp)
            for at, messages in groupby(known, stamp):
                if (new := turn_key(log, list(messages))) < key or key[1]:
                    yield from [(key, since, at, log)] if at > since else ()
                    since, key = max(at, since), new
            yield key, since, NEVER, log


def _row_stamps(stretch: Stretch) -> Any:
    """Inside a catch-up, what came before it has the stamp 0, and each row its rank."""
    return lambda fact: stretch.rank.get(id(fact), 0 if fact.frame < stretch.first else NEVER)
