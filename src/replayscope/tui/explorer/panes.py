"""What the side panes hold at the playhead."""

from rich.cells import set_cell_size

from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.findings import Finding
from replayscope.core.wording import span_text
from replayscope.present.conversation.turns import first_words
from replayscope.present.explorer.frame import frame_lines
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import plain
from replayscope.present.media.rows import width_of
from replayscope.present.steps import step_line
from replayscope.present.text import (
    SEVERITY_LOOKS,
    Piece,
    inert_line,
    joined,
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


def frame_detail(model: ExplorerModel, width: int, *, is_raw: bool = False) -> Lines:
    lines, payload = frame_lines(model, is_raw=is_raw)
    return Joined([wrapped(lines, width), part_lines(payload, "", width) if payload else []])


def diff_detail(model: ExplorerModel, width: int) -> Lines:
    diff = model.diff()
    lines = list(plain.diff_lines(diff, _DIFFERENCES_SHOWN, brackets=False))
    title = f"Frame {diff.before.frame:,} → {diff.after.frame:,}"
    hint = "press m to mark a moment" if model.mark is None else "m moves the mark, M clears it"
    return wrapped([[("muted", f"{title} ({hint})")], *(lines[1:] or lines)], width)
