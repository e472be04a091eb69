"""Where Codex keeps the rest of a session: its sub-agents, and what follows a rollback."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from replayscope.capture.files import head_of
from replayscope.dialects.codex.lines import Meta, meta_in

_LOG_NAME = re.compile(r"(?!\.)(.+?\.jsonl)(?:\.(?:gz|bz2|xz|zst))?")
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DAY = 86_400
_ByName = dict[str, list[tuple[Path, str]]]
"""By the id of a session: the files that have it as their own or their parent's, with their own."""


def may_be_a_log(path: str) -> bool:
    """A quick look, since a folder may hold thousands of other files."""
    if not path.endswith(".jsonl"):
        return (
            bool(_LOG_NAME.fullmatch(os.path.basename(path)))
            and b'"payload"' in head_of(Path(path), 1)[:1000]
        )
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return b"payload" in file.read(1000).replace(b"\0", b"")
    return False


def _add(by_name: _ByName, log: Path, meta: Meta) -> None:
    for name in filter(None, (meta.id, meta.parent_id)):
        by_name.setdefault(name, []).append((log, meta.id))


@lru_cache(maxsize=1024)
def _listed(folder: Path, changed_at: int) -> tuple[_ByName, list[Path]]:
    """Also the files whose first line is not whole yet, which must be looked at again."""
    by_name: _ByName = {}
    names, unwritten = set(os.listdir(folder)), []
    for name in sorted(names):
        found, log = _LOG_NAME.fullmatch(name), folder / name
        if not found or (found[1] != name and found[1] in names) or not log.is_file():
            continue  # A plain twin wins.
        head = head_of(log, 1) if may_be_a_log(str(log)) or not log.stat().st_size else b"\n"
        if meta := meta_in(head):
            _add(by_name, log, meta)
        elif b"\n" not in head:
            unwritten.append(log)
    return by_name, unwritten


def _named_in(folder: Path) -> Iterator[_ByName]:
    with suppress(OSError):
        by_name, unwritten = _listed(folder, os.stat(folder).st_mtime_ns)
        yield by_name
        for log in unwritten:
            if meta := meta_in(head_of(log)):
                late: _ByName = {}
                _add(late, log, meta)
                yield late


def _folders(log: Path, session: str) -> list[Path]:
    """Under `YYYY/MM/DD`, those of the days from the session's start to its last write."""
    own = "/".join(log.parts[-4:-1])
    if not re.fullmatch(r"\d{4}/\d\d/\d\d", own):
        return [log.parent]

    def day(seconds: float) -> str:
        return datetime.fromtimestamp(min(seconds, 2**33), UTC).strftime("%Y/%m/%d")

    # Its id begins with its time. The folders go by a local time, which may be a day off.
    clock = re.match(r"([0-9a-f]{8})-([0-9a-f]{4})-7", session)
    first = min(own, day(int(clock[1] + clock[2], 16) / 1000 - _DAY)) if clock else own
    calendar = _CALENDARS.get(root := log.parents[3])
    if not (calendar and own in calendar.days and calendar.is_current):
        calendar = _CALENDARS[root] = _Calendar(root)
    # A rollback may come long after, and only its file's name tells of it.
    named = [each for each in calendar.by_id.get(session, ()) if each.exists()]
    last = max(own, *(day(each.stat().st_mtime + _DAY) for each in (log, *named)))
    last = max([last, *("/".join(each.parts[-4:-1]) for each in named)])
    return [root / each for each in calendar.days if first <= each <= last]


class _Calendar:
    """The folders of days under a root, and their files by the ids in their names."""

    def __init__(self, root: Path) -> None:
        days = sorted(root.glob("[0-9][0-9][0-9][0-9]/[0-9][0-9]/[0-9][0-9]/"))
        # Codex adds files and folders only at the newest end.
        self._newest = [each for day in days[-1:] for each in (day, *day.parents[:3])]
        self._stamps = self._changed_at()
        self.days = ["/".join(day.parts[-3:]) for day in days]
        self.by_id: dict[str, list[Path]] = {}
        for log in (log for day in days for log in day.iterdir()):
            for session in _ID.findall(log.name):
                self.by_id.setdefault(session, []).append(log)

    def _changed_at(self) -> list[int | None]:
        return [each.stat().st_mtime_ns if each.exists() else None for each in self._newest]

    @property
    def is_current(self) -> bool:
        return self._stamps == self._changed_at()


_CALENDARS: dict[Path, _Calendar] = {}


def logs_of_session(log: Path, session: str) -> list[Path]:
    log, found = log.absolute(), dict[Path, None]()
    with suppress(OSError):
        listings = [each for folder in _folders(log, session) for each in _named_in(folder)]
        names = [session]
        for name in names:
            for path, own_id in (pair for each in listings for pair in each.get(name, ())):
                found[path] = None
                names += [own_id] * (own_id not in names)
    # A copy of the file under another name is no part of it.
    return [each for each in found if each != log and not _is_copy(each, log)]


def _is_copy(other: Path, log: Path) -> bool:
    return meta_in(head_of(other, 1)) == meta_in(head_of(log, 1))


def is_packed_twin(path: str) -> bool:
    return path.endswith(".jsonl.zst") and os.path.isfile(path[:-4]) and may_be_a_log(path[:-4])
