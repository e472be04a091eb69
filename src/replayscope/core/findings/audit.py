"""A snapshot's findings: those that the fold noticed, and those that a later frame could cure."""

from collections.abc import Iterator
from itertools import pairwise

from replayscope.core.model.facts import TurnLog, frame_of, stamped_by
from replayscope.core.model.findings import Finding
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.query.tools import Tools
from replayscope.core.wording import clip


def findings_at(snapshot: Snapshot, tools: Tools) -> list[Finding]:
    ledger, frame = snapshot.ledger, snapshot.moment.frame
    found = ledger.findings[: stamped_by(ledger.findings, frame)]
    found += _stalls(snapshot, tools)
    if ledger.truncation and frame == ledger.count:
        found.append(ledger.truncation)
    if not snapshot.reconstructed and not ledger.is_mid_cut(frame):
        gaps = list(_sequence_gaps(snapshot))
        is_session = frame >= ledger.whole_session_from or len(snapshot.turn_logs) > 1
        if is_session and frame < ledger.one_turn_from:
            found += gaps
        found += _tool_findings(snapshot, tools, is_whole=not gaps)
        found += _unfinished(snapshot)
    return sorted(found, key=frame_of)


def _sequence_gaps(snapshot: Snapshot) -> Iterator[Finding]:
    messages = snapshot.messages
    if not messages or messages[-1].sequence - messages[0].sequence == len(messages) - 1:
        return
    for earlier, later in pairwise(messages):
        if later.sequence > earlier.sequence + 1:
            text = f"No message lies between sequences {earlier.sequence} and {later.sequence}."
            yield Finding(max(earlier.frame, later.frame), "sequence-gap", text, later.turn_id)


def _tool_findings(snapshot: Snapshot, tools: Tools, *, is_whole: bool) -> Iterator[Finding]:
    ledger = snapshot.ledger
    if not snapshot.messages or not ledger.carries_tool_results:
        return
    for call, result in tools.pairs(snapshot):
        if result or call.by_server:
            continue
        log = ledger.turn_by_id.get(call.message.turn_id or "")
        if log and log.final and _completed_in_full_view(snapshot, log):
            name = clip(call.name or "")
            text = f"The turn completed with no result for `{name}` ({call.call_id})."
            frame = max(log.final.frame, call.message.frame)
            yield Finding(frame, "tool-call-unanswered", text, log.id)
    if is_whole and snapshot.messages[0].sequence == 1 and not ledger.starts_midway:
        for result in tools.orphans(snapshot):
            message, call_id = result.message, result.call_id
            text = f"Message {message.sequence} answers {clip(call_id)}, which no message called."
            yield Finding(message.frame, "orphan-tool-result", text, message.turn_id)


def _completed_in_full_view(snapshot: Snapshot, log: TurnLog) -> bool:
    turn = snapshot.turn(log)
    if turn.status != "completed" or turn.stop_reason == "interrupted" or not log.final:
        return False
    # A turn object runs ahead of the stream, so the result may simply not have come yet.
    return log.final.revision is not None or log.final.through_sequence is not None


def _unfinished(snapshot: Snapshot) -> Iterator[Finding]:
    has_statuses = bool(stamped_by(snapshot.ledger.changes, snapshot.frame))
    for log in snapshot.turn_logs:
        if snapshot.has_ended(log):
            continue
        if has_statuses or (log.previews and log.previews[0].frame <= snapshot.frame):
            status = snapshot.turn(log).status
            state = f"still {clip(status)}" if status else "without a status"
            text = f"The history ends with turn {snapshot.turn_number(log.id)} {state}."
            yield Finding(snapshot.frame, "unfinished-turn", text, log.id)


def is_stalled(snapshot: Snapshot, tools: Tools, silence: float) -> bool:
    """Whether so many seconds with no frame after this moment count as a stall."""
    return silence >= snapshot.ledger.stall_after and bool(_silent_turns(snapshot, tools))


def _silent_turns(snapshot: Snapshot, tools: Tools) -> list[TurnLog]:
    """The turns that ought to be producing output: running, with no tool call open."""
    return [
        log
        for log in snapshot.turn_logs[-8:]  # A session runs one turn at a time.
        if snapshot.turn(log).status == "running" and not tools.has_open_call(snapshot, log.id)
    ]


def _stalls(snapshot: Snapshot, tools: Tools) -> Iterator[Finding]:
    ledger = snapshot.ledger
    for frame, seconds in ledger.silences[: stamped_by(ledger.silences, snapshot.moment.frame)]:
        for log in _silent_turns(Snapshot(ledger, Moment(frame - 1)), tools):
            text = f"The running turn was silent for {seconds:,.0f} s, with no tool call open."
            yield Finding(frame, "stall", text, log.id)
