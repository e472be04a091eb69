"""Says in words what frames were and what they did."""

from typing import NamedTuple

from replayscope.core.diff.diff import END_REASONS
from replayscope.core.json_values import load_object
from replayscope.core.model import blocks
from replayscope.core.model.events import Change, Closing, Message, Note, Resync
from replayscope.core.model.facts import Withdrawn
from replayscope.core.query.catch_up import Row
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.wording import clip, count_of
from replayscope.present.parts.content import injected, is_injected, plain_opening
from replayscope.present.text import Tone, joined, status_look

_MOST_ROWS_TOLD = 200


class Line(NamedTuple):
    tone: Tone
    glyph: str
    text: str


_STATE_CHANGED = Line("plain", "◈", "state changed")


def mark_line(event: Note | Closing | Resync) -> Line:
    if isinstance(event, Resync):
        return Line("warning", "≠", "resync: previews dropped")
    if isinstance(event, Closing):
        return Line("muted", "↺", f"server closed the stream: {event.reason}")
    tries = event.attempts > 1 and f"after {count_of(event.attempts, 'try')}"
    cursor = event.cursor and f"from {clip(event.cursor, 24)}"
    if event.kind == "request":
        return Line("muted", "→", f"request recorded, key {event.details.get('idempotency_key')}")
    if event.kind == "server":
        return Line("muted", "→", f"going on from {event.details.get('base_url')}")
    if event.kind == "torn":
        return Line("muted", "↺", "resumed after a half-written line")
    tone: Tone = "warning" if event.kind in ("disconnected", "unavailable") else "muted"
    reason = event.reason != event.kind and event.reason
    return Line(tone, "↺", joined(event.kind, reason, cursor, tries))


def row_line(snapshot: Snapshot, row: Row) -> Line:
    if isinstance(row, Change):
        glyph, tone = status_look(row.status)
        return Line(tone, glyph, f"turn {snapshot.turn_number(row.turn_id)} {row.status}")
    return _message_line(row)


def _opening(text: str) -> str:
    return clip(injected(text)[0] if is_injected(text) else plain_opening(text), 80)


def _message_line(message: Message) -> Line:
    outlines = blocks.outlines(message.raw_content)
    if any(outline.has_failed for outline in outlines):
        return Line("error", "✗", f"#{message.sequence} tool error")
    gist = [
        _opening(blocks.plain(outline.text))
        if outline.type == "text"
        else outline.name or outline.type.replace("tool_result", "result").replace("_", " ")
        for outline in outlines[:3]
    ]
    tone: Tone = "user" if message.role == "user" else "assistant"
    return Line(tone, "●", f"#{message.sequence} {message.role}: {joined(*gist)}")


def _withdrawal_line(gone: Withdrawn) -> Line:
    return Line("warning", "✗", f"{gone.reason} withdrew {count_of(len(gone.messages), 'message')}")


def step_line(history: History, step: int) -> Line:
    """One row for a frame, or for a whole run of deltas."""
    steps = history.steps
    frames, kind = steps.frames(step), steps.kind(step)
    first = frames.start
    if kind == "preview":
        deltas = count_of(len(frames), "delta")
        for log in steps.previews_grown_at(first):
            text = _opening(log.text_between(first, frames[-1], 400))
            what = "" if log.kind == "text" else f" of {log.kind.replace('_', ' ')}"
            text = log.tool_name or "a tool" if log.kind == "tool_arguments" else text
            return Line("provisional", "◌", f"{deltas}{what}: {text}")
        return Line("muted", "◌", f"{deltas}, ignored")
    for mark in steps.marks(first, first):
        return mark_line(mark.event)
    messages = steps.messages(first, first) + steps.additions(first, first)
    changes = steps.changes(first, first)
    if kind == "reply" and not messages:
        for draft in steps.drafts_at(first):
            if draft.frame == first:
                text = f"draft {draft.seq} of attempt {draft.attempt}: {clip(draft.text, 80)}"
                return Line("provisional", "◌", text)
        codes = steps.findings(first, first)
        failed = any(finding.severity == "error" for finding in codes)
        said = f"{'rejected' if failed else 'ignored'}: {joined(*(f.code for f in codes))}"
        return Line("error", "✗", said) if failed else Line("muted", "·", said)
    if len(messages) + len(changes) > 3:
        counts = joined(count_of(len(messages), "message"), count_of(len(changes), "change"))
        what = "page" if kind == "page" else "catch-up" if history.traits.has_server else "request"
        return Line("plain", "▤", f"{what}: {counts}")
    last = history.at()
    rows: list[Row] = [*changes, *messages]
    if lines := [row_line(last, row) for row in rows]:
        text = joined(*(line.text for line in lines))
        if changes and changes[0].revision is None and changes[0].occurred_at is None:
            text = joined(_local_admission(history, first), text)
        return lines[0]._replace(text=text)
    if kind == "unreadable":
        return Line("error", "✗", "unreadable frame")
    for gone in steps.withdrawals(first, first):
        return _withdrawal_line(gone)
    if steps.changes_state(first):
        return _STATE_CHANGED
    frame = history.frame(first)
    name = frame.event or blocks.string_field(load_object(frame.data[:4096]) or {}, "type") or kind
    return Line("muted", "·", f"{name}: nothing new" if kind in ("saved", "page") else name)


def _local_admission(history: History, frame: int) -> str:
    raw = history.frame(frame)
    is_local = raw.event == "invocation.accepted" and (load_object(raw.data) or {}).get("local")
    return "invocation.accepted (made locally)" if is_local else ""


def effects(history: History, snapshot: Snapshot) -> list[Line]:
    """What the frame or row that led to this moment did, in the order in which it did it."""
    steps, frame = history.steps, snapshot.frame
    if snapshot.stretch:
        return [row_line(snapshot, snapshot.stretch.rows[snapshot.moment.row - 1])]
    if not frame:
        return []
    rows: list[Row] = [*steps.messages(frame, frame), *steps.additions(frame, frame)]
    rows += steps.changes(frame, frame)
    lines = [row_line(snapshot, row) for row in rows[:_MOST_ROWS_TOLD]]
    if len(rows) > _MOST_ROWS_TOLD:
        lines.append(Line("muted", "…", f"and {len(rows) - _MOST_ROWS_TOLD:,} more rows"))
    lines += (_withdrawal_line(w) for w in steps.withdrawals(frame, frame) if not w.is_update)
    for log in steps.previews_at(frame - 1):
        if log.ended == frame:
            tone: Tone = "warning" if log.is_discarded_by(frame) else "muted"
            text = f"{log.kind} preview dropped: {END_REASONS[log.end_reason or 'final']}"
            lines.append(Line(tone, "◌", text))
    for log in steps.previews_grown_at(frame):
        grown = log.text_between(frame, frame, 200)
        lines.append(Line("provisional", "◌", f"{log.kind} preview grew by “{grown}”"))
    lines += [_STATE_CHANGED] * steps.changes_state(frame)
    if snapshot.cursor != history.at(Moment(frame - 1)).cursor:
        lines.append(Line("muted", "→", f"cursor is now {snapshot.cursor}"))
    return lines or [step_line(history, steps.of_frame(frame))]
