"""Many sessions as a table that can be narrowed and sorted."""

from collections.abc import Callable, Set
from typing import Any

from replayscope.core.json_values import Object
from replayscope.core.times import iso
from replayscope.core.wording import clip, count_of
from replayscope.present.board.typing_search import TypingSearch
from replayscope.present.media import html
from replayscope.present.text import inert_line, joined

SKELETON = (
    '<div class="rs-bar"><input type="search" class="rs-query" data-enter="filter" '
    'placeholder="Search ids, models, tools and content" aria-label="Narrow the list">'
    '<span class="rs-status rs-muted"></span></div><div class="rs-side"></div>'
)
_HEADS = {
    "session_id": "Session",
    "prompt": "First prompt",
    "started_at": "Started (UTC)",
    "turns": "Turns",
    "rank": "Troubles",
}
_PAGE = 100


def _cells(row: Object) -> list[str]:
    tools = clip(", ".join(row["failing_tools"] or ()))
    troubles = joined(
        row["errors"] and count_of(row["errors"], "error"),
        row["failed_turns"] and count_of(row["failed_turns"], "failed turn"),
        row["tool_errors"] and f"{count_of(row['tool_errors'], 'failed call')} ({tools})",
        row["warnings"] and count_of(row["warnings"], "warning"),
        row["open_calls"] and count_of(row["open_calls"], "open call"),
        row["discarded_chars"] and f"{count_of(row['discarded_chars'], 'character')} vanished",
    )
    name, started = row["session_id"], iso(row["started_at"])[:16] if row["started_at"] else ""
    short = name if len(name) <= 44 else f"…{name[-43:]}"
    return [
        short,
        clip(row["prompt"] or "", 80),
        started.replace("T", " "),
        f"{row['turns']:,}",
        troubles,
    ]


class SessionList:
    def __init__(self, rows: list[Object], holding: Callable[[str], Set[str]]) -> None:
        """The rows come with the most troubled first."""
        self._rows = [row | {"rank": -number} for number, row in enumerate(rows)]
        self._texts = [
            joined(
                *_cells(row),
                row["session_id"],
                row["prompt"],
                *row["models"] or (),
                *row["failing_tools"] or (),
            ).lower()
            for row in rows
        ]
        self._words: list[str] = []
        self.search = TypingSearch(holding)
        self._column, self._is_falling, self._most = "rank", True, _PAGE
        self._chosen: int | None = None

    def act(self, action: str, value: str) -> str | None:
        """Returns the id of a session that is to be opened."""
        if action == "open":
            self._chosen = int(value)
            return str(self._rows[self._chosen]["session_id"])
        if action in ("point", "refresh"):
            return None
        if action == "filter":
            self._words = value.lower().split()
            self.search.ask(value)
        elif action == "sort":
            is_text = value in ("session_id", "prompt")
            self._is_falling = not self._is_falling if value == self._column else not is_text
            self._column = value
        self._most = self._most + _PAGE if action == "more" else _PAGE
        return None

    def query_that_found(self, session_id: str) -> str | None:
        return " ".join(self._words) if self._words and session_id in self.search.found else None

    def _matching(self) -> list[int]:
        def key(number: int) -> tuple[bool, Any]:
            value = self._rows[number][self._column]
            return (value is None) != self._is_falling, value.lower() if isinstance(
                value, str
            ) else value or 0

        found = (
            n
            for n, text in enumerate(self._texts)
            if all(w in text for w in self._words)
            or self._rows[n]["session_id"] in self.search.found
        )
        return sorted(found, key=key, reverse=self._is_falling)

    def view(self, problem: str = "", most: int | None = None) -> Object:
        found = self._matching()
        rows = [
            (number, [("", cell) for cell in _cells(self._rows[number])])
            for number in found[: most or self._most]
        ]
        order = (self._column, self._is_falling)
        table = html.macro(
            "sessions",
            _HEADS.items(),
            rows,
            self._chosen,
            *order,
            len(found) - len(rows),
            template="panes.html",
        )
        total = count_of(len(self._rows), "session")
        count = f"{len(found):,} of {total} match" if self._words else total
        return {
            "side": table,
            "status": inert_line(
                joined(count, self.search.is_busy and "searching their content…", problem)
            ),
        }
