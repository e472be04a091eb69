"""The one-row bars under the panes."""

from bisect import bisect_left
from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from replayscope.core.query.snapshot import Moment
from replayscope.present.explorer.landmarks import LOOKS
from replayscope.present.explorer.model import Playhead
from replayscope.tui.styles import StyledText, strip_of


class StatusBar(Widget):
    """Runs on the left, and on the right a text whose start gives way when there is no room."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.runs: Sequence[StyledText] = ()
        self.right = ""

    def show(self, runs: Sequence[StyledText], right: str = "") -> None:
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

    def on_resize(self) -> None:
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
        self.playhead: Playhead | None = None

    def _stops(self, column: int) -> range:
        """The stops that a column stands for."""
        stops, width = (self.playhead.axis.last if self.playhead else 0) + 1, self.size.width
        return range(-(-column * stops // width), -(-(column + 1) * stops // width))

    def _landmark(self, column: int) -> tuple[StyledText, int] | None:
        stops = self._stops(column)
        for kind, (glyph, tone) in reversed(LOOKS.items()):
            places = self.playhead.landmarks.stops.get(kind, []) if self.playhead else []
            index = bisect_left(places, stops.start)
            if index < len(places) and places[index] in stops:
                return (f"{tone} bold", glyph), places[index]
        return None

    def render_line(self, y: int) -> Strip:
        playhead, width = self.playhead, self.size.width
        runs: list[StyledText] = []
        if playhead:

            def column_of(moment: Moment) -> int:
                return min(
                    width - 1, playhead.axis.stop_of(moment) * width // (playhead.axis.last + 1)
                )

            here = width - 1 if playhead.is_following else column_of(playhead.moment)
            for column in range(width):
                found = self._landmark(column)
                runs.append(
                    found[0] if found else ("user", "━") if column < here else ("muted", "─")
                )
            for note in playhead.notes:
                if 0 <= note.frame <= len(playhead.history):
                    runs[column_of(note.moment)] = ("user bold", "✎")
            if playhead.mark is not None:
                runs[column_of(playhead.mark)] = ("assistant bold", "◆")
            glyph = runs[here][1]
            runs[here] = ("user bold", "●") if glyph in "━─┼" else ("user bold reverse", glyph)
        return strip_of(runs, self.app.current_theme.dark, self.rich_style, width)

    def on_mouse_down(self, event: events.MouseEvent) -> None:
        offset = event.get_content_offset(self)
        if self.playhead and offset is not None:
            found = self._landmark(offset.x)
            stop = found[1] if found else self._stops(offset.x).start
            self.post_message(self.Picked(self.playhead.axis.moment_at(stop)))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1:
            self.on_mouse_down(event)
