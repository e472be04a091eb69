"""A piece of a block with a type, which says how each medium should draw it."""

from typing import Literal, NamedTuple

from replayscope.core.model.blocks import HUGE, Body, indented
from replayscope.core.wording import count_of

PartKind = Literal[
    "markdown", "text", "code", "json", "diff", "output", "fields", "checklist", "file", "sources"
]
WHOLE = 10**9
PAGE_LINES = 200
"""What a document keeps of a long block, between its start and its end."""
_CHARACTERS_IN_A_LINE = 120


class Part(NamedTuple):
    """Its text is the transcript's own: a renderer makes it inert."""

    kind: PartKind
    text: str
    label: str = ""
    glance: int = 0
    """How many lines are worth seeing before the entry is opened."""
    name: str = ""
    """A path or a language, or a file's media type."""
    first_line: int = 0
    """Of code that is numbered."""
    data: str = ""
    """An image, in base64."""

    def in_full(self) -> Part:
        """Huge JSON is indented only now."""
        is_packed = self.kind == "json" and len(self.text) > HUGE
        return self._replace(text=indented(self.text)) if is_packed else self


class Excerpt(NamedTuple):
    """A part's start and its end. Either may be missing."""

    head: Part | None
    left_out: str = ""
    tail: Part | None = None


def source_of(body: Body, label: str = "") -> Part:
    """A block as it was sent."""
    if body.is_json:
        return Part("json", body.text if len(body.text) > HUGE else indented(body.text), label, 40)
    return Part("text", body.text, label, 40)


def excerpt(part: Part, lines: int, *, both_ends: bool = False) -> Excerpt:
    """About so many lines. Output keeps its end, where a failure is told."""
    text, room = part.text, lines * _CHARACTERS_IN_A_LINE
    if lines == WHOLE or (len(text) <= room * 1.2 and text.count("\n", 0, -1) <= lines):
        return Excerpt(part.in_full())
    at_end = lines - lines // 6 if part.kind == "output" else lines // 2 * both_ends
    head, tail = _head(text, lines - at_end), _tail(text, at_end)
    start, stop = len(head), len(text) - len(tail)
    between = text.count("\n", start, stop - 1) + (not head) if len(text) < HUGE else 0
    size = count_of(between, "line") if between > 1 else count_of(stop - start, "character")
    where = "more" if head else "earlier"
    number, _, noun = size.partition(" ")
    ending = part._replace(text=tail, label="" if head else part.label, first_line=0)
    if part.kind == "markdown" and text.count("```", 0, stop) % 2:
        ending = ending._replace(text=f"```\n{tail}")
    return Excerpt(
        part._replace(text=head) if head else None,
        f"… {number} {where} {noun}",
        ending if tail else None,
    )


def _head(text: str, lines: int) -> str:
    return "\n".join(text[: lines * _CHARACTERS_IN_A_LINE].split("\n")[:lines])


def _tail(text: str, lines: int) -> str:
    if not lines:
        return ""
    end = text[-lines * _CHARACTERS_IN_A_LINE :]
    blank = len(end) - len(end.rstrip("\n"))
    return "\n".join(end.split("\n")[-lines - blank :])
