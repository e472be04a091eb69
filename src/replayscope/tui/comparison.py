"""Two histories side by side."""

from itertools import zip_longest
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from replayscope.core.diff.diff import Diff
from replayscope.present.changes import ShownChange, headline, shown_changes
from replayscope.present.media.rows import wrap
from replayscope.present.text import Piece, inert, inert_line
from replayscope.tui.bars import Hints
from replayscope.tui.lists import RowList

_PAGE = 200


class Comparison(NamedTuple):
    diff: Diff
    first: str
    second: str


def _beside(left: list[Piece], right: list[Piece], half: int) -> list[list[Piece]]:
    return [
        [
            *one,
            ("muted", " " * max(0, half + 1 - sum(cell_len(text) for _, text in one)) + "│ "),
            *other,
        ]
        for one, other in zip_longest(wrap(left, half), wrap(right, half), fillvalue=list[Piece]())
    ]


def _rows_of(change: ShownChange, half: int) -> list[list[Piece]]:
    rows: list[list[Piece]] = [[], [(f"{change.tone} bold", inert_line(change.title))]]
    for field in change.fields:
        was, now = (
            [("muted", inert_line(f"{field.path}: ")), (look, inert_line(text))]
            for look, text in zip(("removed", "added"), field.sides, strict=True)
        )
        rows += _beside(was, now, half)
    rows += [[("muted", change.remark)]] if change.remark else []
    left, right = (
        [("" if op == "same" else str(op), inert(text)) for op, text in change.side(own)]
        for own in ("removed", "added")
    )
    return rows + (_beside(left, right, half) if change.words else [])


class ComparisonScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,escape", "app.quit", show=False),
        Binding("n", "page(1)", show=False),
        Binding("N", "page(-1)", show=False),
    ]

    def __init__(self, comparison: Comparison) -> None:
        super().__init__()
        self._comparison, self._start = comparison, 0

    def compose(self) -> ComposeResult:
        yield RowList(id="comparison")
        yield Hints(("↑↓", "scroll"), ("n N", f"next or previous {_PAGE}"), ("q", "quit"))

    def on_resize(self) -> None:
        diff, first, second = self._comparison
        half = (self.size.width - 7) // 2
        rows = wrap([("bold", inert_line(headline(diff)))], half * 2)
        rows += _beside([("user", inert_line(first))], [("user", inert_line(second))], half)
        for change in shown_changes(diff, self._start + _PAGE, start=self._start):
            rows += _rows_of(change, half)
        self.query_one(RowList).show_lines(rows)

    def action_page(self, direction: int) -> None:
        start = max(0, self._start + direction * _PAGE)
        if len(self._comparison.diff.first(start + 1)) > start:
            self._start = start
            self.on_resize()
            self.query_one(RowList).scroll_home(animate=False)
