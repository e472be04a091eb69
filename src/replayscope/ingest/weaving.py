"""Weaves a session's log and those of its sub-agents into one line of frames, by their times."""

from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from replayscope.capture.files import Input, naming
from replayscope.capture.sub_agents.claude_code import sidecar_of
from replayscope.capture.sub_agents.finding import other_logs, session_key, thread_of
from replayscope.core.json_values import UNDECODABLE, chunks
from replayscope.core.model.frames import Batch, Fetch, Locate, Origin
from replayscope.core.times import parse_time
from replayscope.dialects.woven import SIDECAR
from replayscope.framing.json_lines import JsonLines
from replayscope.ingest.splitter import Receive, Splitter

_FRAMES_IN_A_BATCH = 500
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class _Timed(msgspec.Struct, gc=False):
    timestamp: Any = None


_decode_time = msgspec.json.Decoder(_Timed).decode


class _Strand(NamedTuple):
    """A batch of one file."""

    fetch: Fetch
    locate: Locate
    origin: Origin | None
    file: str


class _Lane:
    """One file's frames that wait to be woven in."""

    def __init__(self, origin: Origin | None = None, file: str = "") -> None:
        self.origin, self._file = origin, file
        self._waiting: list[tuple[datetime | None, _Strand, int]] = []
        self._time: datetime | None = None

    def receive(self, batch: Batch, fetch: Fetch, locate: Locate) -> None:
        strand = _Strand(fetch, locate, self.origin, self._file)
        for index, data in enumerate(batch.payloads):
            with suppress(*UNDECODABLE):
                time = parse_time(str(_decode_time(data).timestamp))
                # A file's own order stands, even where its times step back.
                self._time = max(time, self._time or time) if time else self._time
            self._waiting.append((self._time, strand, index))

    def take(self) -> list[tuple[datetime, _Strand, int]]:
        waiting, self._waiting = self._waiting, []
        known = next((time for time, _, _ in waiting if time), _LAST) if self.origin else _FIRST
        return [(time or known, strand, index) for time, strand, index in waiting]


class _SubAgentLog:
    def __init__(self, path: Path, key: str | None) -> None:
        self._path, self._key, self._splitter = path, key, Splitter(JsonLines())
        self._size, self._position = -1, 0
        self.lane: _Lane | None = None
        self.is_torn = False

    def has_news(self) -> bool:
        with suppress(FileNotFoundError):
            return self._path.stat().st_size > self._size
        return False

    def read(self) -> None:
        with naming(self._path), closing(Input(self._path)) as source:
            self._size, data = source.opened.st_size, source.read()
            if not data or (self.lane and not source.is_plain):
                return
            if self.lane is None:
                self.lane = self._begin(data)
                self._splitter.keep_by_path(self._path if source.is_plain else None)
            else:
                source.seek(self._position)
                data = source.read()
            while data:
                self._splitter.feed(data, self.lane.receive)
                data = source.read()
            self._position = source.position
            self.is_torn = self._splitter.finish(self.lane.receive) or source.is_cut_short

    def _begin(self, head: bytes) -> _Lane:
        lane = _Lane(Origin(thread=thread_of(self._path, head, self._key)), self._path.name)
        with suppress(FileNotFoundError):
            sidecar = Batch([SIDECAR], [sidecar_of(self._path).read_bytes()])
            lane.receive(sidecar, lambda: sidecar, lambda _: "")
        return lane


class Weaver:
    def __init__(self, log: Path, head: bytes) -> None:
        self._log, self._key = log, session_key(head)
        self.main = _Lane()
        self._agents: dict[Path, _SubAgentLog] = {}
        self.has_news()

    @property
    def files(self) -> list[Path]:
        return list(self._agents)

    @property
    def is_torn(self) -> bool:
        return any(agent.is_torn for agent in self._agents.values())

    def has_news(self) -> bool:
        """Whether a sub-agent's log has appeared or grown."""
        for path in other_logs(self._log, self._key):
            if path not in self._agents:
                self._agents[path] = _SubAgentLog(path, self._key)
        return any(agent.has_news() for agent in self._agents.values())

    def weave(self, receive: Receive) -> None:
        for agent in filter(_SubAgentLog.has_news, self._agents.values()):
            agent.read()
        lanes = [self.main, *(agent.lane for agent in self._agents.values() if agent.lane)]
        frames = sorted((frame for lane in lanes for frame in lane.take()), key=itemgetter(0))
        for part in chunks((frame[1:] for frame in frames), _FRAMES_IN_A_BATCH):
            receive(_woven(part), partial(_woven, part), partial(_locate, part))


def _woven(places: list[tuple[_Strand, int]]) -> Batch:
    woven = Batch()
    fetched: dict[int, Batch] = {}
    for strand, index in places:
        batch = fetched.get(id(strand)) or fetched.setdefault(id(strand), strand.fetch())
        if strand.origin:
            woven.origins[len(woven)] = strand.origin
        woven.add(batch.events[index], batch.payloads[index])
    return woven


def _locate(places: list[tuple[_Strand, int]], index: int) -> str:
    strand, own_index = places[index]
    where = strand.locate(own_index)
    return f"{where[:-1]} of {strand.file}." if where and strand.file else where
