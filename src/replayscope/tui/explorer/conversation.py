"""The conversation pane. It scrolls by section and row, so no height is ever summed."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget

from replayscope.core.model.events import Message
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.conversation.entry import Entry
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.text import Piece
from replayscope.tui.explorer.entry_rows import entry_rows
from replayscope.tui.lines import Joined, Lines
from replayscope.tui.styles import strip_of


class _Section(NamedTuple):
    entries: list[Entry]
    lines: Joined


class ConversationView(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("k", "pick(-1)", show=False),
        Binding("j", "pick(1)", show=False),
        Binding("enter", "expand", show=False),
    ]

    def __init__(self, model: ExplorerModel) -> None:
        super().__init__(id="conversation")
        self.model = model
        self.has_colour = False
        """Not at first, since loading a lexer would hold up the first text."""
        self.empty_text = "Nothing has been said yet."
        self._conversation: Conversation | None = None
        self._sections: dict[int, _Section] = {}
        self._top: tuple[int, int] | None = None
        """The first row on screen; None keeps the end in view."""
        self._rows: list[tuple[int, int]] = []
        self._picked: tuple[int, Hashable] | None = None

    def show(self, *, to_end: bool) -> None:
        self._conversation = self.model.conversation()
        if to_end:
            self._top = self._picked = None
        elif self._top:  # Folding may have taken its section away.
            self._top = min(self._top, (len(self._conversation) - 1, 0))
        self._lay_out(anew=True)

    def on_show(self) -> None:
        self._lay_out(anew=True)

    def on_resize(self) -> None:
        self._lay_out(anew=True)

    def _section(self, index: int) -> _Section:
        if index not in self._sections:
            entries = self._conversation.section(index) if self._conversation else []
            self._sections[index] = _Section(entries, Joined(map(self._lines, entries)))
        return self._sections[index]

    def _lines(self, entry: Entry) -> Lines:
        is_open = entry.key in self.model.opened
        if entry.kind == "agent" and self._conversation:
            is_open = self._conversation.nesting.is_open(entry.key)
        return entry_rows(entry, self.size.width - 2, is_open=is_open, colour=self.has_colour)

    def _moved(self, place: tuple[int, int], by: int) -> tuple[int, int]:
        index, row = place[0], place[1] + by
        while row < 0 and index > 0:
            index -= 1
            row += len(self._section(index).lines)
        while index < len(self._conversation or ()) - 1 and row >= len(self._section(index).lines):
            row -= len(self._section(index).lines)
            index += 1
        return index, max(0, row)

    def _rows_from(self, place: tuple[int, int]) -> list[tuple[int, int]]:
        rows: list[tuple[int, int]] = []
        index, row = place
        while len(rows) <= self.size.height and index < len(self._conversation or ()):
            end = min(len(self._section(index).lines), row + self.size.height + 1)
            rows += ((index, each) for each in range(row, end))
            index, row = index + 1, 0
        return rows

    def _lay_out(self, *, anew: bool = False) -> None:
        if anew or len(self._sections) > 400:
            self._sections = {}
        if self._conversation is None or not self.size.height:
            self._rows = []  # They were another moment's.
            return
        rows = self._rows_from(self._top) if self._top else []
        if len(rows) <= self.size.height:
            last = len(self._conversation) - 1
            self._top = None
            rows = self._rows_from(
                self._moved((last, len(self._section(last).lines)), -self.size.height)
            )
        self._rows = rows[: self.size.height]
        self.refresh()

    def _entry_at(self, y: int) -> tuple[int, Entry]:
        index, row = self._rows[y]
        entries, lines = self._section(index)
        return index, entries[lines.group_of(row)]

    def render_line(self, y: int) -> Strip:
        dark, width, base = self.app.current_theme.dark, self.size.width, self.rich_style
        if y >= len(self._rows):
            said = self.empty_text if y == 1 and not self._rows else ""
            return strip_of([("muted italic", f" {said}")], dark, base, width)
        index, row = self._rows[y]
        is_picked = self._picked == (index, self._entry_at(y)[1].key)
        line, words = self._section(index).lines[row], self.model.words
        if words:
            line = list(_marked(line, re.compile("|".join(map(re.escape, words)), re.IGNORECASE)))
        runs = [("warning", "▌" if is_picked else " "), *line]
        thumb = self._thumb() == y
        bar = strip_of([("muted", "┃" if thumb else " ")], dark, base, 1)
        return Strip.join([strip_of(runs, dark, base, width - 1), bar])

    def _thumb(self) -> int | None:
        height = self.size.height
        if self._top is None:
            return height - 1 if self._rows[0] != (0, 0) else None
        return self._top[0] * (height - 1) // len(self._conversation or [0])

    def action_move(self, by: int) -> None:
        if self._rows:
            self._top = self._moved(self._rows[0], by)
            self._lay_out()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 2))

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._rows):
            index, entry = self._entry_at(offset.y)
            self._picked = (index, entry.key)
            self.action_expand()

    def _current(self) -> tuple[int, Entry] | None:
        """The picked entry, or else the lowest on screen that has any text."""
        if self._picked and self._picked[0] < len(self._conversation or ()):
            for entry in self._section(self._picked[0]).entries:
                if entry.key == self._picked[1]:
                    return self._picked[0], entry
        shown = map(self._entry_at, reversed(range(len(self._rows))))
        return next((place for place in shown if _can_be_picked(place[1])), None)

    @property
    def current_text(self) -> str | None:
        current = self._current()
        return current and _text_of(current[1])

    def action_pick(self, direction: int) -> None:
        current = self._current()
        if current is None:
            return
        index, entry = current
        if self._picked:
            position = self._section(index).entries.index(entry)
            for section in range(
                index, len(self._conversation or ()) if direction > 0 else -1, direction
            ):
                entries = self._section(section).entries
                if section == index:
                    entries = entries[position + 1 :] if direction > 0 else entries[:position]
                if found := [each for each in entries[::direction] if _can_be_picked(each)]:
                    index, entry = section, found[0]
                    break
        self._reveal(index, entry.key)

    def action_expand(self) -> None:
        if self._rows and (current := self._current()):
            self._top = self._rows[0]
            self.model.opened ^= {current[1].key}
            self.show(to_end=False)
            self._reveal(current[0], current[1].key)

    def reveal_hit(self) -> None:
        """Scroll to the first row of the match that holds a searched word."""
        if place := self.model.place_of_hit():
            words = self.model.words  # A phrase may have been wrapped over two rows.
            self._reveal(*place, [*words, *" ".join(words).split()])

    def reveal_message(self, message: Message) -> None:
        """A sub-agent's message may be far from the end."""
        if self._conversation and (index := self._conversation.nesting.number_of(message)):
            self._top = self._moved((index, len(self._section(index).lines)), 2 - self.size.height)
            self._lay_out()

    def _reveal(self, index: int, key: Hashable, words: Sequence[str] = ()) -> None:
        self._picked = (index, key)
        entries, lines = self._section(index)
        position = next((n for n, entry in enumerate(entries) if entry.key == key), None)
        if position is not None:
            row = lines.start_of(position)
            rows = (row, lines.start_of(position + 1))
            found = (_row_with(word, entries[position], lines, *rows) for word in words)
            row = next((each for each in found if each is not None), row)
            if (index, row) not in self._rows:
                self._top = self._moved((index, row), -2)
        self._lay_out()


