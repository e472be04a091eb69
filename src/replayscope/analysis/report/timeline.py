"""What happened in order, and each turn laid out in time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from replayscope.analysis.report.document import (
    Element,
    Heading,
    Paragraph,
    Phrase,
    Table,
    Waterfall,
    kept,
    left_out,
)
from replayscope.analysis.report.postmortem import Postmortem, TroubledCall, Vanished
from replayscope.analysis.report.troubles import call_name, call_outcome, how_it_ended
from replayscope.capture.notes import Annotation
from replayscope.core.model.events import Change
from replayscope.core.model.facts import Mark, PreviewLog, TurnLog
from replayscope.core.model.findings import Finding
from replayscope.core.query.catch_up import Row
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip
from replayscope.present.conversation import anchors
from replayscope.present.conversation.turns import turn_detail
from replayscope.present.parts.content import plain_opening
from replayscope.present.steps import Line, mark_line, row_line
from replayscope.present.text import SEVERITY_LOOKS, joined, status_look
from replayscope.present.waterfall import Bar, waterfall

_MOST_ROWS, _MOST_WATERFALLS, _MOST_BARS = 600, 40, 60
_ROUTINE, _NOTABLE, _COMMON_FAULT, _RARE_FAULT = range(4)
Told = tuple[str, Line, str]
"""When, what, and the link."""


class _Happening(NamedTuple):
    moment: Moment
    weight: int
    tell: Callable[[], Told]
    """Called only for the few that are kept."""


def _row(facts: Postmortem, row: Row) -> Told:
    link = facts.link_to_turn(row.turn_id) if isinstance(row, Change) else anchors.of_message(row)
    line = row_line(facts.last, row)
    if isinstance(row, Change) and row.is_final and row.status != "completed":
        turn = facts.turn(facts.last.turn_of(row.turn_id))
        line = line._replace(text=joined(line.text, turn.error_text or turn.stop_reason))
    return facts.clock.of_row(row), line, link


def _call(facts: Postmortem, each: TroubledCall) -> Told:
    glyph, tone = status_look(each.state)
    said = (
        f"{call_name(facts, each)}{' failed' * bool(each.result)}: {call_outcome(facts, each, 140)}"
    )
    link = facts.link_to_call(each.call, each.result)
    return facts.clock.of_row(each.message), Line(tone, glyph, said), link


def _finding(facts: Postmortem, finding: Finding) -> Told:
    glyph, tone = SEVERITY_LOOKS[finding.severity]
    line = Line(tone, glyph, f"{finding.code}: {finding.message}")
    return facts.clock.of_frame(finding.frame), line, facts.link_to_finding(finding)


def _note(facts: Postmortem, note: Annotation) -> Told:
    when = facts.clock.text(facts.history.at(note.moment).time)
    return when, Line("user", "✎", f"note: {note.text}"), facts.link_to_frame(note.frame)


def _vanished(facts: Postmortem, gone: Vanished) -> Told:
    line = Line("provisional", "◌", f"on screen: {clip(plain_opening(gone.shown), 100)}")
    return facts.clock.of_frame(gone.since), line, gone.link


def _mark(facts: Postmortem, mark: Mark) -> Told:
    return facts.clock.of_frame(mark.frame), mark_line(mark.event), facts.link_to_frame(mark.frame)


def _happenings(facts: Postmortem, notes: Sequence[Annotation]) -> Iterator[_Happening]:
    steps, window, last = facts.history.steps, facts.window, facts.last
    rows: list[Row] = [*steps.messages(1, last.frame), *steps.additions(1, last.frame)]
    for log in last.turn_logs:  # A change that only adds usage is no news here.
        rows += (next(alike) for _, alike in groupby(log.changes, lambda change: change.status))
    bad_ends = {id(log.final) for log in facts.logs if how_it_ended(facts, log)}
    failures = {id(each.message) for each in facts.troubled_calls if each.result}
    moment_of = facts.history.moments.of_row
    for row in (each for each in rows if window.holds(each) and id(each) not in failures):
        weight = _RARE_FAULT if id(row) in bad_ends else _ROUTINE
        yield _Happening(moment_of(row), weight, partial(_row, facts, row))
    for call in facts.troubled_calls:
        yield _Happening(moment_of(call.message), _COMMON_FAULT, partial(_call, facts, call))
    for finding in facts.findings:
        weight = {"error": _RARE_FAULT, "warning": _COMMON_FAULT}.get(finding.severity, _ROUTINE)
        yield _Happening(Moment(finding.frame), weight, partial(_finding, facts, finding))
    for note in notes:
        yield _Happening(note.moment, _RARE_FAULT, partial(_note, facts, note))
    for gone in facts.vanished:
        yield _Happening(Moment(gone.since), _COMMON_FAULT, partial(_vanished, facts, gone))
    for mark in steps.marks(window.first.moment.frame + 1, last.frame):
        yield _Happening(Moment(mark.frame), _ROUTINE, partial(_mark, facts, mark))


def timeline(facts: Postmortem, notes: Sequence[Annotation]) -> Iterator[Element]:
    every = sorted(_happenings(facts, notes), key=lambda each: each.moment)
    # However many faults there are, the way that it all ended is kept.
    shown = kept(every[:-30], _MOST_ROWS - 30, lambda each: each.weight) + every[-30:]
    yield Heading("Timeline", "timeline")
    yield from left_out(len(every), len(shown), "rows", "The conversation has every message.")
    rows = []
    for each in shown:
        when, (tone, glyph, text), link = each.tell()
        look = tone if tone in ("error", "warning") else ""
        frame = each.moment.frame + bool(each.moment.row)
        rows.append(
            [
                Phrase(when, look="tight"),
                Phrase(f"{frame:,}", look="tight muted"),
                Phrase(f"{glyph} {text}", link, look),
            ]
        )
    yield Table(["Time", "Frame", "What happened"], rows)


def turn_weights(facts: Postmortem) -> Callable[[TurnLog], int]:
    weights = {finding.turn_id: _NOTABLE for finding in facts.findings}
    weights |= {each.message.turn_id: _COMMON_FAULT for each in facts.troubled_calls}
    weights |= {log.id: _RARE_FAULT for log in facts.logs[-3:]}
    return lambda log: _RARE_FAULT if how_it_ended(facts, log) else weights.get(log.id, _ROUTINE)


def _link(facts: Postmortem, log: TurnLog, bar: Bar) -> str | None:
    """None for what was over before the window."""
    if bar.about is None:
        return facts.link_to_turn(log.id)
    if isinstance(bar.about, PreviewLog):
        is_inside = bar.about.ended > facts.window.first.moment.frame
        return facts.link_to_unsaved(bar.about) if is_inside else None
    return anchors.of_call(bar.about) if facts.window.holds(bar.about.message) else None


def waterfalls(facts: Postmortem) -> Iterator[Element]:
    logs = kept(facts.logs, _MOST_WATERFALLS, turn_weights(facts))
    drawn: list[Element] = []
    for log in logs:
        linked = (
            (bar, _link(facts, log, bar)) for bar in waterfall(facts.history, facts.last, log)
        )
        bars = [(bar, link) for bar, link in linked if link]
        shown = kept(bars, _MOST_BARS, lambda pair: pair[0].is_troubled or pair[0].lane == "status")
        if bars:
            title = Phrase(
                f"Turn {facts.last.turn_number(log.id)}", facts.link_to_turn(log.id), "bold"
            )
            drawn.append(
                Paragraph(
                    [title, Phrase(f" {turn_detail(facts.last, log)}", look="muted")], "caption"
                )
            )
            drawn += (Waterfall(shown), *left_out(len(bars), len(shown), "bars"))
    if drawn:
        yield Heading("Waterfalls", "waterfall")
        yield from left_out(len(facts.logs), len(logs), "turns")
        yield from drawn
