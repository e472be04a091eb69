"""Parts as rows of a terminal, for the explorer and for `show`."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

lazy from rich.cells import cell_len, chop_cells

from replayscope.present.parts import prose
from replayscope.present.parts.colours import highlighted, pieces_of
from replayscope.present.parts.part import Part
from replayscope.present.parts.prose import Node
from replayscope.present.text import Piece, Pieces

UNWRAPPED = 10**9
_WIDEST_TABLE = 120
_NARROWEST_COLUMN = 6
_WORD = re.compile(r"\S+\s*|\s+")


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)


def width_of(row: Iterable[Piece]) -> int:
    return sum(_cells(text) for _, text in row)


def wrap(pieces: Iterable[Piece], width: int) -> list[Pieces]:
    """Break at line ends, and between words where it can."""
    rows: list[Pieces] = [[]]
    room = width = max(width, 4)
    for look, text in pieces:
        for number, line in enumerate(text.replace("\t", "    ").split("\n")):
            if number:
                rows.append([])
                room = width
            if (size := len(line) if width >= UNWRAPPED // 2 else _cells(line)) <= room:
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


def indented(rows: Iterable[Pieces], first: Piece, rest: Piece) -> list[Pieces]:
    return [[rest if number else first, *row] for number, row in enumerate(rows)]


def _hanging(line: Pieces, width: int, first: Piece, rest: str) -> list[Pieces]:
    return indented(wrap(line, width - len(rest)), first, ("", rest))


def part_rows(part: Part, width: int = UNWRAPPED, *, colour: bool = True) -> list[Pieces]:
    if part.kind == "markdown":
        return _blocks(prose.parse(part.text), width, colour, is_spaced=True)
    pieces = pieces_of(part, colour=colour)
    if part.first_line:
        lines = wrap(pieces, UNWRAPPED)
        blank = " " * (len(str(part.first_line + len(lines))) + 1)
        return [
            row
            for number, line in enumerate(lines, part.first_line)
            for row in _hanging(line, width, ("muted", f"{number} ".rjust(len(blank))), blank)
        ]
    if part.kind == "diff":  # What spills over must not look like a line of its own.
        return [
            row
            for (look, start), *others in (line or [("", "")] for line in _stripped(pieces))
            for row in _hanging([(look, start[1:]), *others], width, (look, f"{start[:1]} "), "  ")
        ]
    return wrap(pieces, width)


def _stripped(pieces: Pieces) -> Iterator[Pieces]:
    return ([piece for piece in line if piece[1]] for line in wrap(pieces, UNWRAPPED))


def _blocks(nodes: list[Node], width: int, colour: bool, *, is_spaced: bool) -> list[Pieces]:
    rows: list[Pieces] = []
    for node in nodes:
        rows += [[]] if rows and is_spaced else []
        rows += _block(node, width, colour)
    return rows


def _block(node: Node, width: int, colour: bool) -> list[Pieces]:
    match node.kind:
        case "heading":
            own = "assistant bold" if node.detail <= 2 else "bold"
            return wrap(((f"{own} {look}", text) for look, text in node.pieces), width)
        case "code":
            pieces = highlighted(node.text, node.detail) if colour else node.pieces
            return indented(wrap(pieces, width - 2), ("muted dim", "▏ "), ("muted dim", "▏ "))
        case "quote":
            inner = _blocks(node.children, width - 2, colour, is_spaced=True)
            return indented(inner, ("muted", "┃ "), ("muted", "┃ "))
        case "list":
            rows = []
            for mark, item in node.marked_items("• "):
                inner = _blocks(item.children, width - len(mark), colour, is_spaced=False)
                rows += indented(inner or [[]], ("muted", mark), ("", " " * len(mark)))
            return rows
        case "table":
            return _table(node, min(width, _WIDEST_TABLE))
        case "rule":
            return [[("muted", "─" * min(width, 40))]]
    return wrap(node.pieces, width)


def _column_widths(cells: list[list[Pieces]], room: int) -> list[int]:
    """The widest columns give way first."""
    wanted = [max(map(width_of, column)) for column in zip_longest(*cells, fillvalue=[])]
    caps = range(min(max(wanted), room), _NARROWEST_COLUMN, -1)
    cap = next((n for n in caps if sum(min(w, n) for w in wanted) <= room), _NARROWEST_COLUMN)
    return [min(each, cap) for each in wanted]


def _table(node: Node, width: int) -> list[Pieces]:
    cells = [[cell.pieces for cell in row.children] for row in node.children]
    cells[0] = [[(f"bold {look}", text) for look, text in cell] for cell in cells[0]]
    widths = _column_widths(cells, width - 3 * (len(node.detail) - 1))
    if sum(widths) + 3 * (len(widths) - 1) > width:  # Too many columns: each row is a record.
        return [
            line
            for row in cells[1:] or cells
            for head, cell in (*zip(cells[0], row, strict=False), ([], []))
            for line in wrap([*head, ("muted", ": " if head else ""), *cell], width)
        ]
    rows: list[Pieces] = []
    for row in cells:
        wrapped = (wrap(cell, size) for cell, size in zip(row, widths, strict=False))
        for line in zip_longest(*wrapped, fillvalue=list[Piece]()):
            drawn: Pieces = []
            for cell, size, side in zip(line, widths, node.detail, strict=False):
                cell = [*cell[:-1], (cell[-1][0], cell[-1][1].rstrip())] if cell else cell
                gap = ("", " " * (size - width_of(cell)))
                drawn += [("muted", " │ "), *([gap, *cell] if side == "Right" else [*cell, gap])]
            rows.append(drawn[1:])
        if row is cells[0]:
            rows.append([("muted", "─┼─".join("─" * size for size in widths))])
    return rows
