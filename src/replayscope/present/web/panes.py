"""The side panes and the timeline as HTML."""

from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from replayscope.core.model.facts import stamped_by
from replayscope.core.model.findings import Finding
from replayscope.core.query.navigation import Axis
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import span_text
from replayscope.present.conversation.turns import first_words
from replayscope.present.explorer.context import context_sizes, largest_blocks
from replayscope.present.explorer.frame import frame_lines
from replayscope.present.explorer.landmarks import Landmarks, weightiest
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import html
from replayscope.present.media.html_parts import part_html, spans
from replayscope.present.parts.edits import changes_text
from replayscope.present.parts.part import WHOLE, Part, excerpt
from replayscope.present.text import joined, status_look
from replayscope.present.waterfall import waterfall

_ROWS, _MARKS = 24, 90


def _macro(name: str, *arguments: Any) -> str:
    return html.macro(name, *arguments, template="panes.html")


def _around(position: int, length: int, size: int) -> range:
    """In whole pages, so that a list stays as it is while the playhead is inside it."""
    start = max(0, position // (_ROWS // 2) * (_ROWS // 2) - size * _ROWS // 4)
    return range(start, min(length, start + size * _ROWS))


def turn_row(snapshot: Snapshot, index: int, names_turns: bool) -> tuple[str, str, str, str]:
    log = snapshot.turn_logs[index]
    turn = snapshot.turn(log)
    (glyph, tone), tokens = status_look(turn.status), turn.tokens("output_tokens")
    numbers = joined(span_text(turn.duration), tokens is not None and f"{tokens:,} out")
    words = joined(names_turns and log.id, first_words(log) or turn.status)
    return tone, f"{index + 1} {glyph}", words, numbers


def _turns(model: ExplorerModel, size: int) -> str:
    now, last = model.snapshot, model.history.at()
    begun, total = len(now.turn_logs), len(last.turn_logs)
    shown, names_turns = _around(begun, total, size), model.history.traits.names_turns
    rows = [
        (f"go-turn {n}", n - begun + 1, turn_row(now if n < begun else last, n, names_turns))
        for n in shown
    ]
    return _macro("turns", rows, shown.start, total - shown.stop)


def findings_html(
    findings: list[Finding], stops: list[int], before: int = 0, after: int = 0
) -> str:
    return _macro("findings", list(zip(findings, stops, strict=True)), before, after)


def _findings(model: ExplorerModel, size: int) -> str:
    findings, moments = model.landmarks.findings, model.history.moments
    shown = _around(stamped_by(findings, model.snapshot.frame), len(findings), size)
    chosen = findings[shown.start : shown.stop]
    stops = [model.axis.stop_of(moments.of_frame(each.frame)) for each in chosen]
    return findings_html(chosen, stops, shown.start, len(findings) - shown.stop)


def _drawn(part: Part, lines: int) -> tuple[Markup, str]:
    head, left_out, _ = excerpt(part, lines)
    return Markup(part_html(head) if head else ""), left_out


def _frame(model: ExplorerModel, size: int) -> str:
    lines, payload = frame_lines(model, is_raw=True)
    said = [Markup(spans(line)) for line in lines[: size * _ROWS]]
    drawn, left_out = _drawn(payload, 60 if size == 1 else WHOLE) if payload else (Markup(), "")
    return _macro("frame", said, drawn, left_out or (len(said) < len(lines) and "… more"))


def _diff(model: ExplorerModel, size: int) -> str:
    diff, limit, longest = model.diff(), 10 * size**2, 500 * size**4
    is_cut = len(diff.first(limit + 1)) > limit
    is_cut = is_cut or any(
        len(each.before) + len(each.after) > longest for each in diff.first(limit)
    )
    return _macro("diff", Markup(html.diff_html(diff, limit, longest)), model.mark is None, is_cut)


def _waterfall(model: ExplorerModel, size: int) -> str:
    logs = model.snapshot.turn_logs
    bars = waterfall(model.history, model.snapshot, logs[-1]) if logs else []
    shown = bars[-size * _ROWS * 2 :]
    return _macro("waterfall", len(logs), [(bar, "") for bar in shown], len(bars) - len(shown))


def _files(model: ExplorerModel, size: int) -> str:
    is_whole = model.files.read_until(model.snapshot.frame, 0.02)
    files, rows = model.files.at(model.snapshot.frame), []
    for number, file in enumerate(files[: size * _ROWS * 2]):
        is_open = ("file", file.path) in model.opened
        edits = model.files.edits_of(file)[-size * 10 :] if is_open else []
        diffs = [(edit.frame, *_drawn(model.files.diff_of(edit), 100 * size**4)) for edit in edits]
        rows.append((number, file, changes_text(file.added, file.removed), is_open, diffs))
    return _macro("files", rows, len(files), is_whole)


def _context(model: ExplorerModel, size: int) -> str:
    history, snapshot, thread = model.history, model.snapshot, model.current_thread
    sizes, is_by_turn = context_sizes(history, snapshot, thread, 60)
    return _macro("context", sizes, is_by_turn, largest_blocks(history, snapshot, thread, 8 * size))


PANE_HTML: dict[str, Callable[[ExplorerModel, int], str]] = {
    "turns": _turns,
    "findings": _findings,
    "frame": _frame,
    "diff": _diff,
    "waterfall": _waterfall,
    "files": _files,
    "context": _context,
}
"""The number is a size, which is 1 until the user asks for more."""


def marks_html(landmarks: Landmarks, stops: range, own: list[tuple[str, str, int]]) -> str:
    """`own` are further marks, each a tone, a glyph and a stop."""
    step = max(1, -(-len(stops) // _MARKS))
    found = (weightiest(landmarks, stops[n : n + step], _MARKS) for n in range(0, len(stops), step))
    marks = [*filter(None, found), *own]
    placed = [(*mark, 100 * (mark[2] - stops.start) / max(1, len(stops) - 1)) for mark in marks]
    return _macro("marks", placed)


def own_marks(model: ExplorerModel) -> list[tuple[str, str, int]]:
    axis: Axis = model.axis
    notes = (note.moment for note in model.notes if 0 <= note.frame <= len(model.history))
    marks = [("user", "✎", axis.stop_of(moment)) for moment in notes]
    return marks + ([] if model.mark is None else [("assistant", "◆", axis.stop_of(model.mark))])
