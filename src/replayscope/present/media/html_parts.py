"""Parts as HTML. Every word is escaped, and nothing in it loads or runs."""

import re
from collections.abc import Iterable
from functools import cache
from html import escape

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


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spans(pieces: Iterable[Piece]) -> str:
    said: list[str] = []
    for look, text in pieces:
        opening, closing = _tags(look if text else "")
        said += (opening, _escaped(text), closing)
    return "".join(said)


@cache
def _tags(look: str) -> tuple[str, str]:
    if tag := _TAGS.get(look):
        return f"<{tag}>", f"</{tag}>"
    return (f'<span class="rs-{look.replace(" ", " rs-")}">', "</span>") if look else ("", "")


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
            return f"<ol>{_blocks(node.children, colour)}</ol>"
        case "item" if node.detail is not None:
            return f'<li value="{node.detail:d}">{_blocks(node.children, colour)}</li>'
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


def part_html(part: Part, *, images: bool = False, colour: bool = True) -> str:
    colour = colour and len(part.text) <= _LONGEST_HIGHLIGHTED
    if part.kind == "markdown":
        return f'<div class="rs-prose">{_blocks(prose.parse(part.text), colour)}</div>'
    is_long_data = part.kind in ("fields", "json") and len(part.text) > 1000  # Too many elements.
    inner = spans(pieces_of(part, colour=not is_long_data and (colour or part.kind != "code")))
    if part.kind == "file" and images and part.name in _PICTURE_TYPES and _BASE64(part.data):
        address = f"data:{part.name};base64,{part.data}"
        return f'<div>{inner}<img src="{address}" alt="{escape(inert(part.text))}"></div>'
    if part.data and not images:
        inner += spans([("muted", " · not shown")])
    if part.kind in ("text", "file", "checklist", "sources"):
        return f'<div class="rs-text">{inner}</div>'
    start = f'<span class="rs-muted">from line {part.first_line:d}</span>\n' * (part.first_line > 1)
    return f"<pre>{start}{inner}</pre>"
