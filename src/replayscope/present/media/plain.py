"""Snapshots, diffs and findings as lines of text, each a list of toned and inert pieces."""

from collections.abc import Iterable, Iterator
from typing import Literal

from replayscope.core.diff.align import Words
from replayscope.core.diff.diff import Diff
from replayscope.core.diff.differences import Difference
from replayscope.core.model.blocks import HUGE
from replayscope.core.model.findings import Finding
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip, count_of
from replayscope.present.conversation.conversation import Entry, Part
from replayscope.present.text import SEVERITY_LOOKS, Tone, clock_text, inert, inert_line, joined

Look = Tone | Literal["added", "removed"]
Piece = tuple[Look, str]
Pieces = list[Piece]
_CONTEXT = 60
CHANGE_LOOKS: dict[str, tuple[str, Tone]] = {
    "added": ("+", "good"),
    "grew": ("+", "good"),
    "removed": ("-", "error"),
    "discarded": ("✗", "warning"),
    "changed": ("~", "warning"),
    "saved": ("✓", "muted"),
}


def moment_text(history: History, snapshot: Snapshot) -> str:
    place = f"frame {snapshot.frame:,} of {len(history):,}"
    if snapshot.stretch:
        place = f"reconstructed: row {snapshot.moment.row:,} of {len(snapshot.stretch.rows):,}"
    return joined(place, snapshot.time and f"{clock_text(snapshot.time)} UTC")


def title_line(history: History, snapshot: Snapshot) -> str:
    cursor = snapshot.cursor and f"cursor {clip(snapshot.cursor)}"
    name = history.name
    return inert_line(joined(name, moment_text(history, snapshot), cursor))


def heading_of(entry: Entry) -> Pieces:
    detail = f"  {inert_line(clip(entry.detail, 400))}" if entry.detail else ""
    return [(entry.tone, f"{entry.glyph} {inert_line(entry.title[:200])}"), ("muted", detail)]


def margins(entry: Entry, part: Part) -> tuple[str, str]:
    """What stands before a part's first line, and before the others."""
    is_preview = entry.kind == "preview"
    first = f"  {part.label:<4}" if part.label else "  ┆ " if is_preview else "  "
    return first, first if is_preview else " " * len(first)


def shortened(text: str, lines: int, characters: int) -> tuple[str, str]:
    """The start of a long text, and a few words on what is left out."""
    head = "\n".join(text[:characters].split("\n")[:lines])
    if len(head) >= len(text.rstrip()) if len(text) < 2 * characters else False:
        return text.rstrip("\n"), ""
    more = text.count("\n", len(head)) if len(text) < HUGE else 0
    rest = (
        count_of(more, "more line")
        if more > 1
        else count_of(len(text) - len(head), "more character")
    )
    return head, f"… {rest}"


def entry_lines(entries: Iterable[Entry], *, full: bool = False) -> Iterator[Pieces]:
    for entry in entries:
        if entry.kind == "turn":
            yield []
        yield heading_of(entry)
        tone: Tone = {"preview": "provisional", "message": "plain"}.get(entry.kind, "muted")  # type: ignore[assignment]
        for part in entry.parts:
            text, rest = (
                (part.in_full, "")
                if full or entry.kind in ("message", "preview")
                else shortened(part.text, 12, 1500)
            )
            margin, below = margins(entry, part)
            for line in inert(text).split("\n"):
                yield [("muted", margin), (tone, line)]
                margin = below
            if rest:
                yield [("muted", f"{margin}{rest} (--full shows all)")]


def in_context(words: list[Words], longest: int = 4000) -> list[Words]:
    """Word changes with long unchanged stretches cut down to their edges."""
    shown: list[Words] = []
    room = longest
    for op, text in words:
        if op == "same" and len(text) > 3 * _CONTEXT:
            text = f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"
        if len(text) > room:
            return [*shown, Words(op, text[:room]), Words("same", " … (cut short)")]
        shown.append(Words(op, text))
        room -= len(text)
    return shown


def difference_lines(difference: Difference, *, brackets: bool) -> Iterator[Pieces]:
    """With `brackets`, changed words are marked `[-so-]{+so+}` for readers without colour."""
    glyph, tone = CHANGE_LOOKS[difference.change]
    yield [(tone, f"{glyph} {inert_line(difference.summary)}")]
    for field in difference.fields[:50]:
        yield [("muted", f"    {inert_line(str(field))}")]
    if difference.before == difference.after:
        return
    line: Pieces = [("plain", "    ")]
    for op, text in in_context(difference.words):
        if brackets and difference.before and op != "same":
            text = f"[-{text}-]" if op == "removed" else f"{{+{text}+}}"
        look: Look = "plain" if op == "same" else op if difference.before else "good"
        first, *others = inert(text).split("\n")
        line.append((look, first))
        for other in others:
            yield line
            line = [("plain", "    "), (look, other)]
    yield line


def diff_headline(diff: Diff) -> str:
    if diff.equal:
        return "No differences."
    if diff.mode == "runs":
        return f"Two different runs. First divergence: {diff.first(1)[0].summary}."
    if diff.mode == "records":
        return "Two records of one session."
    before, after = (
        f"frame {side.frame:,}" + (f", row {side.moment.row:,}" if side.reconstructed else "")
        for side in (diff.before, diff.after)
    )
    return f"From {before} to {after}:"


def diff_lines(diff: Diff, limit: int | None = None, *, brackets: bool = True) -> Iterator[Pieces]:
    yield [("muted", inert_line(diff_headline(diff)))]
    for difference in diff.changes if limit is None else diff.first(limit):
        yield from difference_lines(difference, brackets=brackets)
    if limit is not None and len(diff.first(limit + 1)) > limit:
        yield [("muted", f"… only the first {limit} differences are shown")]


def finding_line(finding: Finding) -> Pieces:
    glyph, tone = SEVERITY_LOOKS[finding.severity]
    return [
        ("muted", f"frame {finding.frame}: "),
        (tone, f"{glyph} {finding.severity} {finding.code}: "),
        ("plain", inert_line(finding.message)),
    ]


def as_text(lines: Iterable[Pieces]) -> str:
    return "\n".join("".join(text for _, text in line) for line in lines)
