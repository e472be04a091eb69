"""Remembers what was worked out from files, for as long as they stay the same. It is disposable."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest
lazy import platformdirs

from replayscope.capture.files import head_of
from replayscope.capture.sub_agents.claude_code import (
    sidecar_of,
)
from replayscope.capture.sub_agents.finding import other_logs, session_key

MOST_BYTES = 2**30
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA secure_delete = ON;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, version TEXT, data BLOB
);
CREATE TABLE IF NOT EXISTS files (
    entry INTEGER REFERENCES entries ON DELETE CASCADE,
    path BLOB, shown BLOB, session TEXT, state TEXT
);
CREATE INDEX IF NOT EXISTS files_by_entry ON files (entry);
CREATE INDEX IF NOT EXISTS files_by_path ON files (path);
"""


class Stamp(NamedTuple):
    """A file as it was just before it was read, with those of its sub-agents."""

    path: str
    shown: str
    session: str | None
    state: str


class Entry(NamedTuple):
    shown: list[str]
    """Those of its files that were asked for."""
    data: bytes
    has_others: bool


def catalog_path() -> Path:
    return platformdirs.user_cache_path("replayscope", appauthor=False) / "catalog.sqlite"


def _facts(path: str, session: str | None) -> list[tuple[str, int, int, int, int]]:
    """The time of a change is the one that no program can set back."""
    logs = other_logs(Path(path), session)
    found = []
    for each in (path, *map(str, (*logs, *map(sidecar_of, logs)))):
        with suppress(OSError):
            stat = os.stat(each)
            found.append((each, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return found


def stamp_of(path: str, shown: str) -> Stamp | None:
    """None for a file so fresh that a further change could get the same time."""
    now, before = time.time_ns(), _facts(path, None)
    session = session_key(head_of(Path(path)))
    facts = _facts(path, session)
    is_fresh = any(now - changed < (5e7 if changed % 10**9 else 2.1e9) for *_, changed in facts)
    is_steady = before and facts[:1] == before and os.access(path, os.R_OK)
    return Stamp(path, shown, session, ascii(facts)) if is_steady and not is_fresh else None


@cache
def _version() -> str:
    """Any change to our code, or to the table of prices, makes everything stale."""
    prices = find_spec("genai_prices")
    folders = [Path(__file__).parents[1], *((prices and prices.submodule_search_locations) or ())]
    files = (
        Path(top, name)
        for folder in folders
        for top, _, names in os.walk(folder)
        for name in names
        if name.endswith(".py")
    )
    return xxh3_128_hexdigest(
        ascii(sorted((f.name, (s := f.stat()).st_size, s.st_mtime_ns) for f in files)).encode()
    )


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = catalog_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database:
            database.executescript(_SCHEMA)
            with database:
                yield database
    except sqlite3.DatabaseError as error:
        if not isinstance(error, sqlite3.OperationalError):  # Damaged, and not just busy or full.
            clear()
        raise


def _is_on() -> bool:
    return os.environ.get("REPLAYSCOPE_CATALOG", "").lower() not in ("off", "0", "no", "false")


def find(kind: str, files: Sequence[str], roots: Sequence[str]) -> list[Entry]:
    """No two are of one file. It forgets what has changed, and what has gone from these roots."""
    if _is_on():
        with suppress(sqlite3.Error, OSError), _database() as database:
            return _find(database, kind, {(os.path.abspath(f), f) for f in files}, roots)
    return []


def _find(
    database: sqlite3.Connection, kind: str, wanted: set[tuple[str, str]], roots: Sequence[str]
) -> list[Entry]:
    paths, state_of = {path for path, _ in wanted}, cache(lambda *file: ascii(_facts(*file)))
    tops = tuple(os.path.abspath(os.path.expanduser(root)).partition("*")[0] for root in roots)
    held: dict[int, list[tuple[str, str]]] = {}
    stale = set()
    columns = "id, kind, version, path, shown, session, state"
    query = f"SELECT {columns} FROM entries JOIN files ON id = entry"
    for number, its_kind, version, raw, shown, session, state in database.execute(query).fetchall():
        path = os.fsdecode(raw)
        is_near = path in paths or path.startswith(tops)
        if version != _version() or (is_near and state_of(path, session) != state):
            stale.add(number)
        elif its_kind == kind:
            held.setdefault(number, []).append((path, os.fsdecode(shown)))
    found, waiting = [], set(wanted)
    for number, its_files in held.items():
        own = wanted.intersection(its_files)
        if number not in stale and own and own <= waiting:
            # Another process may have replaced it meanwhile, but never under the same number.
            for (data,) in database.execute("SELECT data FROM entries WHERE id = ?", [number]):
                found.append(
                    Entry(
                        [shown for path, shown in its_files if (path, shown) in own],
                        data,
                        len(own) < len(its_files),
                    )
                )
                waiting -= own
    with suppress(sqlite3.OperationalError):
        database.executemany("DELETE FROM entries WHERE id = ?", [[each] for each in stale])
    return found


def keep(kind: str, entries: Sequence[tuple[Sequence[Stamp | None], bytes]]) -> None:
    """An entry is kept only if each of its files has a stamp."""
    whole = [
        (list(filter(None, stamps)), data) for stamps, data in entries if stamps and all(stamps)
    ]
    if not (whole and _is_on()):
        return
    with suppress(sqlite3.Error, OSError), _database() as database:
        for stamps, data in whole:
            row = [kind, _version(), data]
            number = database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?)", row).lastrowid
            rows = [(number, os.fsencode(s.path), os.fsencode(s.shown), *s[2:]) for s in stamps]
            database.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", rows)
        sizes = "SELECT id, sum(length(data)) OVER (ORDER BY id DESC) AS size FROM entries"
        oldest = f"DELETE FROM entries WHERE id IN (SELECT id FROM ({sizes}) WHERE size > ?)"
        database.execute(oldest, [MOST_BYTES])


def count_files() -> int:
    if catalog_path().exists():
        with suppress(sqlite3.Error, OSError), _database() as database:
            return int(database.execute("SELECT count(DISTINCT path) FROM files").fetchone()[0])
    return 0


def clear() -> None:
    for ending in ("", "-journal"):
        Path(f"{catalog_path()}{ending}").unlink(missing_ok=True)
