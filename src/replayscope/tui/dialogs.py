"""The small screens: a prompt, the session picker and the help."""

from collections.abc import Iterator
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen, Screen
from textual.widgets import Input

from replayscope.present.explorer.landmarks import LOOKS
from replayscope.present.text import inert_line
from replayscope.tui.bars import Hints
from replayscope.tui.feeds import Choice, Choices
from replayscope.tui.lists import RowList
from replayscope.tui.styles import StyledText

KEYS = {
    "Time travel": [
        ("← →", "a frame back or on"),
        (", .", "a durable frame (also Shift+← →)"),
        ("[ ]", "the end of a turn"),
        ("f F", "the next or previous finding"),
        ("t T", "the next or previous failed or open tool call"),
        ("g", "go to 120, +90s, an ISO time, turn:2, message:7 or cursor:VALUE"),
        ("Space + -", "play or pause; faster; slower"),
        ("Home End", "the start; live"),
    ],
    "Looking": [
        ("m M d", "mark this moment; clear the mark; diff against the mark"),
        ("x", "show or hide discarded previews"),
        ("r w i", "the raw frame; the turn's waterfall; all findings"),
        ("/ n N", 'search: words "a phrase" role: tool: status: turn: type: -not'),
        ("Tab z", "the next pane; zoom the pane"),
        ("↑ ↓ j k", "scroll; pick a block (Enter or a click opens it)"),
    ],
    "Keeping": [
        ("y Y c", "copy the block; the frame; the cursor"),
        ("a", "leave a note at this moment, for the report"),
        ("Ctrl+P q", "all commands, and the theme; quit (no turn is cancelled)"),
    ],
}


class InputDialog(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(self, title: str, hint: str) -> None:
        super().__init__()
        self._field = Input(placeholder=hint)
        self._field.border_title = Content(title)

    def compose(self) -> ComposeResult:
        yield self._field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


def _help_rows() -> Iterator[list[StyledText]]:
    for title, keys in KEYS.items():
        yield [("user bold", title)]
        yield from ([("warning", f"  {key:<11}"), ("", what)] for key, what in keys)
    marks = (
        run
        for kind, (glyph, tone) in LOOKS.items()
        for run in ((tone, glyph), ("muted", f" {kind} "))
    )
    yield [("user bold", "Timeline")]
    yield [("", "  "), *marks, ("user", "✎"), ("muted", " note")]


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark", "dismiss", show=False)
    ]

    def compose(self) -> ComposeResult:
        rows = RowList(id="help")
        rows.border_title = "Keys · Esc closes"
        yield rows

    def on_mount(self) -> None:
        self.query_one(RowList).show_lines(list(_help_rows()))


class Picker(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-15)", show=False),
        Binding("pagedown", "move(15)", show=False),
        Binding("escape", "app.quit", show=False),
    ]

    class Opened(Message):
        def __init__(self, choice: Choice) -> None:
            super().__init__()
            self.choice = choice

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self._all = self._shown = choices.items
        self._rows = RowList(id="choices")
        self._rows.can_focus = False
        self._rows.border_title = Content(inert_line(choices.title))

    def compose(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow the list")
        yield self._rows
        yield Hints(("↑↓", "choose"), ("Enter", "open"), ("Esc", "quit"))

    def on_mount(self) -> None:
        self._show(0)

    def _show(self, current: int) -> None:
        room = max(20, self.app.size.width - 34)
        width = min(room, max((len(choice.name) for choice in self._shown), default=0))

        def row(index: int) -> list[StyledText]:
            name, detail, _ = self._shown[index]
            name = name if len(name) <= width else "…" + name[1 - width :]
            return [("", f" {inert_line(name):<{width}}  "), ("muted", inert_line(detail))]

        self._rows.show(len(self._shown), row, current)

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.lower().split()
        self._shown = [
            c for c in self._all if all(w in f"{c.name} {c.detail}".lower() for w in words)
        ]
        self._show(0)

    def action_move(self, by: int) -> None:
        self._show(max(0, min((self._rows.current or 0) + by, len(self._shown) - 1)))

    def on_input_submitted(self) -> None:
        if self._shown:
            self.post_message(self.Opened(self._shown[self._rows.current or 0]))

    @on(RowList.Chosen)
    def _clicked(self, event: RowList.Chosen) -> None:
        self._show(event.index)
        self.on_input_submitted()
