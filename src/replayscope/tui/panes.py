"""What the side panes hold at the playhead."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

from replayscope.api.history import Diff
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE
from replayscope.core.model.facts import stamped_by
from replayscope.core.model.findings import Finding
from replayscope.core.wording import count_of, span_text
from replayscope.present.conversation.conversation import turn_detail
from replayscope.present.explorer.model import Playhead
from replayscope.present.media import plain
from replayscope.present.steps import effects, step_line
from replayscope.present.text import SEVERITY_LOOKS, inert_line, joined, size_text, status_look
from replayscope.present.waterfall import waterfall
from replayscope.tui.styles import Joined, Lines, StyledText, text_lines, wrapped

_DIFFERENCES_SHOWN = 30


def turn_row(playhead: Playhead, index: int) -> list[StyledText]:
    """Turns that are still to come show dimmed, as they will end."""
    snapshot = playhead.snapshot
    is_future = index >= len(snapshot.turn_logs)
    snapshot = playhead.history.at() if is_future else snapshot
    log = snapshot.turn_logs[index]
    glyph, tone = status_look(snapshot.turn(log).status)
    findings = playhead.landmarks.findings_by_turn[log.id]
    runs: list[StyledText] = [
        (tone, f"{index + 1:>3} {glyph} "),
        ("warning", f"⚑{findings} " if findings else ""),
        ("", inert_line(turn_detail(snapshot, log, brief=True))),
    ]
    return [("muted dim", text) for _, text in runs] if is_future else runs


def frame_row(playhead: Playhead, step: int) -> list[StyledText]:
    first = playhead.history.steps.frames(step).start
    try:
        tone, glyph, text = step_line(playhead.history, step)
    except ReplayscopeError as error:
        tone, glyph, text = "error", "✗", str(error)
    number = f"{first:>{len(str(len(playhead.history))) + 1}} "
    if first > playhead.snapshot.frame:
        return [("muted dim", f"{number}{glyph} {inert_line(text)}")]
    return [
        ("muted", number),
        (tone, f"{glyph} "),
        (tone if tone == "error" else "", inert_line(text)),
    ]


def finding_row(finding: Finding) -> list[StyledText]:
    glyph, tone = SEVERITY_LOOKS[finding.severity]
    title = f"{glyph} {finding.code} "
    return [("muted", f"{finding.frame:>5} "), (tone, title), ("", inert_line(finding.message))]


@lru_cache(maxsize=4)
def _indented(data: bytes) -> tuple[str, bool]:
    try:
        return msgspec.json.format(data).decode(errors="replace"), True
    except UNDECODABLE:
        return data.decode(errors="replace"), False


def frame_detail(playhead: Playhead, width: int) -> Lines:
    history, snapshot = playhead.history, playhead.snapshot
    lines: list[plain.Pieces] = [
        [("user", f"✎ {inert_line(note.text)}")]
        for note in playhead.notes
        if note.moment == snapshot.moment
    ]
    if not snapshot.frame:
        return wrapped([*lines, [("muted", "Before the first frame.")]], width)
    lines += [
        [(tone, f"{glyph} {inert_line(text)}")] for tone, glyph, text in effects(history, snapshot)
    ]
    findings = playhead.landmarks.findings
    here = findings[stamped_by(findings, snapshot.frame - 1) : stamped_by(findings, snapshot.frame)]
    # While frames still arrive, an unfinished turn is no news.
    here = [finding for finding in here if finding.code != "unfinished-turn"]
    for finding in () if snapshot.reconstructed else here[:20]:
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
    lines += [[], [("muted", inert_line(about))]]
    return Joined([wrapped(lines, width), text_lines(*_indented(frame.data), "", width)])


def diff_detail(playhead: Playhead, width: int) -> Lines:
    history, here = playhead.history, playhead.moment
    since = history.moments.before(here) if playhead.mark is None else playhead.mark
    earlier, later = (history.at(moment) for moment in sorted((since, here)))
    lines = list(plain.diff_lines(Diff(earlier, later), _DIFFERENCES_SHOWN, brackets=False))
    title = f"Frame {earlier.frame:,} → {later.frame:,}"
    hint = (
        " (press m to mark a moment)"
        if playhead.mark is None
        else " (m moves the mark, M clears it)"
    )
    rest: Sequence[plain.Pieces] = lines[1:] or lines
    return wrapped([[("muted", title + hint)], *rest], width)


def waterfall_detail(playhead: Playhead, width: int) -> Lines:
    snapshot = playhead.snapshot
    logs = snapshot.turn_logs
    bars = waterfall(playhead.history, snapshot, logs[-1]) if logs else []
    if not bars:
        return [[("muted italic", "There are no times to draw yet.")]]
    length = max(bar.end for bar in bars) or 1.0
    track = max(4, width - 29)
    rows: list[list[StyledText]] = [
        [("muted", joined(f"Turn {len(logs)}", span_text(length), count_of(len(bars), "span")))]
    ]
    for bar in bars:
        start = min(track - 1, int(track * bar.start / length))
        size = max(1, min(track - start, round(track * (bar.end - bar.start) / length)))
        rows.append(
            [
                (bar.tone, f"{inert_line(bar.label)[:20]:<21}"),
                ("muted dim", "·" * start),
                (bar.tone, "■" * size),
                ("muted dim", "·" * (track - start - size)),
                ("muted", f"{span_text(bar.end - bar.start):>8}"),
            ]
        )
    return rows
