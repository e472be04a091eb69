"""Tones as colours, and text as rows. Nothing here parses markup: transcript text stays text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Protocol

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from replayscope.present.media.plain import Pieces
from replayscope.present.text import inert

_COLOURS = {  # Dark, then light.
    "muted": ("#8b949e", "#6b7280"),
    "user": ("#6cb6ff", "#0b5cc4"),
    "assistant": ("#c9a7ff", "#7038c9"),
    "good": ("#5fd07f", "#12753a"),
    "warning": ("#f0b34a", "#955c00"),
    "error": ("#ff7b72", "#c4241f"),
    "provisional": ("#56d4dd", "#08747f"),
}
_HIGHLIGHT_UP_TO = 20_000
_JSON_TOKEN = re.compile(r'("(?:[^"\\\n]|\\.)*"?)(:)?|\b(?:true|false|null)\b|-?\b\d[\d.eE+-]*')
_FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)(?=^```|\Z)(?:```)?", re.MULTILINE | re.DOTALL)
_CODE_TONES = {"Keyword": "assistant", "String": "good", "Number": "warning", "Comment": "muted"}
_WORD = re.compile(r"\S+\s*|\s+")
StyledText = tuple[str, str]
"""A look, which is tone names and attributes joined by spaces, and inert text."""


@cache
def style_of(look: str, dark: bool) -> Style:
    aliases = {"added": "good underline", "removed": "error strike", "plain": "none"}
    words = " ".join(aliases.get(word, word) for word in look.split()).split()
    return Style.combine(
        [Style(), *(Style.parse(_COLOURS[w][not dark] if w in _COLOURS else w) for w in words)]
    )


def strip_of(
    runs: Iterable[StyledText], dark: bool, base: Style, width: int, extra: str = ""
) -> Strip:
    segments = [
        Segment(text, base + style_of(f"{look} {extra}", dark)) for look, text in runs if text
    ]
    return Strip(Segment.simplify(segments)).adjust_cell_length(width, base + style_of(extra, dark))


class Lines(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Sequence[StyledText]: ...


def wrap(runs: Iterable[StyledText], width: int) -> list[list[StyledText]]:
    """Break at line ends, and between words where it can."""
    rows: list[list[StyledText]] = [[]]
    room = width = max(width, 4)
    for look, text in runs:
        for number, line in enumerate(text.replace("\t", "    ").split("\n")):
            if number:
                rows.append([])
                room = width
            if (size := cell_len(line)) <= room:
                rows[-1].append((look, line))
                room -= size
                continue
            held = ""
            for word in _WORD.findall(line):
                size = cell_len(word)
                for piece in [word] if size <= width else chop_cells(word, width):
                    size = size if piece is word else cell_len(piece)
                    if size - (piece[-1] == " ") > room:
                        rows[-1].append((look, held))
                        rows.append([])
                        held, room = "", width
                    held += piece
                    room -= size
            rows[-1].append((look, held))
    return rows


def _json_runs(text: str, look: str) -> Iterator[StyledText]:
    done = 0
    for token in _JSON_TOKEN.finditer(text):
        yield look, text[done : token.start()]
        yield "user" if token[2] else "good" if token[1] else "warning", token[0]
        done = token.end()
    yield look, text[done:]


def _prose_runs(text: str, look: str) -> Iterator[StyledText]:
    done = 0
    for fence in _FENCE.finditer(text):
        from pygments.lexers import get_lexer_by_name
        from pygments.util import ClassNotFound

        try:
            lexer = get_lexer_by_name(fence[1])
        except ClassNotFound:
            continue
        yield look, text[done : fence.start(2)]
        for _, kind, piece in lexer.get_tokens_unprocessed(fence[2]):
            yield next((_CODE_TONES[name] for name in kind if name in _CODE_TONES), look), piece
        done = fence.end(2)
    yield look, text[done:]


class _Huge:
    """Megabytes of text, cut into rows only as they are looked at."""

    def __init__(self, text: str, is_json: bool, look: str, width: int) -> None:
        self._lines, self._is_json, self._look = text.split("\n"), is_json, look
        self._width = max(width, 8)
        counts = (
            -(-len(line) // self._width) or 1
            if line.isascii()
            else -(-len(line) // (self._width // 2))
            for line in self._lines
        )
        self._starts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> list[StyledText]:
        number = bisect_right(self._starts, index) - 1
        line, row = self._lines[number], index - self._starts[number]
        step = self._width if line.isascii() else self._width // 2
        text = inert(line[row * step : (row + 1) * step].replace("\t", " "))
        return (
            list(_json_runs(text, self._look))
            if self._is_json and not row
            else [(self._look, text)]
        )


@lru_cache(maxsize=256)
def text_lines(text: str, is_json: bool, look: str, width: int) -> Lines:
    if len(text) > _HIGHLIGHT_UP_TO:
        return _Huge(text, is_json, look, width)
    return wrap((_json_runs if is_json else _prose_runs)(inert(text), look), width)


class Indented:
    def __init__(self, lines: Lines, first: StyledText, rest: StyledText) -> None:
        self._lines, self._first, self._rest = lines, first, rest

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: int) -> list[StyledText]:
        return [self._rest if index else self._first, *self._lines[index]]


class Joined:
    def __init__(self, groups: Iterable[Lines]) -> None:
        self._groups = list(groups)
        self._starts = list(accumulate(map(len, self._groups), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def group_of(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1

    def start_of(self, group: int) -> int:
        return self._starts[group]

    def __getitem__(self, index: int) -> Sequence[StyledText]:
        group = self.group_of(index)
        return self._groups[group][index - self._starts[group]]


def wrapped(lines: Iterable[Pieces], width: int) -> list[list[StyledText]]:
    """Lines from `present`, with what spills over kept to the line's own margin."""
    rows: list[list[StyledText]] = []
    for line in lines:
        has_margin = len(line) > 1 and line[0][1].isspace()
        margin: list[StyledText] = [line[0]] if has_margin else []
        room = width - sum(len(text) for _, text in margin)
        rows += ([*margin, *row] for row in wrap(line[has_margin:], room))
    return rows
