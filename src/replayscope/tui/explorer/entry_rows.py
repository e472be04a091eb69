"""An entry as rows of the conversation pane."""

from replayscope.present.conversation.entry import Entry
from replayscope.present.media.plain import NESTING, caption, margins
from replayscope.present.media.rows import wrap
from replayscope.present.parts.part import WHOLE, excerpt
from replayscope.present.text import Pieces
from replayscope.tui.lines import Indented, Joined, Lines, clipped, part_lines

_LOOKS = {"preview": "provisional italic", "discarded": "muted strike", "aside": "muted"}
_DEEPEST = 5


def entry_rows(entry: Entry, width: int, *, is_open: bool, colour: bool) -> Lines:
    margin = ("muted", NESTING * min(entry.depth, _DEEPEST))
    width -= len(margin[1])
    groups: list[Lines] = []
    for part in entry.parts:
        if not (is_open or part.glance):
            continue
        head, left_out, tail = excerpt(part, WHOLE if is_open else part.glance)
        first, below = margins(entry, part)
        look, room = _LOOKS.get(entry.kind, ""), width - len(first)
        pieces = [
            part_lines(head, look, room, colour) if head else [],
            [[("muted italic", f"{left_out} · click or Enter")]] if left_out else [],
            part_lines(tail, look, room, colour) if tail else [],
        ]
        groups += [caption(part), Indented(Joined(pieces), ("muted", first), ("muted", below))]
    has_more = entry.kind == "agent" or not all(part.glance for part in entry.parts)
    rows = Joined([_heading(entry, width, is_open=is_open, has_more=has_more), *groups])
    return Indented(rows, margin, margin) if entry.depth else rows


def _heading(entry: Entry, width: int, *, is_open: bool, has_more: bool) -> list[Pieces]:
    pieces = [*entry.heading, *[("muted", " ▾" if is_open else " ▸")] * has_more]
    if entry.is_continued:
        return []
    if entry.kind == "turn":
        return [[], *wrap(pieces, width)]
    if is_open or not entry.subject or entry.kind == "agent":
        return wrap(pieces, width)
    title, subject, *rest = pieces
    return [clipped(title, subject, rest, width)]
