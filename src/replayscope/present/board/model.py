"""The board's order, filter and cursor. A front end binds keys to it, and paints it."""

import time
from collections.abc import Callable, Sequence, Set
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from replayscope.core.wording import count_of, span_text
from replayscope.present.board.typing_search import TypingSearch
from replayscope.present.board.vitals import Vitals
from replayscope.present.text import Piece, inert_line, joined, status_look

_RECENT = timedelta(minutes=15)
_STILL_FOR = 3.0
"""The seconds for which the rows keep their places after the cursor has moved."""


class Sessions(Protocol):
    def rows(self) -> Sequence[Vitals]: ...

    def holding(self, query: str) -> Set[str]:
        """The keys of those whose content matches."""

    @property
    def status(self) -> str: ...


def _age(row: Vitals, since: datetime | None, now: datetime) -> float | None:
    return max(0.0, ((row.frozen_at or now) - since).total_seconds()) if since else None


def _call_age(row: Vitals, now: datetime) -> float | None:
    return _age(row, row.call_since, now)


def _silence(row: Vitals, now: datetime) -> float | None:
    return _age(row, row.heard_at, now) if row.is_active and not row.frozen_at else None


def trouble(row: Vitals, now: datetime) -> tuple[Any, ...]:
    """What hangs now, then what went wrong lately. No age counts, so equal rows stay put."""
    kinds = (
        row.errors + row.failed_turns,
        row.warnings,
        bool(row.vanished) + row.failed_tools + row.retries,
    )
    is_recent = row.is_active or bool(row.heard_at and now - row.heard_at < _RECENT)
    return row.is_hanging or row.has_failed, is_recent and any(kinds), *kinds, row.is_active


def _status(row: Vitals, _: datetime) -> Piece:
    if row.has_failed or row.is_hanging:
        return (
            "error bold",
            "✗ not recorded" if row.has_failed else "✗ stuck" if row.call_since else "✗ stalled",
        )
    glyph, tone = status_look(row.status or None)
    return tone, f"{glyph} {row.status or 'idle'}"


def _count(value: Callable[[Vitals], int], tone: str) -> Callable[[Vitals, datetime], Piece]:
    return lambda row, _: (tone, f"{value(row):,}" if value(row) else "")


def _wait(age: Callable[[Vitals, datetime], float | None]) -> Callable[[Vitals, datetime], Piece]:
    def cell(row: Vitals, now: datetime) -> Piece:
        seconds = int(age(row, now) or 0)
        text = f"{seconds} s" if seconds < 60 else span_text(seconds)
        return "error" if row.is_hanging else "", text if seconds else ""

    return cell


class Column(NamedTuple):
    title: str
    width: int
    """0 takes what is left."""
    cell: Callable[[Vitals, datetime], Piece]
    order: Callable[[Vitals, datetime], Any]
    is_number: bool = True


def _counted(title: str, value: Callable[[Vitals], int], tone: str = "warning") -> Column:
    return Column(title, len(title), _count(value, tone), lambda row, _: value(row))


COLUMNS = (
    Column("Status", 14, _status, trouble, False),
    Column("Session", 18, lambda r, _: ("", r.name), lambda r, _: r.name.lower(), False),
    Column(
        "Last prompt",
        0,
        lambda r, _: ("warning" if r.remark else "", joined(r.remark, r.prompt)),
        lambda r, _: r.prompt.lower(),
        False,
    ),
    Column("Open call", 10, _wait(_call_age), lambda r, now: _call_age(r, now) or 0),
    Column("Silence", 9, _wait(_silence), lambda r, now: _silence(r, now) or 0),
    _counted("Retries", lambda r: r.retries),
    _counted("Vanished", lambda r: r.vanished),
    _counted("Failed tools", lambda r: r.failed_tools, "error"),
    _counted("Findings", lambda r: r.errors + r.warnings, "error"),
    _counted("Tokens", lambda r: r.tokens or 0, "muted")._replace(width=10),
)


class Board:
    def __init__(self, sessions: Sessions) -> None:
        self.sessions, self.search = sessions, TypingSearch(sessions.holding)
        self.rows: list[Vitals] = []
        self.column, self.is_falling = 0, True
        self.now = datetime.now(UTC)
        self._all: Sequence[Vitals] = ()
        self._words: list[str] = []
        self._chosen: str | None = None
        """Until the user has moved it, the cursor is on the top row."""
        self._still_until = 0.0

    def refresh(self) -> None:
        self._all, self.now = self.sessions.rows(), datetime.now(UTC)
        rows = [row for row in self._all if self._matches(row)] if self._words else list(self._all)
        places = {row.key: place for place, row in enumerate(self.rows)}
        rows.sort(key=lambda row: places.get(row.key, len(places)))
        if time.monotonic() >= self._still_until:
            order = COLUMNS[self.column].order
            rows.sort(key=lambda row: order(row, self.now), reverse=self.is_falling)
        self.rows = rows

    def _matches(self, row: Vitals) -> bool:
        text = joined(
            row.key, row.name, row.prompt, row.remark, row.words, _status(row, self.now)[1]
        )
        return row.key in self.search.found or all(word in text.lower() for word in self._words)

    def cells(self, row: Vitals) -> list[Piece]:
        cells = (column.cell(row, self.now) for column in COLUMNS)
        return [(look, inert_line(text)) for look, text in cells]

    @property
    def cursor(self) -> int:
        return next((n for n, row in enumerate(self.rows) if row.key == self._chosen), 0)

    def choose(self, place: int) -> None:
        if self.rows:
            self._chosen = self.rows[max(0, min(place, len(self.rows) - 1))].key
            self.hold_still()

    def hold_still(self) -> None:
        self._still_until = time.monotonic() + _STILL_FOR

    def to_top(self) -> None:
        self._chosen, self._still_until = None, 0.0
        self.refresh()

    def narrow(self, text: str) -> None:
        self._words = text.lower().split()
        self.search.ask(text)
        self.to_top()

    def sort_by(self, column: int) -> None:
        """Again by the same column, it turns round."""
        is_falling = column == 0 or COLUMNS[column].is_number
        self.is_falling = not self.is_falling if column == self.column else is_falling
        self.column = column
        self.to_top()

    @property
    def summary(self) -> str:
        total = count_of(len(self._all), "session")
        active, hanging = (
            sum(getattr(r, n) for r in self._all) for n in ("is_active", "is_hanging")
        )
        return inert_line(
            joined(
                f"{len(self.rows):,} of {total} match" if self._words else total,
                self.search.is_busy and "searching their content…",
                active and f"{active:,} active",
                hanging and f"{hanging:,} hanging",
                self.sessions.status,
            )
        )
