"""Entries as HTML, for a document and for an explorer."""

from html import escape

from replayscope.present.conversation.entry import Entry
from replayscope.present.media.html_parts import part_html, spans
from replayscope.present.parts.part import PAGE_LINES, WHOLE, Part, excerpt
from replayscope.present.text import inert_line

_FOLDED = ("tool", "agent", "aside")
_LINES_SHOWN_OPEN, _LONGEST_GLANCE = 30, 60
_CHARACTERS_HIGHLIGHTED = 50_000
"""In one page. A lexer takes longer than all else that goes into it."""


def _opening(entry: Entry, attributes: str = "") -> str:
    nesting = f' rs-nested" style="--depth:{min(entry.depth, 5)}' if entry.depth else ""
    return f'<div class="rs-entry rs-{entry.kind}{nesting}"{attributes}>'


class EntryWriter:
    """For one page, in which each anchor stands once."""

    def __init__(self, *, full: bool = False, images: bool = False) -> None:
        self._full, self._images = full, images
        self._anchors: set[str] = set()
        self._to_highlight = _CHARACTERS_HIGHLIGHTED

    def in_document(self, entry: Entry) -> str:
        ids = [each for each in dict.fromkeys(entry.anchors) if each not in self._anchors]
        self._anchors.update(ids)
        head = _opening(entry, f' id="{ids[0]}"' if ids else "")
        head += "".join([f'<a id="{each}"></a>' for each in ids[1:]])
        body = "".join([self._opened(entry, part) for part in entry.parts])
        if body and entry.kind in _FOLDED:
            is_open = entry.tone == "error" or (entry.kind == "tool" and _is_short(entry))
            summary = f"<summary>{spans(entry.heading)}</summary>"
            return f"{head}<details{' open' * is_open}>{summary}{body}</details></div>\n"
        return f"{head}{'' if entry.is_continued else spans(entry.heading)}{body}</div>\n"

    def in_explorer(self, entry: Entry, *, is_open: bool) -> str:
        """A click on what has `data-do` opens or closes it."""
        has_more = can_open(entry)
        if is_open and has_more:
            body = "".join([self._opened(entry, part) for part in entry.parts])
        else:
            more = ' class="rs-more" data-do="toggle"'
            shown = (part for part in entry.parts if part.glance)
            body = "".join([self._part(p, _glance(p), more, " · show all") for p in shown])
        head = "" if entry.is_continued and not has_more else spans(entry.heading)
        if has_more:
            head = f'<div data-do="toggle" aria-expanded="{str(is_open).lower()}">{head}</div>'
        return f"{_opening(entry)}{head}{body}</div>"

    def _opened(self, entry: Entry, part: Part) -> str:
        lines = WHOLE if self._full or entry.is_speech else PAGE_LINES
        return self._part(part, lines, ' class="rs-muted"', " (--full keeps all)")

    def _part(self, part: Part, lines: int, attributes: str, advice: str) -> str:
        head, left_out, tail = excerpt(part, lines, both_ends=lines == PAGE_LINES)
        between = f"<p{attributes}>{left_out}{advice}</p>" if left_out else ""
        label = part.label and f'<span class="rs-label">{escape(inert_line(part.label))}</span>'
        wide, inner = " rs-stacked" * (len(part.label) > 4), self._drawn(head) + between
        return f'<div class="rs-part{wide}">{label}<div>{inner}{self._drawn(tail)}</div></div>'

    def _drawn(self, part: Part | None) -> str:
        if part is None:
            return ""
        is_lexed = part.kind == "code" or (part.kind == "markdown" and "```" in part.text)
        self._to_highlight -= len(part.text) * is_lexed
        return part_html(part, images=self._images, colour=self._to_highlight > 0)


def _glance(part: Part) -> int:
    return min(part.glance, _LONGEST_GLANCE)


def can_open(entry: Entry) -> bool:
    hidden = (not part.glance or excerpt(part, _glance(part)).left_out for part in entry.parts)
    return entry.kind == "agent" or any(hidden)


def _is_short(entry: Entry) -> bool:
    """And worth a glance."""
    lines = sum(part.text.count("\n", 0, 5000) + len(part.text) // 200 for part in entry.parts)
    return lines <= _LINES_SHOWN_OPEN and any(part.glance for part in entry.parts)
