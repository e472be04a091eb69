"""What a report says: facts from the history, and no guess at a cause."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from replayscope.capture.notes import Annotation
from replayscope.core.diff.align import Words, word_changes
from replayscope.core.diff.diff import END_REASONS, Diff, answer_after
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.events import Message
from replayscope.core.model.facts import NEVER
from replayscope.core.model.findings import SEVERITIES
from replayscope.core.query.catch_up import Row, saved_time
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment
from replayscope.core.query.turns import Turn
from replayscope.core.times import iso
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present import overview
from replayscope.present.changes import in_context
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.conversation.entry import Entry
from replayscope.present.conversation.turns import turn_detail
from replayscope.present.steps import Line, mark_line, row_line
from replayscope.present.text import SEVERITY_LOOKS
from replayscope.present.waterfall import Bar, waterfall

MOST_LISTED = 200
_MOST_MOMENTS = 600
_MOST_WATERFALLS = 40
_OPEN = "still open"


class Vanished(NamedTuple):
    """Text that was on screen, set against what the turn saved."""

    turn: int | None
    shown: str
    saved: str
    saved_sequence: int | None
    since: datetime | None
    until: datetime | None
    first_frame: int
    frame: int
    reason: str
    has_gap: bool = False

    @property
    def caveat(self) -> str:
        said = (
            "There was a gap in the stream while it grew, so fragments may be missing or repeated."
        )
        return said if self.has_gap else ""

    @property
    def words(self) -> list[Words]:
        return in_context(word_changes(self.shown, self.saved), 3000)


class FailedTool(NamedTuple):
    turn: int | None
    name: str
    state: str
    input: str
    output: str
    time: datetime | None
    frame: int


class Gap(NamedTuple):
    frame: int
    since: datetime | None
    until: datetime | None
    reason: str


class Happening(NamedTuple):
    time: datetime | None
    frame: int
    line: Line
    moment: Moment | None = None


class TurnPart(NamedTuple):
    number: int
    turn: Turn
    detail: str
    bars: list[Bar]


class Postmortem:
    def __init__(
        self,
        history: History,
        *,
        start: Moment | None = None,
        end: Moment | None = None,
        other: History | None = None,
        notes: Sequence[Annotation] = (),
        tidy: Callable[[str], str] | None = None,
    ) -> None:
        self._tidy = tidy
        self.history, self._steps = history, history.steps
        self.first, self.last = history.at(start or 0), history.at(end or -1)
        if self.first.moment > self.last.moment:
            raise ReplayscopeError("the window starts after it ends")
        self.is_window = start is not None or end is not None
        self.notes = [n for n in notes if self.first.moment <= n.moment <= self.last.moment]
        self.diff = Diff(history.at(), other.at()) if other is not None else None
        self.other_name = Path(other.source).name if other is not None else ""
        self.name = history.session_id or Path(history.source).name
        self.file = Path(history.source).name
        judged = history.auditor.findings_at(self.last) if end else history.findings
        self.findings = [f for f in judged if self._holds(f.frame) or not self.is_window]
        self.findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        self.blind_spots = overview.blind_spots(history, history.at())
        self.logs = [log for log in self.last.turn_logs if not self.first.final_of(log)]
        self.turns = [self.last.turn(log) for log in self.logs]
        messages = len(self.last.messages) - self._first_shown
        self.facts = overview.facts(self.turns, messages, self.findings)

    @property
    def _first_shown(self) -> int:
        """How many of the last messages came before the window."""
        return bisect_right(
            self.last.messages, self.first.highest_sequence, key=attrgetter("sequence")
        )

    def _holds(self, frame: int) -> bool:
        return self.first.moment.frame < frame <= self.last.frame

    @property
    def period(self) -> str:
        times = [each.time for each in self.timeline if each.time]
        return f"{iso(min(times))} to {iso(max(times))}" if times else "no times recorded"

    @property
    def is_broken(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def verdict(self) -> str:
        errors = sorted({f.code for f in self.findings if f.severity == "error"})
        if errors:
            return f"The protocol was broken: {', '.join(errors)}."
        return "No rule of the protocol was broken in what was recorded."

    @property
    def troubles(self) -> list[str]:
        statuses = Counter(turn.status for turn in self.turns)
        waiting = sum(tool.state.startswith(_OPEN) for tool in self.failed_tools)
        counted = [
            (len(self.failed_tools) - waiting, "tool call", "failed or went unanswered"),
            (waiting, "tool call", "had no result yet at the end"),
            (statuses["failed"], "turn", "failed"),
            (statuses["incomplete"], "turn", "ended incomplete"),
        ]
        said = [f"{count_of(count, noun)} {what}." for count, noun, what in counted if count]
        if self.vanished:
            said.insert(0, f"Text that was not saved was shown {_times(len(self.vanished))}.")
        return said

    @property
    def headline(self) -> str:
        return " ".join(self.troubles) or "No turn or tool failed, and no text was seen to vanish."

    @cached_property
    def vanished(self) -> list[Vanished]:
        last, found = self.last, []
        ended = (p for p in last.all_previews if p.kind == "text" and self._holds(p.ended))
        for _, group in groupby(ended, lambda p: (p.turn_id, p.attempt, p.slot, p.ended)):
            logs = list(group)
            log, shown = logs[0], "".join(each.text_at() for each in logs)
            differs = self._has_finding(log.ended, "preview-differs")
            if not log.is_discarded_by(last.moment.frame) and not (
                differs and log.end_reason == "saved"
            ):
                continue
            answer = log.saved_as or answer_after(log, last)
            reason = END_REASONS[log.end_reason or "final"]
            if log.end_reason == "final":
                reason += f" as {last.turn(last.turn_of(log.turn_id)).status}"
            gone = self._vanished(log.turn_id, shown, answer, log.frame, log.ended, reason)
            found.append(gone._replace(has_gap=any(each.gap_frame != NEVER for each in logs)))
        for draft in last.all_drafts:
            if not self._holds(draft.ended):
                continue
            rewritten = self._has_finding(draft.ended, "text-rewritten")
            answer = next(filter(last.sees, last.turn_of(draft.turn_id).messages), None)
            replaced = draft.end_reason != "superseded" and not (
                answer and draft.text in answer.text
            )
            if (rewritten or replaced) and draft.text:
                reason = END_REASONS[draft.end_reason or "final"]
                found.append(
                    self._vanished(
                        draft.turn_id, draft.text, answer, draft.frame, draft.ended, reason
                    )
                )
        return found

    def _is_news(self, message: Message) -> bool:
        return self.last.holds(message) and not self.first.sees(message)

    def _has_finding(self, frame: int, code: str) -> bool:
        return any(finding.code == code for finding in self._steps.findings(frame, frame))

    def _vanished(
        self, turn_id: str, shown: str, answer: Message | None, first: int, ended: int, reason: str
    ) -> Vanished:
        saved, sequence = (answer.text, answer.sequence) if answer else ("", None)
        times = (self._steps.time_at(first), self._steps.time_at(ended))
        return Vanished(
            self.last.turn_number(turn_id), shown, saved, sequence, *times, first, ended, reason
        )

    @cached_property
    def failed_tools(self) -> list[FailedTool]:
        tools, found = self.history.tools, []
        for call, result in tools.pairs(self.last):
            state, message = tools.state(self.last, call, result), (result or call).message
            is_missing = (
                state in ("unanswered", "running") and self.history.traits.carries_tool_results
            )
            if (state == "failed" or is_missing) and self._is_news(message):
                given, got = call.text, result.text if result else ""
                number = self.last.turn_number(call.message.turn_id)
                said: str = state
                if state == "running":
                    wait = tools.duration(self.last, call, None)
                    said = f"{_OPEN} after {span_text(wait)}" if wait else _OPEN
                texts = (call.name or "tool", said, clip(given, 300), clip(got, 500))
                found.append(FailedTool(number, *texts, message.created_at, message.frame))
        return found

    @cached_property
    def gaps(self) -> list[Gap]:
        """The spells in which the recorder was not listening."""
        time_of, found = self._steps.time_at, []
        for spell, back_at in self.history.connections.outages():
            frame = spell.last if spell.ending else back_at
            if self._holds(frame) and self._holds(back_at):
                silent = "the recorder ended without a word"
                reason = mark_line(spell.ending).text if spell.ending else silent
                found.append(Gap(frame, time_of(spell.last), time_of(back_at), reason))
        return found

    @cached_property
    def timeline(self) -> list[Happening]:
        """Findings and notes always; saved rows up to a limit, those of troubled turns first."""
        steps, time_of, last = self._steps, self._steps.time_at, self.last
        pinned = [
            Happening(
                time_of(min(f.frame, last.frame)),
                f.frame,
                Line(*SEVERITY_LOOKS[f.severity][::-1], f"{f.code}: {f.message}"),
            )
            for f in self.findings[:MOST_LISTED]
        ]
        pinned += (
            Happening(self.history.at(n.moment).time, n.frame, Line("user", "✎", f"note: {n.text}"))
            for n in self.notes
        )
        pinned += (
            Happening(
                v.since, v.first_frame, Line("provisional", "◌", f"on screen: {clip(v.shown, 100)}")
            )
            for v in self.vanished[:MOST_LISTED]
        )
        rows: list[Row] = [*steps.messages(1, last.frame), *steps.additions(1, last.frame)]
        for log in last.turn_logs:  # A change that only adds usage is no news here.
            rows += (next(alike) for _, alike in groupby(log.changes, lambda change: change.status))
        rows = [row for row in rows if last.sees(row) and not self.first.sees(row)]
        marks = steps.marks(self.first.moment.frame + 1, last.frame)
        self.rows_left_out = max(0, len(rows) - _MOST_MOMENTS)
        if self.rows_left_out:
            troubled = {f.turn_id for f in self.findings[:MOST_LISTED]}
            edges = {log.id for log in (*self.logs[:1], *self.logs[-1:])}
            rows.sort(
                key=lambda row: (row.turn_id not in edges, row.turn_id not in troubled, row.frame)
            )
        for row in rows[:_MOST_MOMENTS]:
            is_rebuilt = self.history.moments.catch_ups.around(row.frame) is not None
            time = saved_time(row) if is_rebuilt else time_of(row.frame)
            pinned.append(
                Happening(time, row.frame, row_line(last, row), self.history.moments.of_row(row))
            )
        pinned += (
            Happening(time_of(m.frame), m.frame, mark_line(m.event)) for m in marks[:MOST_LISTED]
        )
        return sorted(pinned, key=lambda each: each.moment or Moment(each.frame))

    @cached_property
    def turn_parts(self) -> list[TurnPart]:
        """Troubled turns come first in line for a waterfall."""
        troubled = {f.turn_id for f in self.findings} | {
            t.id for t in self.turns if t.status == "failed"
        }
        drawn = set(sorted(self.logs, key=lambda log: log.id not in troubled)[:_MOST_WATERFALLS])
        return [
            TurnPart(
                self.last.turn_number(log.id) or 0,
                turn,
                turn_detail(self.last, log),
                waterfall(self.history, self.last, log)[:60] if log in drawn else [],
            )
            for log, turn in zip(self.logs, self.turns, strict=True)
        ]

    def conversation(self) -> Iterator[tuple[int | None, list[Entry]]]:
        """The entries, grouped under the number of the turn whose heading opens them."""
        conversation = Conversation(self.history, self.last, discarded=True, tidy=self._tidy)
        number, group = None, list[Entry]()
        for entry in conversation.entries(
            conversation.nesting.number_after(self.first.highest_sequence)
            if self.first.frame
            else 0
        ):
            if entry.kind == "turn":
                yield number, group
                number, group = self.last.turn_number(entry.turn_id), []
            number = number or self.last.turn_number(entry.turn_id)
            group.append(entry)
        yield number, group


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
