"""Decodes frames into one fold for each session that they come from."""

from collections.abc import Callable, Iterator
from functools import partial

from replayscope.core.errors import MixedSessionsError
from replayscope.core.json_values import load_object
from replayscope.core.model.events import NOTHING, Event, Several, Unknown, Unreadable, frames_in
from replayscope.core.model.frames import Batch, Fetch, Locate, Payload
from replayscope.core.writer import Writer
from replayscope.dialects.dialect import Dialect
from replayscope.dialects.registry import dialect_for
lazy from replayscope.dialects.traffic.dialect import Traffic


class Session:
    """One dialect feeding one fold."""

    def __init__(self, writer: Writer, dialect: type[Dialect]) -> None:
        self.writer, self.dialect = writer, dialect()
        writer.describe(self.dialect.traits())

    def add(self, batch: Batch, fetch: Fetch, locate: Locate) -> None:
        events = self.dialect.decode(batch)
        kinds = set(map(type, events))
        if Several in kinds:
            kinds |= {type(e.events[0]) for e in events if type(e) is Several and e.events}
        if Unreadable in kinds or Unknown in kinds:
            for index, event in _misfits(events):
                if not self.writer.keeps_to_one_session and self._is_foreign(batch, index):
                    raise MixedSessionsError(f"it mixes {self.dialect.name} with another format")
                if isinstance(event, Unreadable):
                    event.reason += locate(index)
        self.writer.describe(self.dialect.traits())
        self.writer.append(batch, events, fetch, locate)

    def _is_foreign(self, batch: Batch, index: int) -> bool:
        return _dialect_told(batch, index, type(self.dialect)) is not type(self.dialect)

    def finish(self) -> bool:
        """Whether the end of the input settled anything."""
        settled = self.dialect.finish()
        self.writer.amend(settled)
        return settled is not NOTHING


def _dialect_told(batch: Batch, index: int, current: type[Dialect]) -> type[Dialect]:
    """A frame's origin says its format. Only without one is its payload asked."""
    origin = batch.origins.get(index)
    if origin:
        return current if origin.exchange is None else Traffic
    event, payload = batch.events[index], load_object(batch.payloads[index]) or {}
    # Gateways put errors into any stream, so an error alone starts no other session.
    is_error = payload.get("type") == "error" or payload.keys() == {"error"}
    if is_error or current.recognises(event, payload):
        return current
    return dialect_for(event, payload) or current


def _misfits(events: list[Event]) -> Iterator[tuple[int, Event]]:
    index = 0
    for event in events:
        inner = event.events[0] if type(event) is Several and event.events else event
        if type(inner) is Unreadable or type(inner) is Unknown:
            yield index, inner
        index += frames_in(event)


class Sorter:
    """The slow way, a frame at a time, for an input that has turned out to mix sessions."""

    def __init__(self, dialect: type[Dialect], new_writer: Callable[[], Writer]) -> None:
        self.sessions: dict[tuple[type[Dialect], str | None], Session] = {}
        self._new_writer = new_writer
        self._askers: dict[type[Dialect], Dialect] = {}
        self._key: tuple[type[Dialect], str | None] = (dialect, None)
        self._by_exchange: dict[int | None, str | None] = {}

    def add(self, batch: Batch, fetch: Fetch, locate: Locate) -> None:
        chosen: dict[tuple[type[Dialect], str | None], list[int]] = {}
        exchanges = {index: origin.exchange for index, origin in batch.origins.items()}
        for index, exchange in exchanges.items():  # It is of the first session that it names.
            if exchange is not None and not self._by_exchange.get(exchange):
                self._by_exchange[exchange] = self._session_of(Traffic, batch.payloads[index])
        for index, data in enumerate(batch.payloads):
            dialect, earlier = _dialect_told(batch, index, self._key[0]), self._key[1]
            # A frame that names no session belongs with the one before it.
            name = self._session_of(dialect, data) or self._by_exchange.get(exchanges.get(index))
            self._key = (dialect, name or (earlier if dialect is self._key[0] else None))
            if name and (dialect, None) in chosen:
                chosen[self._key] = sorted(chosen.pop((dialect, None)) + chosen.get(self._key, []))
            chosen.setdefault(self._key, []).append(index)
        for key, indexes in chosen.items():
            if key not in self.sessions:
                unnamed = self.sessions.pop((key[0], None), None)
                self.sessions[key] = unnamed or Session(self._new_writer(), key[0])
            self.sessions[key].add(
                batch.select(indexes),
                partial(_select, fetch, indexes),
                partial(_locate_among, locate, indexes),
            )

    def _session_of(self, dialect: type[Dialect], data: Payload) -> str | None:
        if dialect not in self._askers:
            self._askers[dialect] = dialect()
        return self._askers[dialect].session_of(load_object(data) or {})

    def finish(self) -> bool:
        return sum(session.finish() for session in self.sessions.values()) > 0


def _select(fetch: Fetch, indexes: list[int]) -> Batch:
    return fetch().select(indexes)


def _locate_among(locate: Locate, indexes: list[int], index: int) -> str:
    return locate(indexes[index])
