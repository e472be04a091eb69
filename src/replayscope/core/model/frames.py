"""Frames as they came. They stay undecoded, and mostly unloaded, until someone looks."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Raw, Struct, field

from replayscope.core.json_values import UNDECODABLE, loads

Payload = bytes | Raw


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where a frame came from, in an input that has more than one source. It is never guessed."""

    exchange: int | None = None
    thread: str | None = None
    """The thread whose own file holds it."""


class Frame(Struct, frozen=True):
    """One thing received. `number` counts from 1; `arrived` is the recorder's clock."""

    number: int
    event: str
    data: bytes
    id: str | None = None
    arrived: datetime | None = None
    origin: Origin | None = None

    @property
    def payload(self) -> Any:
        """The data as a JSON value, or as a string if it is not JSON."""
        try:
            return loads(self.data)
        except UNDECODABLE:
            return self.data.decode(errors="replace")


class Batch(Struct):
    """Consecutive frames as columns, so that a million of them cost no object each."""

    events: list[str] = field(default_factory=list)
    payloads: list[Payload] = field(default_factory=list)
    ids: dict[int, str] = field(default_factory=dict)
    arrivals: Sequence[datetime | None] | None = None
    quoted: bool = False
    """Whether a payload that is not JSON has been wrapped in a JSON string."""
    origins: dict[int, Origin] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.events)

    def add(self, event: str, payload: Payload, event_id: str | None = None) -> None:
        if event_id:
            self.ids[len(self.events)] = event_id
        self.events.append(event)
        self.payloads.append(payload)

    def data(self, index: int) -> bytes:
        """The payload as it was sent."""
        data = bytes(self.payloads[index]).strip()
        return loads(data).encode() if self.quoted and data[:1] == b'"' else data

    def frame(self, index: int, number: int) -> Frame:
        arrived = self.arrivals[index] if self.arrivals else None
        told = (self.ids.get(index), arrived, self.origins.get(index))
        return Frame(number, self.events[index], self.data(index), *told)

    def select(self, indexes: Sequence[int]) -> Batch:
        return Batch(
            [self.events[index] for index in indexes],
            [self.payloads[index] for index in indexes],
            {new: self.ids[old] for new, old in enumerate(indexes) if old in self.ids},
            self.arrivals and [self.arrivals[index] for index in indexes],
            self.quoted,
            {new: self.origins[old] for new, old in enumerate(indexes) if old in self.origins},
        )


Fetch = Callable[[], Batch]
Locate = Callable[[int], str]
"""Says where in the input a batch's nth frame is."""


class Stored(NamedTuple):
    """A batch that has been folded, and the ways back to it."""

    frames_before: int
    fetch: Fetch
    locate: Locate


class FrameStore:
    """Finds a frame by its number, fetching its batch again when asked."""

    def __init__(self) -> None:
        self._stored: list[Stored] = []
        self._latest: tuple[Stored, Batch] | None = None

    def add(self, stored: Stored) -> None:
        self._stored.append(stored)

    def _begun_by(self, number: int) -> int:
        return bisect_left(self._stored, number, key=attrgetter("frames_before"))

    def get(self, number: int) -> Frame:
        stored, latest = self._stored[self._begun_by(number) - 1], self._latest
        if latest is None or latest[0] is not stored:
            latest = self._latest = (stored, stored.fetch())
        return latest[1].frame(number - 1 - stored.frames_before, number)

    def batches(self, count: int) -> Iterator[tuple[Stored, Batch]]:
        """The batches that had been folded when the ledger had this count."""
        return ((stored, stored.fetch()) for stored in self._stored[: self._begun_by(count)])
