"""The sessions in files and folders, kept up to date as those grow, come and go."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct, field, msgpack, structs

from replayscope.analysis.searching import sessions_holding
from replayscope.api.tailing import Tail
from replayscope.capture import catalog
from replayscope.capture.folders import expand
from replayscope.core.errors import ReplayscopeError
from replayscope.present.board.vitals import Observer, Vitals

_POLL_SECONDS, _KEPT_OPEN_FOR = 0.3, 30.0
_KIND, _UNREADABLE = "vitals", "unreadable"


class _File(Struct):
    stat: os.stat_result
    changed_at: float = 0
    """When it, or the log of one of its sub-agents, was last found to have changed."""
    tail: Tail | None = None
    observers: list[Observer] = field(default_factory=list)
    rows: list[Vitals] = field(default_factory=list)

    def let_go(self) -> None:
        if self.tail:
            self.tail.close()
        self.tail, self.observers = None, []


class FolderSessions:
    """Only a file that is being written stays in memory."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._files: dict[str, _File] = {}
        self._unread = 0
        self._stop = threading.Event()

    def rows(self) -> list[Vitals]:
        return [row for file in list(self._files.values()) for row in file.rows]

    def holding(self, query: str) -> set[str]:
        found = sessions_holding(query, list(self._files))
        return {f"{file}\0{session}" if is_mixed else file for file, session, is_mixed in found}

    @property
    def status(self) -> str:
        return (
            f"reading, {self._unread:,} files to go" if self._unread > 1 else "watching the files"
        )

    def start(self) -> None:
        threading.Thread(target=self._watch, name="replayscope", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _watch(self) -> None:
        while not self._stop.is_set():
            began = time.monotonic()
            self._look()
            self._stop.wait(max(_POLL_SECONDS, min(2.0, time.monotonic() - began)))
        for file in self._files.values():
            file.let_go()

    def _look(self) -> None:
        found: dict[str, os.stat_result] = {}
        for path in self._paths:
            with suppress(ReplayscopeError):  # A folder may be empty for now.
                for name in expand([path]):
                    with suppress(OSError):
                        found[name] = os.stat(name)
        for name in self._files.keys() - found.keys():
            self._files.pop(name).let_go()
        for name in self._files.keys() & found.keys():
            self._update(name, found[name])
        unknown = list(found.keys() - self._files.keys())
        for entry in (
            catalog.find(_KIND, unknown, self._paths) if unknown and not self._unread else ()
        ):
            (name,) = entry.shown
            self._files[name] = _File(
                found[name], rows=msgpack.decode(entry.data, type=list[Vitals])
            )
        new = sorted(found.keys() - self._files.keys(), key=lambda name: -found[name].st_mtime)
        until = time.monotonic() + 2  # Those that are known must stay current meanwhile.
        at_rest = []
        for self._unread, name in zip(range(len(new) - 1, -1, -1), new, strict=True):
            stamp = catalog.stamp_of(os.path.abspath(name), name)
            self._update(name, found[name])
            rows = self._files[name].rows
            if not self._files[name].tail and rows[0].status != _UNREADABLE:
                with suppress(UnicodeError):  # A name that is not text.
                    at_rest.append(([stamp], msgpack.encode(rows)))
            if time.monotonic() > until or self._stop.is_set():
                break
        catalog.keep(_KIND, at_rest)

    def _update(self, name: str, stat: os.stat_result) -> None:
        known = self._files.get(name)
        file = self._files[name] = known or _File(stat)
        before, file.stat = file.stat, stat
        # A program can set the time of modification back, but not that of a change.
        was, now = ((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in (before, stat))
        try:
            if not known or was != now or (file.tail and file.tail.has_news_beside()):
                file.changed_at = time.time() if known else stat.st_mtime
                self._read(name, file)
        except ReplayscopeError as error:
            file.let_go()
            why = str(error).removeprefix(f"{name}: ")
            file.rows = [Vitals(name, os.path.basename(name), status=_UNREADABLE, remark=why)]
        if file.observers:
            rows = (observer.vitals() for observer in file.observers)
            file.rows = [
                structs.replace(r, name=os.path.basename(name)) if r.name == r.key else r
                for r in rows
            ]
        is_live = any(observer.history.present() for observer in file.observers)
        if not is_live and time.time() > file.changed_at + _KEPT_OPEN_FOR:
            file.let_go()

    @staticmethod
    def _read(name: str, file: _File) -> None:
        try:
            if file.tail:
                file.tail.catch_up()
        except ReplayscopeError:
            file.let_go()  # It was rewritten.
        if file.tail is None:
            file.tail = Tail(name)
            file.tail.catch_up()
        histories = file.tail.histories
        if histories != [observer.history for observer in file.observers]:
            keys = [f"{name}\0{each.name}" if histories[1:] else name for each in histories]
            file.observers = list(map(Observer, histories, keys, strict=True))


def file_and_session(key: str) -> tuple[str, str | None]:
    name, _, session = key.partition("\0")
    return name, session or None
