"""Parts as HTML. Every word is escaped, and nothing in it loads or runs."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from replayscope.present.parts import prose
from replayscope.present.parts.colours import highlighted, pieces_of
from replayscope.present.parts.part import Part
from replayscope.present.parts.prose import Node
from replayscope.present.text import Piece, inert

_LONGEST_HIGHLIGHTED = 20_000
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*").fullmatch
_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code"}
_CONTAINERS = {"quote": "blockquote", "item": "li"}


def spans(pieces: Iterable[Piece]) -> Markup:
    return Markup("".join([_span(look, text) if look else escape(text) for look, text in pieces]))


def _span(look: str, text: str) -> str:
    if tag := _TAGS.get(look):
        return f"<{tag}>{escape(text)}</{tag}>"
    return f'<span class="rs-{look.replace(" ", " rs-")}">{escape(text)}</span>' if text else ""


def _blocks(nodes: list[Node], colour: bool) -> str:
    return "".join([_block(node, colour) for node in nodes])


def _block(node: Node, colour: bool) -> str:
    match node.kind:
        case "paragraph":
            return f"<p>{spans(node.pieces)}</p>"
        case "heading":  # Below the page's own.
            return f"<h{min(6, node.detail + 3)}>{spans(node.pieces)}</h{min(6, node.detail + 3)}>"
        case "code":
            pieces = highlighted(node.text, node.detail) if colour else node.pieces
            return f"<pre>{spans(pieces)}</pre>"
        case "list" if node.detail is None:
            return f"<ul>{_blocks(node.children, colour)}</ul>"
        case "list":
            return f'<ol start="{node.detail:d}">{_blocks(node.children, colour)}</ol>'
        case "table":
            rows = (
                _row(row, node.detail, "td" if n else "th") for n, row in enumerate(node.children)
            )
            return f'<div class="rs-scroll"><table>{"".join(rows)}</table></div>'
        case "rule":
            return "<hr>"
    tag = _CONTAINERS.get(node.kind, "div")
    return f"<{tag}>{_blocks(node.children, colour)}</{tag}>"


def _row(row: Node, sides: tuple[str, ...], tag: str) -> str:
    cells = (
        f"<{tag}{' class=rs-right' * (side == 'Right')}>{spans(cell.pieces)}</{tag}>"
        for cell, side in zip(row.children, sides, strict=False)
    )
    return f"<tr>{''.join(cells)}</tr>"


def part_html(part: Part, *, images: bool = False, colour: bool = True) -> Markup:
    colour = colour and len(part.text) <= _LONGEST_HIGHLIGHTED
    if part.kind == "markdown":
        return Markup(f'<div class="rs-prose">{_blocks(prose.parse(part.text), colour)}</div>')
    inner = spans(pieces_of(part, colour=colour or part.kind != "code"))
    if part.kind == "file" and images and part.name in _PICTURE_TYPES and _BASE64(part.data):
        address = f"data:{part.name};base64,{part.data}"
        return Markup(f'<div>{inner}<img src="{address}" alt="{escape(inert(part.text))}"></div>')
    if part.kind in ("text", "file", "checklist", "sources"):
        return Markup(f'<div class="rs-text">{inner}</div>')
    start = f'<span class="rs-muted">from line {part.first_line:d}</span>\n' * (part.first_line > 1)
    return Markup(f"<pre>{start}{inner}</pre>")
