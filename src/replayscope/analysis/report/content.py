"""The one description of a report, from which its HTML and its Markdown are written."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from replayscope.analysis.report.comparison import comparison
from replayscope.analysis.report.document import (
    Bullets,
    Document,
    Element,
    Entries,
    Facts,
    Heading,
    Paragraph,
    Phrase,
    Sentence,
    Sides,
    Table,
    kept,
    left_out,
)
from replayscope.analysis.report.postmortem import CONVERSATION, Postmortem
from replayscope.analysis.report.timeline import timeline, turn_weights, waterfalls
from replayscope.analysis.report.troubles import banner, call_name, call_outcome
from replayscope.capture.notes import Annotation
from replayscope.core.diff.align import word_changes
from replayscope.core.model.events import ModelCall
from replayscope.core.model.facts import NEVER, TurnLog
from replayscope.core.model.findings import SEVERITIES
from replayscope.core.model.usage import prompt_tokens, summed, tokens_in
from replayscope.core.query.history import History
from replayscope.core.query.window import Window
from replayscope.core.wording import span_text
from replayscope.present import overview
from replayscope.present.changes import in_context
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.prices import bill_of
from replayscope.present.steps import mark_line
from replayscope.present.text import SEVERITY_LOOKS

_MOST, _MOST_CALLS = 200, 1000


def _turn(facts: Postmortem, turn_id: str | None) -> Phrase:
    number = facts.last.turn_number(turn_id)
    return Phrase(f"Turn {number:,}" if number else "", facts.link_to_turn(turn_id), "tight")


def _time(text: str) -> Phrase:
    return Phrase(text, look="tight")


def _vanished(facts: Postmortem) -> Iterator[Element]:
    shown, clock = kept(facts.vanished, _MOST), facts.clock
    yield from [Heading("Shown against saved", "shown")] if shown else ()
    yield from left_out(len(facts.vanished), len(shown), "texts", "The conversation has them all.")
    for gone in shown:
        saved = gone.saved
        since, until = (clock.of_frame(frame) for frame in (gone.since, gone.until))
        when = (
            f"On screen from {since} to {until}"
            if since
            else f"On screen until frame {gone.until:,}"
        )
        caveat = " The stream had a gap while it grew, so fragments may be missing or repeated."
        said: Sentence = [
            _turn(facts, gone.turn_id),
            ". ",
            Phrase(when, gone.link),
        ]
        yield Paragraph(
            [*said, f". It vanished because {gone.reason}.", caveat * gone.has_gap],
            "caption",
            gone.anchor,
        )
        words = in_context(word_changes(gone.shown, saved.text if saved else ""), 3000)
        yield Sides(
            words,
            "Shown",
            f"Saved as message {saved.sequence}" if saved else "No text was saved after it",
        )


def _calls(facts: Postmortem) -> Iterator[Element]:
    shown = kept(facts.troubled_calls, _MOST_CALLS, lambda each: not each.result)
    rows = [
        [
            _turn(facts, each.message.turn_id),
            _time(facts.clock.of_row(each.message)),
            Phrase(call_name(facts, each), facts.link_to_call(each.call, each.result)),
            Phrase(call_outcome(facts, each, 300), look="" if each.result else "warning"),
        ]
        for each in shown
    ]
    if rows:
        yield Heading("Failed or open tool calls", "tools")
        yield from left_out(
            len(facts.troubled_calls), len(shown), "calls", "The conversation has them all."
        )
        yield Table(["Turn", "Time", "Call", "How it ended"], rows)


def _findings(facts: Postmortem) -> Iterator[Element]:
    shown = kept(facts.findings, _MOST, lambda each: -SEVERITIES.index(each.severity))
    rows: list[Sentence] = []
    for each in sorted(shown, key=lambda each: SEVERITIES.index(each.severity)):
        glyph, tone = SEVERITY_LOOKS[each.severity]
        name = Phrase(
            f"{glyph} {each.severity} {each.code}", facts.link_to_finding(each), f"{tone} tight"
        )
        rows.append(
            [_time(f"{each.frame:,}"), name, each.message, Phrase(each.advice, look="muted")]
        )
    yield Heading("Findings", "findings")
    yield from left_out(
        len(facts.findings), len(shown), "findings", "`replayscope check` lists all."
    )
    yield (
        Table(["Frame", "Finding", "What happened", "What to look at next"], rows)
        if rows
        else Paragraph(["None."], "muted")
    )


def _notes(facts: Postmortem, notes: Sequence[Annotation]) -> Iterator[Element]:
    said: list[Sentence] = [
        [Phrase(f"Frame {n.frame:,}", facts.link_to_frame(n.frame)), f": {n.text}"] for n in notes
    ]
    yield from (Heading("Notes", "notes"), Bullets(said)) if said else ()


def _gaps(facts: Postmortem) -> Iterator[Element]:
    shown, clock, rows = kept(facts.gaps, _MOST), facts.clock, []
    for gap in shown:
        spell, back_at = gap
        why = mark_line(spell.ending).text if spell.ending else "the recorder ended without a word"
        until = "the end" if back_at == NEVER else clock.of_frame(back_at)
        times = (clock.of_frame(spell.last), until, span_text(facts.length_of(gap)))
        rows.append([*map(_time, times), Phrase(why, facts.link_to_frame(spell.last))])
    yield Heading("Gaps, and what this source could not have seen", "gaps")
    yield from left_out(len(facts.gaps), len(shown), "gaps")
    yield from [Table(["Not listening from", "Until", "For", "Why"], rows)] if rows else ()
    yield Bullets([[spot] for spot in overview.blind_spots(facts.history, facts.history.at())])


def _calls_of(facts: Postmortem, log: TurnLog) -> list[ModelCall]:
    """Only those in the window, where the format tells them apart."""
    calls, window = facts.last.model_calls_of(log), facts.window
    return [
        c for c in calls if window.is_whole or not log.model_calls or window.holds_frame(c.frame)
    ]


def _usage(facts: Postmortem) -> Iterator[Element]:
    shown, rows = kept(facts.logs, _MOST, turn_weights(facts)), []
    for log in shown:
        turn, calls = facts.turn(log), _calls_of(facts, log)
        usage = summed([call.usage for call in calls])
        names = ("cache_read_input_tokens", "output_tokens", "reasoning_tokens")
        counts = (prompt_tokens(usage), *(tokens_in(usage, name) for name in names))
        numbers = ("" if count is None else f"{count:,}" for count in counts)
        cells = (turn.status or "", span_text(turn.duration), *numbers, str(bill_of(calls)))
        rows.append([_turn(facts, log.id), *map(_time, cells)])
    yield Heading("Usage", "usage")
    yield Paragraph(["Tokens in are the whole prompt. An empty cell is not known."], "muted")
    yield from left_out(len(facts.logs), len(shown), "turns")
    yield Table(
        [
            "Turn",
            "Status",
            "Took",
            "Tokens in",
            "Cached",
            "Tokens out",
            "Reasoning",
            "Estimated cost",
        ],
        rows,
    )


def describe(
    window: Window,
    *,
    other: History | None = None,
    notes: Sequence[Annotation] = (),
    redaction: str = "",
    tidy: Callable[[str], str] | None = None,
    full: bool = False,
    images: bool = False,
) -> Document:
    facts, history = Postmortem(window), window.history
    after, until = window.first.moment, window.last.moment
    notes = [n for n in notes if after < n.moment <= until or n.moment == after == (0, 0)]
    statuses = [facts.turn(log).status for log in facts.logs]
    calls = [call for log in facts.logs for call in _calls_of(facts, log)]
    standing = sum(map(facts.last.holds, window.messages))
    conversation = Conversation(history, facts.last, discarded=True, tidy=tidy, window=window)
    elements = [
        banner(facts),
        Facts(overview.facts(statuses, calls, standing, facts.findings)),
        *_vanished(facts),
        *_calls(facts),
        *_notes(facts, notes),
        *_findings(facts),
        *timeline(facts, notes),
        *waterfalls(facts),
        *_gaps(facts),
        *_usage(facts),
        *(comparison(facts, other) if other is not None else ()),
        Heading("Conversation", CONVERSATION),
        Entries(conversation.entries()),
    ]
    about = [
        overview.about(window, redaction, images=images),
        facts.clock.statement if facts.last.time else "",
    ]
    name = history.session_id or Path(history.source).name
    return Document(f"Postmortem: {name}", list(filter(None, about)), elements, full, images)
