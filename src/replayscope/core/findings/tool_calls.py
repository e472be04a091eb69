"""Calls that were never answered or hung, and results that answer nothing."""

from collections.abc import Iterator
from datetime import timedelta

from replayscope.core.model.events import MAIN
from replayscope.core.model.facts import TurnLog
from replayscope.core.model.findings import Finding
from replayscope.core.query.connections import Connections
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.tools import ToolBlock, Tools
from replayscope.core.wording import clip, span_text


def call_findings(snapshot: Snapshot, tools: Tools, connections: Connections) -> Iterator[Finding]:
    ledger = snapshot.ledger
    if not snapshot.messages or not ledger.traits.carries_tool_results:
        return
    was_followed, times = bool(connections.spells), ledger.times
    patience = timedelta(seconds=ledger.patience.stuck_after)
    for call, result in tools.pairs(snapshot):
        if result and was_followed:
            asked, answered = times[call.message.frame - 1], times[result.message.frame - 1]
            if asked and answered and answered - asked >= patience:
                yield from _stuck(snapshot, tools, connections, call, result)
        if result or not snapshot.holds(call.message):
            continue
        yield from _stuck(snapshot, tools, connections, call, None)
        log = snapshot.turn_log(call.message.turn_id)
        is_ours = not call.by_server and call.message.thread_id == MAIN
        if is_ours and log and (frame := _completed_in_full_view(snapshot, log)):
            name = clip(call.name or "")
            text = f"The turn completed with no result for `{name}` ({call.call_id})."
            yield Finding(max(frame, call.message.frame), "tool-call-unanswered", text, log.id)


def orphans(snapshot: Snapshot, tools: Tools) -> Iterator[Finding]:
    traits, messages = snapshot.ledger.traits, snapshot.messages
    is_from_start = bool(messages) and messages[0].sequence == 1 and not traits.starts_midway
    if is_from_start and traits.carries_tool_results:
        for result in tools.orphans(snapshot):
            message, call_id = result.message, clip(result.call_id)
            text = f"Message {message.sequence} answers {call_id}, which no message called."
            yield Finding(message.frame, "orphan-tool-result", text, message.turn_id)


def _completed_in_full_view(snapshot: Snapshot, log: TurnLog) -> int | None:
    """The frame that completed the turn, if all of its results must have come by then."""
    final = snapshot.final_of(log)
    if not final or final.status != "completed" or snapshot.turn(log).stop_reason == "interrupted":
        return None
    # A turn object runs ahead of the stream, so the result may simply not have come yet.
    is_turn_object = final.revision is None and final.through_sequence is None
    return None if is_turn_object and snapshot.ledger.traits.has_server else final.frame


def _stuck(
    snapshot: Snapshot,
    tools: Tools,
    connections: Connections,
    call: ToolBlock,
    result: ToolBlock | None,
) -> Iterator[Finding]:
    ledger, first = snapshot.ledger, call.message.frame
    end = result.message.frame if result else None
    if not result and tools.state(snapshot, call, None) != "running":
        log = snapshot.turn_log(call.message.turn_id)
        final = log and snapshot.final_of(log)
        end = final.frame if final else first
    began, watched = ledger.time_of(first), timedelta()
    is_polled = snapshot.now != snapshot.time and ledger.is_draining(snapshot.frame)
    if is_polled and end is None and began and snapshot.now:
        watched = snapshot.now - began
    elif connections.spells:
        watched = _watched(snapshot, connections, first, end)
    elif end is None and began and snapshot.now and not ledger.has_drained_rows:
        watched = snapshot.now - began
    if watched.total_seconds() < ledger.patience.stuck_after:
        return
    is_delegated = any(thread.call_id == call.call_id for thread in snapshot.threads)
    if is_delegated or call.name in ledger.traits.tools_that_ask:
        return
    name = f"`{clip(call.name or 'tool')}` ({clip(call.call_id)})"
    ending = "its result" if result else "the turn ended"
    text = f"{name} was open for {span_text(watched)} before {ending}."
    if end is None:
        text = f"{name} has been open for {span_text(watched)}."
    yield Finding(first, "tool-call-stuck", text, call.message.turn_id, is_ongoing=end is None)


def _watched(
    snapshot: Snapshot, connections: Connections, first: int, last: int | None
) -> timedelta:
    """How long a connection was open between two frames, or from one of them until now."""
    time_of, total = snapshot.ledger.time_of, timedelta()
    for spell in connections.spells_between(first, last or snapshot.frame):
        is_open = last is None and spell.last > snapshot.frame
        began = time_of(max(first, spell.first))
        ended = snapshot.now if is_open else time_of(min(spell.last, last or snapshot.frame))
        if began and ended and ended > began:
            total += ended - began
    return total
