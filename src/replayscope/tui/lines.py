"""Rows that are made only when they are looked at."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Protocol

from rich.cells import cell_len, set_cell_size

from replayscope.present.media.rows import indented, part_rows, width_of, wrap
from replayscope.present.parts.colours import COLOUR_CODE, pieces_of
from replayscope.present.parts.part import Part
from replayscope.present.text import Piece, Pieces

_LAID_OUT_AT_ONCE = 30_000
_SHORTEST_SUBJECT = 16


class Lines(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Sequence[Piece]: ...


class _Huge:
    """Megabytes of text, a line at a time."""

    def __init__(self, part: Part, look: str, width: int) -> None:
        is_lexed = part.kind in ("markdown", "code")  # A line alone cannot tell what it is.
        self._part = part._replace(kind="text") if is_lexed else part
        self._lines, self._look, self._width = part.text.split("\n"), look, max(width, 8)
        counts = (-(-len(line) // self._step(line)) or 1 for line in self._lines)
        self._starts = list(accumulate(counts, initial=0))

    def _step(self, line: str) -> int:
        if "\x1b" in line and len(line) < 4000 and len(COLOUR_CODE.sub("", line)) <= self._width:
            return len(line)
        return self._width if line.isascii() else self._width // 2

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Pieces:
        number = bisect_right(self._starts, index) - 1
        line, row = self._lines[number], index - self._starts[number]
        step = self._step(line)
        text = line[row * step : (row + 1) * step].replace("\t", " ")
        pieces = pieces_of(self._part._replace(text=text), colour=not row)
        return _tinted(pieces, self._look)


def _tinted(row: Pieces, look: str) -> Pieces:
    return [(f"{look} {own}", text) for own, text in row] if look else row


@lru_cache(maxsize=512)
def part_lines(part: Part, look: str, width: int, colour: bool = True) -> Lines:
    if len(part.text) > _LAID_OUT_AT_ONCE:
        return _Huge(part, look, width)
    return [_tinted(row, look) for row in part_rows(part, width, colour=colour)]


class Indented:
    def __init__(self, lines: Lines, first: Piece, rest: Piece) -> None:
        self._lines, self._first, self._rest = lines, first, rest

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: int) -> Pieces:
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

    def __getitem__(self, index: int) -> Sequence[Piece]:
        group = self.group_of(index)
        return self._groups[group][index - self._starts[group]]


def clipped(start: Piece, middle: Piece, end: Pieces, width: int) -> Pieces:
    """One row, in which the middle gives way. A path keeps its end, and what follows it."""
    look, text = middle
    room = max(_SHORTEST_SUBJECT, width - width_of([start, *end]))
    if cell_len(text) > room:
        is_path = "/" in text.strip().partition(" ")[0] and text.count(" ") <= 3
        text = f" …{text[2 - room :]}" if is_path else f"{set_cell_size(text, room - 1)}…"
    return [start, (look, text), *end]


def wrapped(lines: Iterable[Pieces], width: int) -> list[Pieces]:
    """Lines from `present`, with what spills over kept to the line's own margin."""
    rows: list[Pieces] = []
    for line in lines:
        if len(line) > 1 and line[0][1].isspace():
            rows += indented(wrap(line[1:], width - len(line[0][1])), line[0], line[0])
        else:
            rows += wrap(line, width)
    return rows
