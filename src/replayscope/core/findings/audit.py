"""A snapshot's findings: those that the fold noticed, and those that a later frame could cure."""

from collections.abc import Iterator
from itertools import pairwise

from replayscope.core.findings.tool_calls import call_findings, orphans
from replayscope.core.model.facts import NEVER, TurnLog, frame_of, stamped_by
from replayscope.core.model.findings import Finding
from replayscope.core.query.connections import Connections
from replayscope.core.query.moments import Moments
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.query.tools import Tools
from replayscope.core.wording import clip


class Auditor:
    def __init__(self, moments: Moments, tools: Tools, connections: Connections) -> None:
        self._moments, self._tools, self._connections = moments, tools, connections

    def findings_at(self, snapshot: Snapshot) -> list[Finding]:
        ledger, frame = snapshot.ledger, snapshot.moment.frame
        found = ledger.findings[: stamped_by(ledger.findings, frame)]
        found += self._stalls(snapshot)
        if ledger.is_cut_short and frame == ledger.count:
            text = f"The input ends inside a frame, after frame {frame:,}."
            found.append(Finding(max(1, frame), "truncated", text, None, ledger.traits.has_server))
        if not snapshot.reconstructed and not snapshot.is_mid_cut:
            gaps = list(_sequence_gaps(snapshot))
            is_session = frame >= ledger.whole_session_from or len(snapshot.turn_logs) > 1
            if is_session and frame < ledger.one_turn_from:
                found += gaps
            found += call_findings(snapshot, self._tools, self._connections)
            found += () if gaps else orphans(snapshot, self._tools)
            found += _unfinished(snapshot)
        return sorted(found, key=frame_of)

    def is_stalled(self, snapshot: Snapshot, silence: float) -> bool:
        """Whether so many seconds with no frame after this moment count as a stall."""
        return silence >= snapshot.ledger.patience.stall_after and bool(
            self._silent_turns(snapshot)
        )

    def _silent_turns(self, snapshot: Snapshot) -> list[TurnLog]:
        """The turns that ought to be producing output: running, with no tool call open."""
        return [
            log
            for log in snapshot.turn_logs[-8:]  # A followed session runs one turn at a time.
            if snapshot.turn(log).status == "running"
            and not self._tools.has_open_call(log, snapshot)
        ]

    def _stalls(self, snapshot: Snapshot) -> Iterator[Finding]:
        silences = snapshot.ledger.silences
        for frame, seconds in silences[: stamped_by(silences, snapshot.moment.frame)]:
            spells = self._connections.spells_between(frame, frame)
            if any(spell.first < frame and spell.opening.previews for spell in spells):
                for log in self._silent_turns(self._moments.snapshot(Moment(frame - 1))):
                    text = (
                        f"The running turn was silent for {seconds:,.0f} s, with no tool call open."
                    )
                    yield Finding(frame, "stall", text, log.id)
        seconds = (
            (snapshot.now - snapshot.time).total_seconds() if snapshot.now and snapshot.time else 0
        )
        spells = self._connections.spells[-1:]
        if (
            spells
            and spells[0].last == NEVER
            and spells[0].opening.previews
            and self.is_stalled(snapshot, seconds)
        ):
            text = f"The running turn has been silent for {seconds:,.0f} s, with no tool call open."
            yield from (
                Finding(snapshot.frame, "stall", text, log.id, is_ongoing=True)
                for log in self._silent_turns(snapshot)
            )


def _sequence_gaps(snapshot: Snapshot) -> Iterator[Finding]:
    messages = snapshot.messages
    if not messages or not snapshot.ledger.traits.has_server:
        return
    if messages[-1].sequence - messages[0].sequence == len(messages) - 1:
        return
    for earlier, later in pairwise(messages):
        if later.sequence > earlier.sequence + 1:
            text = f"No message lies between sequences {earlier.sequence} and {later.sequence}."
            yield Finding(max(earlier.frame, later.frame), "sequence-gap", text, later.turn_id)


def _unfinished(snapshot: Snapshot) -> Iterator[Finding]:
    ledger = snapshot.ledger
    has_statuses = bool(stamped_by(ledger.changes, snapshot.frame))
    for log in snapshot.turn_logs:
        if snapshot.final_of(log):
            continue
        if has_statuses or (log.previews and log.previews[0].frame <= snapshot.frame):
            status = snapshot.turn(log).status
            state = f"still {clip(status)}" if status else "without a status"
            text = f"The history ends with turn {snapshot.turn_number(log.id)} {state}."
            yield Finding(snapshot.frame, "unfinished-turn", text, log.id, ledger.traits.has_server)
