"""The board: many sessions at once. It stays under the one that it opens, for Esc to return to."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from replayscope.api.folder_board import FolderSessions, file_and_session
from replayscope.present.board.model import COLUMNS, Board, Sessions
from replayscope.present.text import Piece, Pieces
from replayscope.tui.bars import Hints, StatusBar
from replayscope.tui.dialogs import InputDialog, SessionPicker
from replayscope.tui.feeds import Choice, Feed, FileFeed
from replayscope.tui.lists import RowList
lazy from replayscope.api.fleet import LiveSessions

_TICK, _SHORTEST_PROMPT = 0.25, 20


class Watching(NamedTuple):
    sessions: Sessions
    open: Callable[[str], Feed]
    should_leave: Callable[[], bool] = lambda: False


def _widths(room: int, sorted_by: int, top: list[Pieces]) -> dict[int, int]:
    """By column. A narrow terminal does without some, first those that its top rows leave empty."""
    widths = {n: max(c.width, len(c.title) + 1) if c.width else 0 for n, c in enumerate(COLUMNS)}
    numbers = [n for n in reversed(widths) if COLUMNS[n].is_number and n != sorted_by]
    for number in sorted(numbers, key=lambda n: n != numbers[0] and any(row[n][1] for row in top)):
        if room - sum(widths.values()) - len(widths) < _SHORTEST_PROMPT:
            del widths[number]
    rest = max(4, room - sum(widths.values()) - len(widths))
    return {number: width or rest for number, width in widths.items()}


def _laid_out(cells: Pieces, widths: dict[int, int]) -> Pieces:
    def fitted(number: int, width: int) -> Piece:
        look, text = cells[number]
        if cell_len(text) > width:
            text = f"{set_cell_size(text, width - 1)}…"
        gap = " " * (width - cell_len(text))
        return look, f"{gap}{text} " if COLUMNS[number].is_number else f"{text}{gap} "

    return [fitted(*each) for each in widths.items()]


class BoardScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "narrow", show=False),
        Binding("s", "sort(1)", show=False),
        Binding("S", "sort(0)", show=False),
        Binding("home", "top", show=False, priority=True),
        Binding("escape", "clear", show=False),
        Binding("q", "app.quit", show=False),
    ]

    def __init__(self, watching: Watching) -> None:
        super().__init__()
        self._watching, self._board, self._words = watching, Board(watching.sessions), ""
        self._heads, self._rows = StatusBar(id="heads"), RowList(id="board")
        self._status = StatusBar(id="status")
        keys = (("↑↓", "choose"), ("Enter", "open"), ("/", "filter"), ("s S", "sort, reverse"))
        self.hints = Hints(*keys, ("Home", "top"), ("q", "quit"))

    def compose(self) -> ComposeResult:
        yield from (self._heads, self._rows, self._status, self.hints)

    def on_mount(self) -> None:
        self.set_interval(_TICK, self._tick)
        self.call_after_refresh(self._tick)

    def _tick(self) -> None:
        if self.is_current:
            if self._watching.should_leave():
                self.app.exit()
            self._board.refresh()
            self._paint()

    def _paint(self) -> None:
        board, rows = self._board, self._board.rows
        widths = _widths(self._rows.width, board.column, list(map(board.cells, rows[:2])))
        arrow = "▾" if board.is_falling else "▴"
        heads = [("bold", c.title + arrow * (n == board.column)) for n, c in enumerate(COLUMNS)]
        self._heads.show(_laid_out(heads, widths))
        self._rows.show(len(rows), lambda n: _laid_out(board.cells(rows[n]), widths), board.cursor)
        self._status.show([("", board.summary)])

    @on(RowList.Chosen)
    def _chosen(self, event: RowList.Chosen) -> None:
        board = self._board
        board.choose(event.index)
        self._rows.move_to(board.cursor)
        if event.clicked and board.rows:
            row = board.rows[board.cursor]
            choice = Choice(row.name, "", partial(self._watching.open, row.key))
            self.post_message(SessionPicker.Opened(choice, self.hints))

    def action_narrow(self) -> None:
        hint = "an id, status or finding, or anything that was said"
        self.app.push_screen(InputDialog("Filter", hint, self._words, self._narrow), self._narrow)

    def _narrow(self, words: str | None) -> None:
        if (words or "") != self._words:
            self._words = words or ""
            self._board.narrow(self._words)
            self._paint()

    def action_clear(self) -> None:
        self._narrow("")

    def action_sort(self, by: int) -> None:
        self._board.sort_by((self._board.column + by) % len(COLUMNS))
        self._paint()

    def action_top(self) -> None:
        self._board.to_top()
        self._paint()


def of_files(sessions: FolderSessions) -> Watching:
    return Watching(sessions, lambda key: FileFeed(*file_and_session(key)))


def of_server(sessions: LiveSessions, *, leave_when_done: bool = False) -> Watching:
    """A session is read from its recording, so opening and leaving it disturbs nothing."""
    return Watching(
        sessions,
        lambda session_id: FileFeed(str(sessions.fetch(session_id)), None),
        lambda: leave_when_done and not sessions.running,
    )
