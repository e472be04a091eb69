"""Parts as Markdown in which nothing of the transcript's is a link, an image or HTML."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from replayscope.present.conversation.entry import Entry
from replayscope.present.parts import prose
from replayscope.present.parts.colours import language_of, pieces_of
from replayscope.present.parts.part import PAGE_LINES, WHOLE, Part, excerpt
from replayscope.present.parts.prose import Node
from replayscope.present.text import Pieces, inert, inert_line, joined

_MARKUP = re.compile(
    r"[\\`*<>|~$#@]|(?<![^\W_])_|_(?![^\W_])|&(?=#|\w+;|\w*$)|\](?=[(:])|^[(:]|(?<=:)/|(?<=www)\."
)
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=.):\[])", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+")
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_ALIGNMENTS = {"Right": "--:", "Center": ":-:"}


def words(value: object) -> str:
    """One line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", inert_line("" if value is None else str(value)))


def _fence_for(text: str, least: int) -> str:
    runs = re.findall("`+", text) if "`" in text else ()
    return "`" * max(least, max(map(len, runs), default=0) + 1)


def fenced(text: str, language: str = "text") -> str:
    fence = _fence_for(text, 3)
    return f"{fence}{language}\n{inert(text)}\n{fence}"


def _code(text: str) -> str:
    fence, pad = _fence_for(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}" if text.strip() else text


def table(heads: Iterable[str], rows: Iterable[Iterable[str]], rule: Iterable[str] = ()) -> str:
    lines = [list(heads), list(rule) or ["---" for _ in heads], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _inline(pieces: Pieces, *, in_table: bool = False) -> str:
    said = []
    for look, alike in groupby(pieces, lambda piece: piece[0]):
        text = "".join(piece[1] for piece in alike)
        # In a table a bar ends its cell even inside code, and would let what follows out.
        if "code" in look and not (in_table and "|" in text):
            text = _code(text)
        else:
            text = "\n".join(map(words, text.split("\n")))
        mark, inner = "".join(_MARKS.get(each, "") for each in look.split()), text.strip()
        said.append(
            text.replace(inner, f"{mark}{inner}{mark[::-1]}", 1) if mark and inner else text
        )
    lines = (
        _INDENT.sub(lambda found: "\xa0" * len(found[0]), line.rstrip())
        for line in "".join(said).split("\n")
    )
    return as_paragraph("  \n".join(filter(None, lines)))


def as_paragraph(escaped: str) -> str:
    """So that no line of it starts a list, a rule or a definition."""
    return _OPENS_A_BLOCK.sub(r"\1\\\2", escaped.lstrip(" "))


def _prefixed(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", f"\n{rest}")


def _blocks(nodes: list[Node], between: str = "\n\n") -> str:
    return between.join(map(_block, nodes))


def _block(node: Node) -> str:
    match node.kind:
        case "heading":  # Below the document's own.
            return f"{'#' * min(6, node.detail + 3)} {_inline(node.pieces)}"
        case "code":
            return fenced(node.text, language_of(node.detail) or "text")
        case "quote":
            return _prefixed(_blocks(node.children), "> ", "> ")
        case "list":
            marks = node.marked_items("- ")
            return "\n".join(_prefixed(_blocks(i.children), m, " " * len(m)) for m, i in marks)
        case "table":
            head, *rows = (
                [_inline(cell.pieces, in_table=True) for cell in row.children]
                for row in node.children
            )
            return table(head, rows, (_ALIGNMENTS.get(side, "---") for side in node.detail))
        case "rule":
            return "***"
    return _inline(node.pieces)


def part_markdown(part: Part, *, is_speech: bool = False) -> str:
    if part.kind == "markdown":
        return _blocks(prose.parse(part.text))
    text = "".join(piece for _, piece in pieces_of(part, colour=False))
    if part.kind in ("checklist", "sources"):
        return "\n".join(f"- {_inline([('', line)])}" for line in text.split("\n"))
    is_prose = is_speech and part.kind == "text" and "\n " not in text and "\n\t" not in text
    if part.kind == "file" or is_prose:
        return "\n\n".join(_inline([("", paragraph)]) for paragraph in text.split("\n\n"))
    language = language_of(part.name) if part.kind == "code" else ""
    return fenced(text, part.kind if part.kind in ("diff", "json") else language or "text")


def entry_paragraphs(entries: Iterable[Entry], level: str, *, full: bool = True) -> Iterator[str]:
    for entry in entries:
        subject = inert_line(entry.subject)
        if entry.kind == "turn":
            yield f"{level} {words(f'{entry.title} {subject}'.strip())}"
            yield f"{entry.glyph} {words(entry.detail)}"
            continue
        title = f"{entry.glyph} {words(entry.title)}".strip()
        if entry.kind == "aside":
            line = f"*{title}* {words(subject)}"
        else:
            line = f"**{title}** {_code(subject)}"
        paragraphs = [] if entry.is_continued else [joined(line.strip(), words(entry.detail))]
        for part in entry.parts:
            paragraphs += [words(part.label)] if part.kind == "diff" and part.label else []
            head, left_out, tail = excerpt(
                part, WHOLE if full or entry.is_speech else PAGE_LINES, both_ends=True
            )
            start, end = (
                each and part_markdown(each, is_speech=entry.kind == "message")
                for each in (head, tail)
            )
            paragraphs += (start or "", left_out and f"*{left_out} (--full keeps all)*", end or "")
        margin = "> " * entry.depth
        yield _prefixed("\n\n".join(filter(None, paragraphs)), margin, margin)


def as_document(paragraphs: Iterable[str]) -> Iterator[str]:
    return (f"\n{text}\n" if number else f"{text}\n" for number, text in enumerate(paragraphs))
