"""Entries as HTML."""

from collections.abc import Hashable

from markupsafe import escape

from replayscope.present.conversation.entry import Entry
from replayscope.present.media.html_parts import part_html, spans
from replayscope.present.parts.part import PAGE_LINES, WHOLE, Part, excerpt
from replayscope.present.text import inert_line

_FOLDED = ("tool", "agent", "aside")
_LINES_SHOWN_OPEN = 30
_CHARACTERS_HIGHLIGHTED = 50_000
"""In one page. A lexer takes longer than all else that goes into it."""


class EntryWriter:
    """For one page, in which each anchor stands once."""

    def __init__(
        self,
        *,
        full: bool = False,
        images: bool = False,
        lines: int | None = None,
        chosen: Hashable = None,
    ) -> None:
        """With `lines`, even answers are shortened to so many."""
        self._full, self._images, self._lines, self._chosen = full, images, lines, chosen
        self._anchors: set[str] = set()
        self._to_highlight = _CHARACTERS_HIGHLIGHTED

    def html(self, entry: Entry) -> str:
        ids = [
            each
            for each in dict.fromkeys(entry.anchors)
            if each not in self._anchors and not self._lines
        ]
        self._anchors.update(ids)
        is_chosen = self._chosen is not None and entry.key == self._chosen
        classes = (
            f"rs-entry rs-{entry.kind}{' rs-chosen' * is_chosen}{' rs-nested' * bool(entry.depth)}"
        )
        head = f'<div class="{classes}"' + f' style="--depth:{min(entry.depth, 5)}"' * (
            entry.depth > 1
        )
        head += f' id="{ids[0]}">' if ids else ">"
        head += "".join([f'<a id="{each}"></a>' for each in ids[1:]])
        body = "".join([self._part(entry, part) for part in entry.parts])
        if body and entry.kind in _FOLDED:
            is_open = (
                is_chosen or entry.tone == "error" or (entry.kind == "tool" and _is_short(entry))
            )
            summary = f"<summary>{spans(entry.heading)}</summary>"
            return f"{head}<details{' open' * is_open}>{summary}{body}</details></div>\n"
        return f"{head}{'' if entry.is_continued else spans(entry.heading)}{body}</div>\n"

    def _part(self, entry: Entry, part: Part) -> str:
        lines = self._lines or (WHOLE if self._full or entry.is_speech else PAGE_LINES)
        head, left_out, tail = excerpt(part, lines, both_ends=True)
        inner = self._drawn(head)
        if left_out:
            inner += (
                f'<p class="rs-muted">{left_out}{"" if self._lines else " (--full keeps all)"}</p>'
            )
        label = (
            f'<span class="rs-label">{escape(inert_line(part.label))}</span>' if part.label else ""
        )
        wide = " rs-stacked" * (len(part.label) > 4)
        return f'<div class="rs-part{wide}">{label}<div>{inner}{self._drawn(tail)}</div></div>'

    def _drawn(self, part: Part | None) -> str:
        if part is None:
            return ""
        is_lexed = part.kind == "code" or (part.kind == "markdown" and "```" in part.text)
        self._to_highlight -= len(part.text) * is_lexed
        return part_html(part, images=self._images, colour=self._to_highlight > 0)


def _is_short(entry: Entry) -> bool:
    """And worth a glance."""
    lines = sum(part.text.count("\n", 0, 5000) + len(part.text) // 200 for part in entry.parts)
    return lines <= _LINES_SHOWN_OPEN and any(part.glance for part in entry.parts)
