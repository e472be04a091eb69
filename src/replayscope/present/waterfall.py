"""A turn laid out in time: its queueing, attempts, previews and tool calls."""

from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from replayscope.core.model.facts import TurnLog
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.turns import DAWN
from replayscope.present.text import Tone, status_look


class Bar(NamedTuple):
    """Seconds from the start of the turn, all on the server's clock."""

    lane: str
    label: str
    tone: Tone
    start: float
    end: float


def waterfall(history: History, snapshot: Snapshot, log: TurnLog) -> list[Bar]:
    spans: list[tuple[str, str, Tone, datetime | None, datetime | None]] = []
    changes = sorted(snapshot.changes_of(log), key=lambda change: change.occurred_at or DAWN)
    entered = [
        c
        for c, before in zip(changes, [None, *changes], strict=False)
        if not before or before.status != c.status
    ]
    claims, now = 0, snapshot.server_now
    for change, following in zip_longest(entered, entered[1:]):
        if change.is_final and log.has_reopened:
            continue
        if change.is_final:
            break
        claims += change.status == "running"
        label = (
            f"running ({claims})" if change.status == "running" and claims > 1 else change.status
        )
        tone: Tone = "assistant" if change.status == "running" else "muted"
        spans.append(
            ("status", label, tone, change.occurred_at, following.occurred_at if following else now)
        )
    frame = snapshot.moment.frame
    for preview in log.previews or ():
        if preview.frame <= frame and preview.emitted_at:
            is_lost = preview.is_discarded_by(frame)
            label = f"{'✗ discarded' if is_lost else '◌'} {preview.kind.replace('_', ' ')}"
            took = (history.steps.time_at(frame) or DAWN) - (
                history.steps.time_at(preview.frame) or DAWN
            )
            end = preview.last_emitted_at or preview.emitted_at
            if preview.ended > frame:  # It had got only as far as this moment.
                end = min(end, preview.emitted_at + min(abs(took), end - preview.emitted_at))
            spans.append(
                ("preview", label, "warning" if is_lost else "provisional", preview.emitted_at, end)
            )
    for call, result in history.tools.of_turn(log, snapshot):
        state, began = history.tools.state(snapshot, call, result), call.message.created_at
        glyph, tone = status_look(state)
        answered = result.message.created_at if result else None
        spans.append(
            (
                "tool",
                f"{glyph} {call.name}",
                tone,
                began,
                answered or (now if state == "running" else None),
            )
        )
    times = [time for span in spans for time in span[3:] if isinstance(time, datetime)]
    if not times:
        return []
    first, last = min(times), max(times)
    bars = [
        Bar(
            lane,
            label,
            tone,
            (start - first).total_seconds(),
            ((end or last) - first).total_seconds(),
        )
        for lane, label, tone, start, end in spans
        if start
    ]
    return sorted(bars, key=lambda bar: bar.start)
