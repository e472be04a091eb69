"""The first screen: what went wrong, in which turn and when."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from replayscope.analysis.report.document import Banner, Phrase, Sentence
from replayscope.analysis.report.postmortem import Postmortem, TroubledCall, Vanished
from replayscope.core.model import blocks
from replayscope.core.model.facts import NEVER, TurnLog
from replayscope.core.model.findings import Finding
from replayscope.core.query.connections import Outage
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present.conversation.saved import call_at
from replayscope.present.parts.colours import pieces_of
from replayscope.present.parts.content import plain_opening, result_parts
from replayscope.present.parts.tools import OUTPUT
from replayscope.present.text import Tone

_MOST_POINTS = 7
_MEANS_MISSING = ("sequence-gap", "sub-agent-missing", "preview-gap")
_TOLD_OTHERWISE = ("tool-call-unanswered", "preview-differs", "text-rewritten")
_ENDINGS = {"failed": "failed", "cancelled": "was cancelled", "incomplete": "ended incomplete"}
_REASONS = {
    "max_tokens": "it reached the limit of tokens",
    "length": "it reached the limit of tokens",
    "max_output_tokens": "it reached the limit of tokens",
    "refusal": "the model refused",
    "content_filter": "a content filter stopped it",
}


class _Kind(NamedTuple):
    items: Sequence[Any]
    tell: Callable[[Postmortem, Any], Sentence]
    noun: str
    what: str
    section: str


def _where(facts: Postmortem, turn_id: str | None, when: str) -> str:
    number = facts.last.turn_number(turn_id)
    place = ", ".join(filter(None, (f"Turn {number:,}" if number else "", when)))
    return f"{place}: " if place else ""


def call_name(facts: Postmortem, each: TroubledCall) -> str:
    """With what it did, unless that was said before the window."""
    call, folder = each.call, facts.history.traits.folder
    is_inside = facts.window.holds(call.message)
    subject = call_at(call.message.raw_content, call.position, folder).subject if is_inside else ""
    return clip(call.name or "A tool") + (f" ({clip(subject, 70)})" if subject else "")


def call_outcome(facts: Postmortem, each: TroubledCall, length: int) -> str:
    """The end of a failure's output, or how long a call has been open."""
    if each.result:
        body = blocks.bodies(each.result.message.raw_content)[each.result.position]
        ends = (part._replace(text=part.text[-4000:]) for part in result_parts(body, OUTPUT))
        words = " ".join(
            "".join(text for _, text in pieces_of(end, colour=False)) + "\n" for end in ends
        )
        lines = [line.strip() for line in words.split("\n") if line.strip()]
        said = lines.pop() if lines else "no reason given"
        while lines and len(said) + len(lines[-1]) < length and said.count(" ⏎ ") < 2:
            said = f"{lines.pop()} ⏎ {said}"
        return said if len(said) <= length else f"{said[: length // 2]} … {said[-length // 2 :]}"
    wait = facts.history.tools.duration(facts.last, each.call, None)
    if each.state == "unanswered":
        return "never answered"
    return f"still open after {span_text(wait)}" if wait else "still open"


def _call(facts: Postmortem, each: TroubledCall) -> Sentence:
    where = _where(facts, each.message.turn_id, facts.clock.of_row(each.message))
    name, outcome = call_name(facts, each), call_outcome(facts, each, 140)
    said = f"{name} failed" if each.result else f"{name} was {outcome}"
    link = Phrase(said, facts.link_to_call(each.call, each.result))
    return [where, link, f": {outcome}" if each.result else "."]


def how_it_ended(facts: Postmortem, log: TurnLog) -> str | None:
    """None if it ended well."""
    turn = facts.turn(log)
    if turn.status == "completed":
        if any(b'"refusal":true' in message.raw_content for message in log.messages[-1:]):
            return "ended in a refusal"
        return "was interrupted" if turn.stop_reason == "interrupted" else None
    if turn.is_final:
        return _ENDINGS.get(turn.status or "", f"ended as {clip(turn.status or '')}")
    if not facts.is_at_end:
        return "had not ended by the end of this window"
    if log.previews and log.previews[-1].ended > facts.last.frame:
        return "stops in the middle of an answer"
    return f"was still {clip(turn.status)} at the end" if turn.status else "has no recorded ending"


def _turn(facts: Postmortem, log: TurnLog) -> Sentence:
    turn, final = facts.turn(log), facts.last.final_of(log)
    when = facts.clock.of_row(final) if final else facts.clock.of_frame(facts.last.frame)
    reason = turn.stop_reason if turn.status != "completed" else None
    why = turn.error_text or _REASONS.get(reason or "", reason)
    link = Phrase(f"the turn {how_it_ended(facts, log)}", facts.link_to_turn(log.id))
    return [_where(facts, log.id, when), link, f": {clip(why, 160)}" if why else "."]


def _vanished(facts: Postmortem, gone: Vanished) -> Sentence:
    where = _where(facts, gone.turn_id, facts.clock.of_frame(gone.until))
    link = Phrase(f"“{clip(plain_opening(gone.shown), 90)}”", gone.anchor)
    return [where, link, f" was on screen, then vanished because {gone.reason}."]


def _finding(facts: Postmortem, finding: Finding) -> Sentence:
    when = facts.clock.of_frame(finding.frame) or f"frame {finding.frame:,}"
    where = _where(facts, finding.turn_id, when)
    return [
        where,
        Phrase(clip(finding.message.replace("`", ""), 200), facts.link_to_finding(finding)),
    ]


