"""The small screens: a prompt, the session picker and the help."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen, Screen
from textual.widgets import Input, Label

from replayscope.present.explorer.landmarks import LOOKS
from replayscope.present.media.rows import wrap
from replayscope.present.text import Piece, inert_line
from replayscope.tui.bars import Hints
from replayscope.tui.feeds import Choice, Choices
from replayscope.tui.lists import RowList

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
    "Looking and keeping": [
        ("m M d", "mark this moment; clear the mark; diff against the mark"),
        ("x s p", "discarded and withdrawn; the source; pick a conversation"),
        ("r w i", "the raw frame; the turn's waterfall; all findings"),
        ("e o", "the files that were changed; the size of the context"),
        ("/ n N", 'search: words "a phrase" role: tool: status: turn: type: -not'),
        ("Tab z Esc", "the next pane; zoom it; close it"),
        ("↑ ↓ j k", "scroll; pick a block (Enter or a click opens it)"),
        ("y Y c", "copy the block; the frame; the cursor"),
        ("a A", "leave, change or remove a note here; the next note"),
        ("Ctrl+P q", "all commands, and the theme; quit (no turn is cancelled)"),
    ],
}


class InputDialog(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", show=False)]

    def __init__(
        self, title: str, hint: str, text: str = "", on_typed: Callable[[str], None] | None = None
    ) -> None:
        super().__init__()
        self._on_typed = on_typed
        self._title = Label(Content(f"{title}: "))
        self._field = Input(inert_line(text), hint, compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._title, self._field)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._on_typed:
            self._on_typed(event.value.strip())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


def _help_rows() -> Iterator[list[Piece]]:
    for title, keys in KEYS.items():
        yield [("user bold", title)]
        yield from ([("warning", f"  {key:<11}"), ("", what)] for key, what in keys)
    marks = (
        run
        for kind, (glyph, tone) in LOOKS.items()
        for run in ((tone, glyph), ("muted", f" {kind} "))
    )
    yield from wrap([("user bold", "Timeline  "), *marks, ("user", "✎"), ("muted", " note")], 72)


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


class Picker(Screen[int | None]):
    """A list of names with their details, which typing narrows."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-15)", show=False),
        Binding("pagedown", "move(15)", show=False),
        Binding("escape", "leave", show=False),
    ]

    def __init__(self, title: str, items: Sequence[tuple[str, str]], *, way_out: str) -> None:
        super().__init__()
        self._items, self._shown = items, list(range(len(items)))
        self.hints = Hints(("↑↓", "choose"), ("Enter", "open"), ("Esc", way_out))
        self._rows = RowList(id="choices")
        self._rows.can_focus = False
        self._rows.border_title = Content(inert_line(title))

    def compose(self) -> ComposeResult:
        yield Input(placeholder="Type to narrow the list")
        yield self._rows
        yield self.hints

    def on_mount(self) -> None:
        self._show(0)

    def _show(self, current: int) -> None:
        room = max(20, self.app.size.width - 34)
        width = min(room, max((len(self._items[n][0]) for n in self._shown), default=0))

        def row(index: int) -> list[Piece]:
            name, detail = self._items[self._shown[index]]
            name = name if len(name) <= width else "…" + name[1 - width :]
            return [("", f" {inert_line(name):<{width}}  "), ("muted", inert_line(detail))]

        self._rows.show(len(self._shown), row, current)

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.lower().split()
        texts = enumerate(" ".join(item).lower() for item in self._items)
        self._shown = [number for number, text in texts if all(word in text for word in words)]
        self._show(0)

    def action_move(self, by: int) -> None:
        self._show(max(0, min((self._rows.current or 0) + by, len(self._shown) - 1)))

    def on_input_submitted(self) -> None:
        if self._shown:
            self.choose(self._shown[self._rows.current or 0])

    def choose(self, index: int) -> None:
        self.dismiss(index)

    def action_leave(self) -> None:
        self.dismiss(None)

    @on(RowList.Chosen)
    def _clicked(self, event: RowList.Chosen) -> None:
        self._show(event.index)
        self.on_input_submitted()


class SessionPicker(Picker):
    """It stays under the session that it opens, for Esc to return to."""

    class Opened(Message):
        def __init__(self, choice: Choice, hints: Hints) -> None:
            super().__init__()
            self.choice, self.hints = choice, hints

    def __init__(self, choices: Choices) -> None:
        super().__init__(choices.title, [each[:2] for each in choices.items], way_out="quit")
        self._choices = choices.items

    def choose(self, index: int) -> None:
        self.post_message(self.Opened(self._choices[index], self.hints))

    def action_leave(self) -> None:
        self.app.exit()
