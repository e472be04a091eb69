"""When the recorder was listening and when not, and the cursors to go on from."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import Closing, Note
from replayscope.core.model.facts import NEVER, Mark

_STARTS = ("connected", "torn", "drain", "server")
"""With no ending before it, one of these follows a recorder that was killed."""
_ENDINGS = ("disconnected", "idle", "stopped")


class Spell(NamedTuple):
    """One connection, from the note that it was made."""

    first: int
    last: int
    """The last frame that it was open for, which is its ending if it has one. NEVER while open."""
    opening: Note
    ending: Note | Closing | None = None


class Outage(NamedTuple):
    """From a spell's last frame to the one with which the recorder was back, or NEVER."""

    after: Spell
    back_at: int


class Connections:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: tuple[int, list[Spell]] = (0, [])

    def notes(self, *kinds: str) -> list[tuple[int, Note]]:
        """The recorder's own notes of these kinds, or of any, each with its frame."""
        return [
            (frame, event)
            for frame, event in self._ledger.marks[:]
            if isinstance(event, Note) and (not kinds or event.kind in kinds)
        ]

    @property
    def last_note(self) -> str | None:
        marks = (event for _, event in reversed(self._ledger.marks))
        return next((event.kind for event in marks if isinstance(event, Note)), None)

    @property
    def spells(self) -> list[Spell]:
        marks: list[Mark] = self._ledger.marks[:]
        read, spells = self._known
        if read < len(marks):
            spells = spells[:]
            for frame, event in marks[read:]:
                kind = event.kind if isinstance(event, Note) else None
                if spells and spells[-1].last == NEVER:
                    if isinstance(event, Closing) or (isinstance(event, Note) and kind in _ENDINGS):
                        spells[-1] = spells[-1]._replace(last=frame, ending=event)
                    elif kind in _STARTS:
                        spells[-1] = spells[-1]._replace(last=frame - 1)
                if isinstance(event, Note) and kind == "connected":
                    spells.append(Spell(frame, NEVER, event))
            self._known = (len(marks), spells)
        return spells

    def spells_between(self, first: int, last: int) -> list[Spell]:
        spells = self.spells
        start = bisect_right(spells, first - 1, key=attrgetter("last"))
        return spells[start : bisect_right(spells, last, key=attrgetter("first"))]

    def outages(self) -> Iterator[Outage]:
        returns = [frame for frame, _ in self.notes("connected", "drain")]
        back_after = dict(pairwise(returns))
        for spell in self.spells:
            if spell.first in back_after:
                yield Outage(spell, back_after[spell.first])
            elif isinstance(spell.ending, Note) and spell.ending.kind == "disconnected":
                yield Outage(spell, NEVER)

    def cursor(self, turn_id: str | None = None) -> str | None:
        """The newest cursor of the session, or of a turn that was followed alone."""
        return self._ledger.cursor_by_scope.get(turn_id)

    @property
    def cursors(self) -> Sequence[str]:
        """Every cursor, of any scope, in the order in which they came."""
        return self._ledger.cursors

    def cursors_by_frame(self) -> dict[int, str]:
        return dict(zip(self._ledger.cursor_frames, self._ledger.cursors, strict=False))
