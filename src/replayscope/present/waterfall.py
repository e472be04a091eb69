"""A turn laid out in time: its queueing, attempts, previews and tool calls."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from replayscope.core.model.facts import PreviewLog, TurnLog
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.tools import ToolBlock
from replayscope.core.query.turns import DAWN
from replayscope.present.conversation.saved import call_at
from replayscope.present.text import Tone, status_look


class Bar(NamedTuple):
    """Seconds from the start of the turn, all on the server's clock."""

    lane: str
    label: str
    tone: Tone
    start: float
    end: float
    about: ToolBlock | PreviewLog | None = None

    @property
    def is_troubled(self) -> bool:
        return self.tone in ("error", "warning") or (self.lane, self.tone) == (
            "tool",
            "provisional",
        )


_Span = tuple[str, str, Tone, datetime | None, datetime | None, ToolBlock | PreviewLog | None]


def waterfall(history: History, snapshot: Snapshot, log: TurnLog) -> list[Bar]:
    spans: list[_Span] = []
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
            (
                "status",
                label,
                tone,
                change.occurred_at,
                following.occurred_at if following else now,
                None,
            )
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
                (
                    "preview",
                    label,
                    "warning" if is_lost else "provisional",
                    preview.emitted_at,
                    end,
                    preview,
                )
            )
    spans.sort(key=lambda span: span[3] or DAWN)
    spans += _calls(history, snapshot, log)
    times = [time for span in spans for time in span[3:5] if time]
    if not times:
        return []
    first, last = min(times), max(times)
    return [
        Bar(
            lane,
            label,
            tone,
            (start - first).total_seconds(),
            ((end or last) - first).total_seconds(),
            about,
        )
        for lane, label, tone, start, end, about in spans
        if start
    ]


def _calls(history: History, snapshot: Snapshot, log: TurnLog) -> list[_Span]:
    """Each sub-agent's calls stand under the call that started it."""
    tools = history.tools
    by_thread: dict[str, list[tuple[ToolBlock, ToolBlock | None]]] = defaultdict(list)
    for pair in tools.of_turn(log, snapshot):
        by_thread[pair[0].message.thread_id].append(pair)
    started = {(t.parent_id, t.call_id): t.id for t in snapshot.threads if t.call_id}

    def spans(thread: str, depth: int) -> Iterator[_Span]:
        for call, result in by_thread.pop(thread, ()):
            state, child = tools.state(snapshot, call, result), started.get((thread, call.call_id))
            ended = result.message.created_at if result else None
            ended = snapshot.server_now if state == "running" else ended
            # One that works in the background goes on after its call has returned.
            for last in history.threads.messages(snapshot, child)[-1:] if child else ():
                ended = max(filter(None, (ended, last.created_at)), default=None)
            glyph, tone = status_look(state)
            shown = call_at(call.message.raw_content, call.position, history.traits.folder)
            label = f"{'  ' * depth}{glyph} {call.name} {shown.subject}".rstrip()
            yield "tool", label, tone, call.message.created_at, ended, call
            yield from spans(child, depth + 1) if child else ()

    return [span for thread in list(by_thread) for span in spans(thread, 0)]