def _gap(facts: Postmortem, gap: Outage) -> Sentence:
    how_long = "from here on" if gap.back_at == NEVER else f"for {span_text(facts.length_of(gap))}"
    link = Phrase(f"the recorder was not listening {how_long}", "gaps")
    return [_where(facts, None, facts.clock.of_frame(gap.after.last)), link, "."]


def _may_hide_something(facts: Postmortem, gap: Outage) -> bool:
    """A reconnect at once, or a pause between turns, loses nothing that the cursor cannot fetch."""
    length, then = facts.length_of(gap), facts.history.at(gap.after.last)
    was_running = any(not then.final_of(log) for log in then.turn_logs[-1:])
    return gap.back_at == NEVER or (was_running and bool(length and length.total_seconds() > 5))


def _said(_: Postmortem, sentence: Sentence) -> Sentence:
    return sentence


def _other_losses(facts: Postmortem) -> Iterator[Sentence]:
    window, history, messages = facts.window, facts.history, facts.history.at().messages
    if (
        messages
        and messages[0].sequence > 1
        and history.traits.has_server
        and not window.first.frame
    ):
        yield [Phrase(f"The record starts at message {messages[0].sequence:,}", "gaps"), "."]
    if facts.is_at_end and facts.last.is_mid_cut:
        yield [Phrase("The record stops before all of its pages were read", "gaps"), "."]


def _distinct_last(facts: Postmortem, calls: list[TroubledCall]) -> list[TroubledCall]:
    """So that a failure that comes often does not push a rare one off the screen."""
    kinds = [(each.call.name, each.result and each.result.text[-60:]) for each in calls]
    latest, counts = {kind: number for number, kind in enumerate(kinds)}, Counter(kinds)
    order = sorted(
        range(len(calls)), key=lambda n: (latest[kinds[n]] == n, counts[kinds[n]] < 3, n)
    )
    return [calls[number] for number in order]


def _kinds(facts: Postmortem) -> list[_Kind]:
    last, calls = facts.last, facts.troubled_calls
    findings = list({(each.message, each.turn_id): each for each in facts.findings}.values())
    troubled = [log for log in facts.logs if how_it_ended(facts, log)]
    ended = [log for log in troubled if (end := last.final_of(log)) and facts.window.holds(end)]
    unended = [log for log in troubled if not last.final_of(log)]
    failed = _distinct_last(facts, [each for each in calls if each.result])
    waiting = [each for each in calls if not each.result]
    told = {("tool-call-stuck", each.call.message.frame) for each in waiting}
    errors = [each for each in findings if each.severity == "error"]
    warnings = [
        each
        for each in findings
        if each.severity == "warning"
        and each.code not in _TOLD_OTHERWISE
        and (each.code, each.frame) not in told
    ]
    compactions = [
        [
            Phrase(
                f"The compaction through message {each.through_sequence:,} failed",
                facts.link_to_frame(each.frame),
            ),
            ".",
        ]
        for each in last.compactions
        if each.has_failed and facts.window.holds_frame(each.frame)
    ]
    # Where text vanished, the gap that took it has been told already.
    codes = _MEANS_MISSING[:-1] if facts.vanished else _MEANS_MISSING
    missing = [_finding(facts, each) for each in findings if each.code in codes]
    missing += (_gap(facts, gap) for gap in facts.gaps if _may_hide_something(facts, gap))
    missing += _other_losses(facts)
    kinds = [
        _Kind(ended, _turn, "turn", "did not end well", "timeline"),
        _Kind(facts.vanished, _vanished, "answer", "vanished from the screen", "shown"),
        _Kind(failed, _call, "tool call", "failed", "tools"),
        _Kind(waiting, _call, "tool call", "had no result", "tools"),
        _Kind(
            unended,
            _turn,
            "turn",
            "did not end" if facts.is_at_end else "went on after this window",
            "usage",
        ),
        _Kind(compactions, _said, "compaction", "failed", "conversation"),
        _Kind(errors, _finding, "frame", "broke the protocol", "findings"),
        _Kind(warnings, _finding, "warning", "came up", "findings"),
        _Kind(missing, _said, "part", "of the record may be missing", "gaps"),
    ]
    return [kind for kind in kinds if kind.items]


def _points(facts: Postmortem, kinds: list[_Kind]) -> Iterator[Sentence]:
    """Each kind gets a fair share of the screen, for its last items."""
    shares = range(4, 1, -1)
    share = next((n for n in shares if sum(min(len(k.items), n) for k in kinds) <= _MOST_POINTS), 1)
    for items, tell, _, _, section in kinds:
        shown = items[-share:]
        if isinstance(shown[0], TroubledCall):
            shown = sorted(shown, key=facts.troubled_calls.index)
        *earlier, last = (tell(facts, item) for item in shown)
        more = Phrase(f"See all {len(items):,}", section)
        yield from (*earlier, [*last, " · ", more] if len(items) > share else last)


def banner(facts: Postmortem) -> Banner:
    kinds = _kinds(facts)
    is_broken = any(finding.severity == "error" for finding in facts.findings)
    footnote = "" if is_broken else "No rule of the protocol was broken in what was recorded."
    if kinds:
        said = " ".join(f"{count_of(len(k.items), k.noun)} {k.what}." for k in kinds)
        has_failed = any(facts.turn(log).status == "failed" for log in facts.logs)
        tone: Tone = "error" if is_broken or has_failed else "warning"
        return Banner(tone, said, list(_points(facts, kinds)), footnote)
    if not facts.logs:
        return Banner("warning", "There is no turn here.", [], footnote)
    return Banner("good", "Every turn ended well, and nothing is missing.", [], footnote)
