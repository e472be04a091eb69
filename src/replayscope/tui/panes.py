"""What the side panes hold at the playhead."""

from functools import lru_cache

import msgspec
from rich.cells import set_cell_size

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE
from replayscope.core.model.findings import Finding
from replayscope.core.wording import span_text
from replayscope.present.conversation.turns import first_words
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import plain
from replayscope.present.media.rows import width_of
from replayscope.present.parts.part import Part
from replayscope.present.steps import effects, step_line
from replayscope.present.text import (
    SEVERITY_LOOKS,
    Piece,
    Pieces,
    inert_line,
    joined,
    size_text,
    status_look,
)
from replayscope.tui.lines import Joined, Lines, part_lines, wrapped

_DIFFERENCES_SHOWN = 30


def turn_row(model: ExplorerModel, index: int, width: int) -> list[Piece]:
    """Turns that are still to come show dimmed, as they will end."""
    snapshot = model.snapshot
    is_future = index >= len(snapshot.turn_logs)
    snapshot = model.history.at() if is_future else snapshot
    log = snapshot.turn_logs[index]
    turn, findings = snapshot.turn(log), model.landmarks.findings_by_turn[log.id]
    (glyph, tone), tokens = status_look(turn.status), turn.tokens("output_tokens")
    numbers = f"{span_text(turn.duration):>8}{'' if tokens is None else f'{tokens:,}':>8}"
    start = [(tone, f"{index + 1:>3} {glyph} "), ("warning", f"⚑{findings} " if findings else "")]
    words = joined(model.history.traits.names_turns and log.id, first_words(log) or turn.status)
    room = max(0, width - width_of(start) - len(numbers))
    runs = [*start, ("", set_cell_size(inert_line(words), room)), ("muted", numbers)]
    return [("muted dim", text) for _, text in runs] if is_future else runs


def frame_row(model: ExplorerModel, step: int) -> list[Piece]:
    first = model.history.steps.frames(step).start
    try:
        tone, glyph, text = step_line(model.history, step)
    except ReplayscopeError as error:
        tone, glyph, text = "error", "✗", str(error)
    number = f"{first:>{len(str(len(model.history))) + 1}} "
    if first > model.snapshot.frame:
        return [("muted dim", f"{number}{glyph} {inert_line(text)}")]
    return [
        ("muted", number),
        (tone, f"{glyph} "),
        (tone if tone == "error" else "", inert_line(text)),
    ]


def finding_row(finding: Finding) -> list[Piece]:
    glyph, tone = SEVERITY_LOOKS[finding.severity]
    title = f"{glyph} {finding.code} "
    return [("muted", f"{finding.frame:>5} "), (tone, title), ("", inert_line(finding.message))]


@lru_cache(maxsize=4)
def _payload(data: bytes) -> Part:
    try:
        return Part("json", msgspec.json.format(data).decode(errors="replace"))
    except UNDECODABLE:
        return Part("text", data.decode(errors="replace"))


def frame_detail(model: ExplorerModel, width: int, *, is_raw: bool = False) -> Lines:
    history, snapshot = model.history, model.snapshot
    lines: list[Pieces] = [[("user", f"✎ {inert_line(note.text)}")] for note in model.notes_here]
    if not snapshot.frame:
        return wrapped([*lines, [("muted", "Before the first frame.")]], width)
    lines += [
        [(tone, f"{glyph} {inert_line(text)}")] for tone, glyph, text in effects(history, snapshot)
    ]
    for finding in model.findings_here[:20]:
        lines += [plain.finding_line(finding)[1:], [("muted", finding.advice)]]
    if snapshot.reconstructed:
        lines.append(
            [("muted", "This moment is rebuilt from saved order: no client saw it as such.")]
        )
        return wrapped(lines, width)
    try:
        frame = history.frame(snapshot.frame)
    except ReplayscopeError as error:
        return wrapped([*lines, [("error", inert_line(str(error)))]], width)
    about = joined(
        frame.event or "payload", frame.id and f"id {frame.id}", size_text(len(frame.data))
    )
    lines += [[], [("muted", inert_line(joined(about, not is_raw and "r shows it raw")))]]
    payload = part_lines(_payload(frame.data), "", width) if is_raw else []
    return Joined([wrapped(lines, width), payload])


def diff_detail(model: ExplorerModel, width: int) -> Lines:
    diff = model.diff()
    lines = list(plain.diff_lines(diff, _DIFFERENCES_SHOWN, brackets=False))
    title = f"Frame {diff.before.frame:,} → {diff.after.frame:,}"
    hint = "press m to mark a moment" if model.mark is None else "m moves the mark, M clears it"
    return wrapped([[("muted", f"{title} ({hint})")], *(lines[1:] or lines)], width)
