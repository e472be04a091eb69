"""Scrolling panes that draw only their visible rows."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from replayscope.present.text import Piece
from replayscope.tui.lines import Lines
from replayscope.tui.styles import strip_of


class RowList(ScrollView, can_focus=True):
    """Any number of rows. With a `current` row, the arrow keys and clicks ask to move it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("enter", "choose", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]

    class Chosen(Message):
        def __init__(self, rows: RowList, index: int, *, clicked: bool = False) -> None:
            super().__init__()
            self.rows, self.index, self.clicked = rows, index, clicked

        @property
        def control(self) -> RowList:
            return self.rows

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._count = 0
        self._row: Callable[[int], Sequence[Piece]] = lambda _: ()
        self.current: int | None = None

    @property
    def width(self) -> int:
        return self.scrollable_content_region.width

    def show(
        self, count: int, row: Callable[[int], Sequence[Piece]], current: int | None = None
    ) -> None:
        has_moved = current != self.current
        self._count, self._row, self.current = count, row, current
        if self.virtual_size.height != count:
            self.virtual_size = Size(0, count)
        if has_moved:
            self.reveal()
        self.refresh()

    def move_to(self, current: int) -> None:
        self.show(self._count, self._row, current)

    def show_lines(self, lines: Lines) -> None:
        self.show(len(lines), lines.__getitem__)

    def reveal(self) -> None:
        top, height = self.scroll_offset.y, self.size.height
        if self.current is not None and height and not top < self.current < top + height - 1:
            self.scroll_to(
                y=max(0, self.current - height // 2), animate=False, immediate=True, force=True
            )

    def on_resize(self) -> None:
        self.reveal()

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        runs = self._row(index) if index < self._count else ()
        extra = "reverse" if index == self.current and index < self._count else ""
        runs = [("", text) for _, text in runs] if extra else runs
        return strip_of(runs, self.app.current_theme.dark, self.rich_style, self.width, extra)

    def action_move(self, by: int) -> None:
        if self.current is None:
            self.scroll_relative(y=by, animate=False, immediate=True)
        elif self._count:
            self.post_message(self.Chosen(self, max(0, min(self.current + by, self._count - 1))))

    def action_choose(self) -> None:
        if self.current is not None and self._count:
            self.post_message(self.Chosen(self, max(0, self.current), clicked=True))

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < self._count:
            self.post_message(self.Chosen(self, index, clicked=True))
