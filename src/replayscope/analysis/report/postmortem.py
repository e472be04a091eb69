"""The facts of a window that a report tells, each with the anchor of the thing itself."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import timedelta
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from replayscope.core.diff.diff import END_REASONS, answer_after
from replayscope.core.model.events import Message
from replayscope.core.model.facts import NEVER, Draft, PreviewLog, Withdrawn
from replayscope.core.model.findings import Finding
from replayscope.core.query.connections import Outage
from replayscope.core.query.tools import CallState, ToolBlock
from replayscope.core.query.window import Window
from replayscope.present.clock import Clock
from replayscope.present.conversation import anchors

CONVERSATION = "conversation"


class Vanished(NamedTuple):
    """Text that was on screen, set against what the turn saved."""

    turn_id: str | None
    since: int
    until: int
    link: str
    """The anchor of the text in the conversation."""
    shown: str
    saved: Message | None
    reason: str
    has_gap: bool = False
    anchor: str = ""
    """That of the comparison."""


class TroubledCall(NamedTuple):
    call: ToolBlock
    result: ToolBlock | None
    state: CallState

    @property
    def message(self) -> Message:
        """The one that shows the trouble."""
        return (self.result or self.call).message


class Postmortem:
    def __init__(self, window: Window) -> None:
        self.window, self.history, self.last = window, window.history, window.last
        self.clock = Clock(self.history)
        self.turn = cache(self.last.turn)
        self.is_at_end = self.last.moment == self.history.moments.last
        self.logs = list(window.turn_logs.values())

    @cached_property
    def findings(self) -> list[Finding]:
        window = self.window
        if window.is_whole:
            return list(self.history.findings)
        return [
            finding
            for finding in self.history.auditor.findings_at(self.last)
            if window.holds_frame(finding.frame, finding.turn_id)
            and (self.is_at_end or finding.code != "unfinished-turn")
        ]

    def _has_finding(self, frame: int, code: str) -> bool:
        return any(each.code == code for each in self.history.steps.findings(frame, frame))

    @cached_property
    def vanished(self) -> list[Vanished]:
        found = [*self._lost_previews(), *self._lost_drafts(), *self._lost_messages()]
        found = [
            v if v.saved and self.window.holds(v.saved) else v._replace(saved=None) for v in found
        ]
        return sorted(found, key=lambda each: each.until)

    def _lost(
        self, unsaved: PreviewLog | Draft, shown: str, saved: Message | None, reason: str
    ) -> Vanished:
        place = (unsaved.turn_id, unsaved.frame, unsaved.ended, self.link_to_unsaved(unsaved))
        return Vanished(*place, shown, saved, reason, anchor=f"lost-{anchors.of_unsaved(unsaved)}")

    def _lost_messages(self) -> Iterator[Vanished]:
        """A rewritten answer stands against its new text, and others against the next answer."""
        last, steps = self.last, self.history.steps
        withdrawals = steps.withdrawals(self.window.first.moment.frame + 1, last.frame)
        for gone in (each for each in withdrawals if not each.is_update):
            rewrites = {each.id: each for each in steps.messages(gone.frame, gone.frame)}
            said = (last.whole(m) for m in gone.messages if m.role == "assistant")
            answers = (m for m in said if m.text and self.window.holds(m))
            keyed = [((m.turn_id, rewrites.get(m.id)), m) for m in answers]
            for (turn_id, new), group in groupby(keyed, itemgetter(0)):
                first, *others = map(itemgetter(1), group)
                shown, link = (
                    "\n\n".join(m.text for m in (first, *others)),
                    anchors.of_message(first),
                )
                saved = new or self._next_answer(gone, first.thread_id)
                reason = f"{gone.reason} {'rewrote it' if new else 'took it back'}"
                log = last.turn_log(turn_id)
                built = (p for p in (log and log.previews) or () if p.kind == "text")
                began = (
                    p.frame for p in built if p.saved_as and p.saved_as.sequence == first.sequence
                )
                place = (turn_id, min(began, default=first.frame), gone.frame, link)
                yield Vanished(*place, shown, saved, reason, anchor=f"lost-{link}")

    def _next_answer(self, gone: Withdrawn, thread_id: str) -> Message | None:
        """The answer to the same prompt, if that was not taken back too."""
        if gone.has_prompt:
            return None
        known = self._by_arrival
        for place in range(bisect_left(known, gone.frame, key=attrgetter("frame")), len(known)):
            each = self.last.whole(known[place])
            if each.thread_id != thread_id or each in gone.messages:
                continue
            if each.role == "user" and each.frame > gone.frame:
                break
            if each.role == "assistant" and each.text:
                return each
        return None

    def _lost_previews(self) -> list[Vanished]:
        last, found = self.last, []
        texts = (log for log in last.all_previews if log.kind == "text")
        ended = (log for log in texts if self.window.holds_frame(log.ended, log.turn_id))
        for _, group in groupby(ended, attrgetter("turn_id", "attempt", "slot", "ended")):
            log, *others = group
            is_saved = log.end_reason == "saved"
            differs = is_saved and self._has_finding(log.ended, "preview-differs")
            if not (differs or log.is_discarded_by(last.moment.frame)):
                continue
            reason = (
                "another text was saved" if is_saved else END_REASONS[log.end_reason or "final"]
            )
            if log.end_reason == "final":
                reason += f" as {last.turn(last.turn_of(log.turn_id)).status}"
            shown = "".join(each.text_at() for each in (log, *others))
            has_gap = any(each.gap_frame != NEVER for each in (log, *others))
            lost = self._lost(log, shown, log.saved_as or answer_after(log, last), reason)
            found.append(lost._replace(has_gap=has_gap))
        return found

    def _lost_drafts(self) -> list[Vanished]:
        found = []
        for draft in self.last.all_drafts:
            if not self.window.holds_frame(draft.ended, draft.turn_id):
                continue
            answer = next(filter(self.last.sees, self.last.turn_of(draft.turn_id).messages), None)
            is_kept = draft.end_reason == "superseded" or (answer and draft.text in answer.text)
            if (not is_kept or self._has_finding(draft.ended, "text-rewritten")) and draft.text:
                reason = END_REASONS[draft.end_reason or "final"]
                found.append(self._lost(draft, draft.text, answer, reason))
        return found

    @cached_property
    def troubled_calls(self) -> list[TroubledCall]:
        """Failed or with no result, in time order."""
        tools, found = self.history.tools, []
        whole = self.history.at()
        expects_results = self.history.traits.carries_tool_results
        for call, result in tools.pairs(self.last):
            each = TroubledCall(call, result, tools.state(self.last, call, result))
            is_trouble = each.state == "failed" or (each.state != "finished" and expects_results)
            if each.state == "running" and tools.result(call.call_id, call.message, whole):
                continue  # Its result only comes after the window.
            if is_trouble and self.window.holds(each.message):
                found += [each] if result or self.last.holds(call.message) else []
        return sorted(
            found, key=lambda each: (self.history.moments.of_row(each.message), each.call.place)
        )

    @cached_property
    def gaps(self) -> list[Outage]:
        """Those of which any part is inside."""
        first, last = self.window.first.moment.frame, self.last.frame
        outages = self.history.connections.outages()
        return [each for each in outages if each.back_at > first and each.after.last <= last]

    def length_of(self, gap: Outage) -> timedelta | None:
        """One that never ended has lasted until the last frame."""
        time_at, back_at = self.history.steps.time_at, min(gap.back_at, len(self.history))
        since, until = time_at(gap.after.last), time_at(back_at)
        return until - since if since and until else None

    def link_to_turn(self, turn_id: str | None) -> str:
        is_shown = turn_id in self.window.turn_logs
        return anchors.of_turn(self.last.turn_number(turn_id)) if is_shown else CONVERSATION

    def link_to_call(self, call: ToolBlock, result: ToolBlock | None) -> str:
        if self.window.holds(call.message):
            return anchors.of_call(call)
        is_shown = result and self.window.holds(result.message)
        return (
            anchors.of_message(result.message)
            if result and is_shown
            else self.link_to_turn(call.message.turn_id)
        )

    def link_to_unsaved(self, unsaved: PreviewLog | Draft) -> str:
        frame, window = self.last.moment.frame, self.window
        is_gone = unsaved.is_discarded_by(frame) and window.holds_frame(
            unsaved.ended, unsaved.turn_id
        )
        is_open = unsaved.ended > self.last.frame and window.admits_turn(unsaved.turn_id)
        has_blocks = isinstance(unsaved, PreviewLog) or unsaved.raw_blocks
        if (is_gone or is_open) and has_blocks:
            return anchors.of_unsaved(unsaved)
        saved = unsaved.saved_as if isinstance(unsaved, PreviewLog) else None
        return (
            anchors.of_message(saved)
            if saved and window.holds(saved)
            else self.link_to_turn(unsaved.turn_id)
        )

    @cached_property
    def _by_arrival(self) -> list[Message]:
        return sorted(self.window.messages, key=attrgetter("frame"))

    def link_to_frame(self, frame: int) -> str:
        """The message that it brought, or else the one that was newest then."""
        known = bisect_right(self._by_arrival, frame, key=attrgetter("frame"))
        nearest = self._by_arrival[max(0, known - 1) : known or 1]
        return anchors.of_message(nearest[0]) if nearest else CONVERSATION

    @cached_property
    def _calls_by_frame(self) -> dict[int, list[TroubledCall]]:
        found: dict[int, list[TroubledCall]] = {}
        for each in self.troubled_calls:
            log = self.last.turn_log(each.call.message.turn_id)
            for frame in {each.call.message.frame, log.final.frame if log and log.final else 0}:
                found.setdefault(frame, []).append(each)
        return found

    def link_to_finding(self, finding: Finding) -> str:
        frame, steps = finding.frame, self.history.steps
        if finding.code.startswith("tool-call"):
            for each in self._calls_by_frame.get(frame, ()):
                if each.call.call_id[:50] in finding.message:
                    return self.link_to_call(each.call, each.result)
        if finding.code.startswith(("preview", "text")):
            alive: list[PreviewLog | Draft] = [
                *steps.previews_at(frame - 1),
                *steps.drafts_at(frame - 1),
            ]
            for unsaved in sorted(alive, key=lambda each: getattr(each, "kind", "") != "text"):
                return self.link_to_unsaved(unsaved)
        gone = [message for each in steps.withdrawals(frame, frame) for message in each.messages]
        for message in filter(self.window.holds, gone + steps.messages(frame, frame)):
            return anchors.of_message(message)
        return self.link_to_turn(finding.turn_id) if finding.turn_id else self.link_to_frame(frame)
