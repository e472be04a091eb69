"""Snapshots, diffs and findings as lines of text, each a list of toned and inert pieces."""

from collections.abc import Iterable, Iterator

from replayscope.core.diff.diff import Diff
from replayscope.core.model.findings import Finding
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip
from replayscope.present.changes import ShownChange, headline, shown_changes
from replayscope.present.conversation.entry import Entry
from replayscope.present.media.rows import UNWRAPPED, indented, part_rows, wrap
from replayscope.present.parts.part import WHOLE, Part, excerpt
from replayscope.present.text import (
    SEVERITY_LOOKS,
    Pieces,
    clock_text,
    inert,
    inert_line,
    joined,
)

NESTING = "  │ "
_TOOL_LINES = 8


def moment_text(history: History, snapshot: Snapshot) -> str:
    place = f"frame {snapshot.frame:,} of {len(history):,}"
    if snapshot.stretch:
        place = f"reconstructed: row {snapshot.moment.row:,} of {len(snapshot.stretch.rows):,}"
    return joined(place, snapshot.time and f"{clock_text(snapshot.time)} UTC")


def title_line(history: History, snapshot: Snapshot) -> str:
    cursor = snapshot.cursor and f"cursor {clip(snapshot.cursor)}"
    name = history.name
    return inert_line(joined(name, moment_text(history, snapshot), cursor))


def margins(entry: Entry, part: Part) -> tuple[str, str]:
    """What stands before a part's first line, and before the others."""
    if entry.kind == "preview":
        return "  ┆ ", "  ┆ "
    return (f"  {part.label:<5}", " " * 7) if 0 < len(part.label) < 5 else ("  ", "  ")


def caption(part: Part) -> list[Pieces]:
    """A label that is too long for the margin."""
    return [[("bold", f"  {inert_line(part.label[:300])}")]] if len(part.label) >= 5 else []


def _entry_rows(entry: Entry, *, full: bool, colour: bool) -> Iterator[Pieces]:
    yield from [[]] if entry.kind == "turn" else ()
    yield from () if entry.is_continued else [entry.heading]
    for part in entry.parts:
        lines = max(part.glance, _TOOL_LINES * (entry.kind not in ("aside", "message")))
        is_whole = full or (lines and entry.kind in ("message", "preview"))
        if not (lines or is_whole):
            continue
        head, left_out, tail = excerpt(part, WHOLE if is_whole else lines)
        rows = part_rows(head, colour=colour) if head else []
        rows += [[("muted", f"{left_out} (--full shows all)")]] if left_out else []
        rows += part_rows(tail, colour=colour) if tail else []
        yield from caption(part)
        yield from indented(rows, *(("muted", margin) for margin in margins(entry, part)))


def entry_lines(
    entries: Iterable[Entry], *, full: bool = False, colour: bool = False
) -> Iterator[Pieces]:
    for entry in entries:
        rows = _entry_rows(entry, full=full, colour=colour)
        margin = ("muted", NESTING * entry.depth)
        yield from indented(rows, margin, margin) if entry.depth else rows


def change_lines(change: ShownChange, *, brackets: bool) -> Iterator[Pieces]:
    """With `brackets`, changed words are marked `[-so-]{+so+}` for readers without colour."""
    yield [(change.tone, inert_line(change.title))]
    for line in filter(None, [*map(str, change.fields), change.remark]):
        yield [("muted", f"    {inert_line(line)}")]
    is_new = all(op == "added" for op, _ in change.words)
    pieces: Pieces = []
    for op, text in change.words:
        if brackets and not is_new and op != "same":
            text = f"[-{text}-]" if op == "removed" else f"{{+{text}+}}"
        pieces.append(("" if op == "same" else "good" if is_new else op, inert(text)))
    if pieces:
        yield from indented(wrap(pieces, UNWRAPPED), ("", "    "), ("", "    "))


def diff_lines(diff: Diff, limit: int | None = None, *, brackets: bool = True) -> Iterator[Pieces]:
    yield [("muted", inert_line(headline(diff)))]
    for change in shown_changes(diff, limit):
        yield from change_lines(change, brackets=brackets)


def finding_line(finding: Finding) -> Pieces:
    glyph, tone = SEVERITY_LOOKS[finding.severity]
    return [
        ("muted", f"frame {finding.frame}: "),
        (tone, f"{glyph} {finding.severity} {finding.code}: "),
        ("plain", inert_line(finding.message)),
    ]


def as_text(lines: Iterable[Pieces]) -> str:
    return "\n".join("".join(text for _, text in line) for line in lines)
