"""What stands out along a history, for timelines, pickers and jumps."""

from bisect import bisect_left
from collections import Counter
from typing import Literal, NamedTuple

from replayscope.core.model.events import Closing, Note, Resync
from replayscope.core.model.findings import Finding
from replayscope.core.query.history import History
from replayscope.core.query.navigation import Axis, troubled_calls
from replayscope.core.query.snapshot import Moment
from replayscope.present.text import Tone

LandmarkKind = Literal[
    "turn", "reconnect", "resync", "info", "retry", "open", "failed", "warning", "error"
]
LOOKS: dict[LandmarkKind, tuple[str, Tone]] = {
    "turn": ("┼", "muted"),
    "reconnect": ("↺", "user"),
    "info": ("i", "provisional"),
    "resync": ("≠", "warning"),
    "retry": ("R", "warning"),
    "open": ("▷", "provisional"),
    "failed": ("✗", "error"),
    "warning": ("!", "warning"),
    "error": ("E", "error"),
}
"""In rising order of importance, for when several share one cell."""


class Landmarks(NamedTuple):
    version: object
    findings: list[Finding]
    findings_by_turn: Counter[str | None]
    troubled_calls: list[Moment]
    stops: dict[LandmarkKind, list[int]]
    """Sorted places on the axis."""


NO_LANDMARKS = Landmarks(None, [], Counter(), [], {})


def landmarks(history: History, axis: Axis) -> Landmarks:
    version = history.version
    last, findings, calls = history.at(), history.findings, troubled_calls(history)
    axis.refresh()
    found: dict[LandmarkKind, list[Moment]] = {kind: [] for kind in LOOKS}
    for moment, state in calls:
        found["failed" if state == "failed" else "open"].append(moment)
    has_catch_ups = axis.last != last.frame
    for log in last.turn_logs:
        rebuilt = has_catch_ups and log.messages
        found["turn"].append(
            history.moments.of_row(log.messages[0]) if rebuilt else Moment(log.frame)
        )
        found["retry"] += (Moment(attempt.frame) for attempt in last.retries_of(log))
    for frame, event in history.steps.marks(1, last.frame):
        dropped = isinstance(event, Note) and event.kind == "disconnected"
        if isinstance(event, Resync):
            found["resync"].append(Moment(frame))
        elif dropped or (
            isinstance(event, Closing) and event.reason in ("rotate", "slow_consumer")
        ):
            found["reconnect"].append(Moment(frame))
    # Every live session has an unfinished turn, so that is no landmark.
    notable = [finding for finding in findings if finding.code != "unfinished-turn"]
    for finding in notable:
        found[finding.severity].append(Moment(finding.frame))
    stops = {kind: sorted(map(axis.stop_of, moments)) for kind, moments in found.items()}
    by_turn = Counter(finding.turn_id for finding in notable)
    return Landmarks(version, findings, by_turn, [moment for moment, _ in calls], stops)


def weightiest(found: Landmarks, stops: range, places: int) -> tuple[Tone, str, int] | None:
    """The one mark for these stops, on a timeline that has room for so many."""
    for kind, (glyph, tone) in reversed(LOOKS.items()):
        marked = found.stops.get(kind, [])
        index = bisect_left(marked, stops.start)
        is_noise = kind == "turn" and 2 * len(marked) > places
        if index < len(marked) and marked[index] in stops and not is_noise:
            return tone, glyph, marked[index]
    return None
