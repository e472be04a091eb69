"""The conversation pane. It scrolls by section and row, so no height is ever summed."""

import re
from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget

from replayscope.core.query.search import Hit
from replayscope.present.conversation.conversation import Conversation, Entry
from replayscope.present.media.plain import heading_of, margins, shortened
from replayscope.tui.styles import Indented, Joined, Lines, StyledText, strip_of, text_lines, wrap

_LOOKS = {"preview": "provisional italic", "discarded": "muted strike", "aside": "muted italic"}
_COLLAPSED = {"message": (40, 4000), "preview": (40, 4000), "discarded": (20, 2000)}
_COLLAPSED_OTHERS = (5, 400)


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

    def __init__(self) -> None:
        super().__init__(id="conversation")
        self.words: Sequence[str] = ()
        self.empty_text = "Nothing has been said yet."
        self._conversation: Conversation | None = None
        self._sections: dict[int, _Section] = {}
        self._top: tuple[int, int] | None = None
        """The first row on screen; None keeps the end in view."""
        self._rows: list[tuple[int, int]] = []
        self._opened: set[Hashable] = set()
        self._picked: tuple[int, Hashable] | None = None

    def show(self, conversation: Conversation, *, to_end: bool) -> None:
        self._conversation = conversation
        if to_end:
            self._top = self._picked = None
        self._lay_out(anew=True)

    def on_resize(self) -> None:
        self._lay_out(anew=True)

    def _section(self, index: int) -> _Section:
        if index not in self._sections:
            entries = self._conversation.section(index) if self._conversation else []
            self._sections[index] = _Section(entries, Joined(map(self._lines, entries)))
        return self._sections[index]

    def _lines(self, entry: Entry) -> Lines:
        width = self.size.width - 2
        (tone, title), detail = heading_of(entry)
        groups: list[Lines] = [[[]]] if entry.kind == "turn" else []
        groups.append(wrap([(f"{tone} bold", title), detail], width))
        for part in entry.parts:
            if entry.key in self._opened:
                text, rest = part.in_full, ""
            else:
                most_lines, most_characters = _COLLAPSED.get(entry.kind, _COLLAPSED_OTHERS)
                text, rest = shortened(part.text, most_lines, most_characters)
                if rest and entry.kind == "preview":  # Its newest words are the ones to watch.
                    text, rest = "…" + part.text[-most_characters:], ""
            margin, below = margins(entry, part)
            body = text_lines(text, part.is_json, _LOOKS.get(entry.kind, ""), width - len(margin))
            groups.append(Indented(body, ("muted", margin), ("muted", below)))
            if rest:
                groups.append([[("muted italic", f"{below}{rest} · click or Enter")]])
        return Joined(groups)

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
        dark, width = self.app.current_theme.dark, self.size.width
        if y >= len(self._rows):
            words = self.empty_text if y == 1 and not self._rows else ""
            return strip_of([("muted italic", f" {words}")], dark, self.rich_style, width)
        index, row = self._rows[y]
        is_picked = self._picked == (index, self._entry_at(y)[1].key)
        runs = [
            ("warning", "▌" if is_picked else " "),
            *self._marked(self._section(index).lines[row]),
        ]
        thumb = self._thumb() == y
        bar = strip_of([("muted", "┃" if thumb else " ")], dark, self.rich_style, 1)
        return Strip.join([strip_of(runs, dark, self.rich_style, width - 1), bar])

    def _thumb(self) -> int | None:
        height = self.size.height
        if self._top is None:
            return height - 1 if self._rows[0] != (0, 0) else None
        return self._top[0] * (height - 1) // len(self._conversation or [0])

    def _marked(self, runs: Sequence[StyledText]) -> Sequence[StyledText]:
        if not self.words:
            return runs
        pattern = re.compile(f"({'|'.join(map(re.escape, self.words))})", re.IGNORECASE)
        return [
            (f"{look} warning reverse" if number % 2 else look, piece)
            for look, text in runs
            for number, piece in enumerate(pattern.split(text))
        ]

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
        return next((place for place in shown if place[1].parts), None)

    @property
    def current_text(self) -> str | None:
        current = self._current()
        return current and "\n".join(part.in_full for part in current[1].parts)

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
                if found := [each for each in entries[::direction] if each.parts]:
                    index, entry = section, found[0]
                    break
        self._reveal(index, entry.key)

    def action_expand(self) -> None:
        if current := self._current():
            self._top = self._rows[0]
            self._opened ^= {current[1].key}
            self._sections = {}
            self._reveal(current[0], current[1].key)

    def reveal_hit(self, hit: Hit) -> None:
        """Open the block, and scroll to the first row that holds a searched word."""
        if self._conversation is not None:
            index, key = self._conversation.place_of(hit)
            self._opened.add(key)
            self._lay_out(anew=True)
            self._reveal(index, key, self.words[0] if self.words else "")

    def _reveal(self, index: int, key: Hashable, word: str = "") -> None:
        self._picked = (index, key)
        entries, lines = self._section(index)
        position = next((n for n, entry in enumerate(entries) if entry.key == key), None)
        if position is not None:
            row = lines.start_of(position)
            if word:
                row = _row_with(word, entries[position], lines, row, lines.start_of(position + 1))
            if (index, row) not in self._rows:
                self._top = self._moved((index, row), -2)
        self._lay_out()


def _row_with(word: str, entry: Entry, lines: Joined, first: int, end: int) -> int:
    """Rows are made on demand, so in a huge block start from an estimate and look outwards."""
    text = "\n".join(part.in_full for part in entry.parts).lower()
    guess = (
        first + (end - first) * max(0, text.find(word)) // max(1, len(text))
        if end - first > 2000
        else first
    )
    for distance in range(min(end - first, 20_000)):
        for row in (guess + distance, guess - distance):
            if first <= row < end and word in "".join(piece for _, piece in lines[row]).lower():
                return row
    return guess