def _can_be_picked(entry: Entry) -> bool:
    return bool(entry.parts) or entry.kind in ("agent", "tool", "aside")


def _text_of(entry: Entry) -> str:
    return "\n".join(part.in_full().text for part in entry.parts) or entry.subject


def _marked(runs: Sequence[Piece], pattern: re.Pattern[str]) -> Iterator[Piece]:
    """A match may run across pieces, as it does in highlighted code."""
    found = pattern.finditer("".join(text for _, text in runs))
    edges, start = [edge for match in found for edge in match.span()], 0
    for look, text in runs:
        stop = start + len(text)
        cuts = [start, *(edge for edge in edges if start < edge < stop), stop]
        for left, right in pairwise(cuts):
            is_match = bisect_right(edges, left) % 2
            yield "warning reverse" if is_match else look, text[left - start : right - start]
        start = stop


def _row_with(word: str, entry: Entry, lines: Joined, first: int, end: int) -> int | None:
    """Rows are made on demand, so in a huge block start from an estimate and look outwards."""
    text = _text_of(entry).lower()
    guess = (
        first + (end - first) * max(0, text.find(word)) // max(1, len(text))
        if end - first > 2000
        else first
    )
    for distance in range(min(end - first, 20_000)):
        for row in (guess + distance, guess - distance):
            if first <= row < end and word in "".join(piece for _, piece in lines[row]).lower():
                return row
    return None
