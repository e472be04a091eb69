"""The one-row bars under the panes."""

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from replayscope.core.query.snapshot import Moment
from replayscope.present.explorer.landmarks import NO_LANDMARKS, Landmarks, weightiest
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.text import Piece, inert_line
from replayscope.tui.styles import strip_of


class StatusBar(Widget):
    """Runs on the left, and on the right a text whose start gives way when there is no room."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.runs: Sequence[Piece] = ()
        self.right = ""

    def show(self, runs: Sequence[Piece], right: str = "") -> None:
        if (runs, right) != (self.runs, self.right):
            self.runs, self.right = runs, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        room = self.size.width - sum(cell_len(text) for _, text in self.runs) - 2
        right = (
            self.right if cell_len(self.right) <= room else "…" + self.right[-max(1, room - 1) :]
        )
        runs = [
            *self.runs,
            ("muted", " " * (room + 2 - cell_len(right)) + right if room > 8 else ""),
        ]
        return strip_of(runs, self.app.current_theme.dark, self.rich_style, self.size.width)


class Hints(StatusBar):
    """As many keys as fit, and always the last, which is the way out."""

    def __init__(self, *pairs: tuple[str, str]) -> None:
        super().__init__(id="keys")
        self._pairs = pairs
        self._notice: Timer | None = None

    def tell(self, message: object, *, is_error: bool = False) -> None:
        """A notice takes the place of the keys for a while, and so covers nothing."""
        if self._notice:
            self._notice.stop()
        self.show([("error bold" if is_error else "user bold", inert_line(str(message)))])
        self._notice = self.set_timer(8 if is_error else 4, self.show_keys)

    def on_resize(self) -> None:
        self.show_keys()

    def show_keys(self) -> None:
        pairs = list(self._pairs)
        while pairs[1:] and sum(len(key + what) + 3 for key, what in pairs) > self.size.width + 2:
            del pairs[-2]
        hints = ((("warning bold", key), ("muted", f" {what}  ")) for key, what in pairs)
        self.show([run for hint in hints for run in hint])


class Timeline(Widget):
    class Picked(Message):
        def __init__(self, moment: Moment) -> None:
            super().__init__()
            self.moment = moment

    def __init__(self) -> None:
        super().__init__(id="timeline")
        self.model: ExplorerModel | None = None
        self._found: dict[int, tuple[Piece, int] | None] = {}
        self._found_for: tuple[Landmarks, object] = (NO_LANDMARKS, None)

    def _stops(self, column: int) -> range:
        """The stops that a column stands for."""
        stops, width = (self.model.axis.last if self.model else 0) + 1, self.size.width
        return range(-(-column * stops // width), -(-(column + 1) * stops // width))

    def _landmark(self, column: int) -> tuple[Piece, int] | None:
        landmarks = self.model.landmarks if self.model else NO_LANDMARKS
        key = (self.size.width, self.model and self.model.axis.last)
        if self._found_for[0] is not landmarks or self._found_for[1] != key:
            self._found_for, self._found = (landmarks, key), {}
        if column not in self._found:
            found = weightiest(landmarks, self._stops(column), self.size.width)
            self._found[column] = found and ((f"{found[0]} bold", found[1]), found[2])
        return self._found[column]

    def render_line(self, y: int) -> Strip:
        model, width = self.model, self.size.width
        runs: list[Piece] = []
        if model:

            def column_of(moment: Moment) -> int:
                return min(width - 1, model.axis.stop_of(moment) * width // (model.axis.last + 1))

            here = width - 1 if model.is_following else column_of(model.moment)
            for column in range(width):
                found = self._landmark(column)
                runs.append(
                    found[0] if found else ("user", "━") if column < here else ("muted", "─")
                )
            for note in model.notes:
                if 0 <= note.frame <= len(model.history):
                    runs[column_of(note.moment)] = ("user bold", "✎")
            if model.mark is not None:
                runs[column_of(model.mark)] = ("assistant bold", "◆")
            glyph = runs[here][1]
            runs[here] = ("user bold", "●") if glyph in "━─┼" else ("user bold reverse", glyph)
        return strip_of(runs, self.app.current_theme.dark, self.rich_style, width)

    def on_mouse_down(self, event: events.MouseEvent) -> None:
        offset = event.get_content_offset(self)
        if self.model and offset is not None:
            found = self._landmark(offset.x)
            stop = found[1] if found else self._stops(offset.x).start
            self.post_message(self.Picked(self.model.axis.moment_at(stop)))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1:
            self.on_mouse_down(event)
