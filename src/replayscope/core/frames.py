"""Frames as they came. They stay undecoded, and mostly unloaded, until someone looks."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field

from replayscope.core.values import UNDECODABLE, loads

Payload = bytes | Raw


class Frame(Struct, frozen=True):
    """One thing received. `number` counts from 1; `arrived` is the recorder's clock."""

    number: int
    event: str
    data: bytes
    id: str | None = None
    arrived: datetime | None = None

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

    def __len__(self) -> int:
        return len(self.events)

    def add(self, event: str, payload: Payload, event_id: str | None = None) -> None:
        if event_id:
            self.ids[len(self.events)] = event_id
        self.events.append(event)
        self.payloads.append(payload)

    def frame(self, index: int, number: int) -> Frame:
        data = bytes(self.payloads[index]).strip()
        if self.quoted and data.startswith(b'"'):
            data = loads(data).encode()
        arrived = self.arrivals[index] if self.arrivals else None
        return Frame(number, self.events[index], data, self.ids.get(index), arrived)

    def select(self, indexes: Sequence[int]) -> "Batch":
        return Batch(
            [self.events[index] for index in indexes],
            [self.payloads[index] for index in indexes],
            {new: self.ids[old] for new, old in enumerate(indexes) if old in self.ids},
            self.arrivals and [self.arrivals[index] for index in indexes],
            self.quoted,
        )


class FrameStore:
    """Finds a frame by its number, fetching its batch again when asked."""

    def __init__(self) -> None:
        self._frames_before: list[int] = []
        self._fetchers: list[Callable[[], Batch]] = []
        self._latest: tuple[int, Batch] | None = None

    def add(self, frames_before: int, fetch: Callable[[], Batch]) -> None:
        self._fetchers.append(fetch)
        self._frames_before.append(frames_before)

    def get(self, number: int) -> Frame:
        position = bisect_right(self._frames_before, number - 1) - 1
        latest = self._latest
        if latest is None or latest[0] != position:
            latest = self._latest = (position, self._fetchers[position]())
        return latest[1].frame(number - 1 - self._frames_before[position], number)

    def batches(self, up_to: int) -> Iterator[Batch]:
        for before, fetch in zip(self._frames_before, self._fetchers, strict=False):
            if before < up_to:
                yield fetch()
