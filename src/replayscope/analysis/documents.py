"""The documents that are made to be shared: the postmortem, and the conversation in Markdown."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from replayscope.analysis.postmortem import MOST_LISTED, Postmortem
from replayscope.core.model.usage import TOKEN_COUNTS
from replayscope.core.query.history import History
from replayscope.core.wording import span_text
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media import html, plain
from replayscope.present.media.markdown import entry_paragraphs, fenced, table, words
from replayscope.present.text import clock_text, joined


def report_html(report: Postmortem, redaction: str) -> Iterator[str]:
    template = html.templates().get_template("report.html")
    return template.generate(r=report, redaction=redaction, most=MOST_LISTED, counts=TOKEN_COUNTS)


def _table(heads: list[str], rows: Iterable[Iterable[object]]) -> str:
    return table(heads, (map(words, row) for row in rows))


def conversation_markdown(history: History, tidy: Callable[[str], str] | None) -> Iterator[str]:
    entries = Conversation(history, history.at(), discarded=True, tidy=tidy).entries()
    title = f"# Session {words(history.name)}"
    return _paragraphs(chain([title], entry_paragraphs(entries, "##")))


def report_markdown(report: Postmortem, redaction: str) -> Iterator[str]:
    return _paragraphs(_report(report, redaction))


def _paragraphs(texts: Iterable[str]) -> Iterator[str]:
    return (f"\n{text}\n" if number else f"{text}\n" for number, text in enumerate(texts))


def _report(r: Postmortem, redaction: str) -> Iterator[str]:
    yield f"# Postmortem: {words(r.name)}"
    yield words(joined(r.file, r.period, r.is_window and "a window of the history", redaction))
    yield f"**{r.headline}** {r.verdict}"
    yield _table([name for name, _ in r.facts], [[value for _, value in r.facts]])
    if r.vanished:
        yield "## Shown against saved"
    for gone in r.vanished[:MOST_LISTED]:
        when = (
            gone.since
            and f"on screen from {clock_text(gone.since)} to {clock_text(gone.until)} UTC"
        )
        yield joined(f"Turn {gone.turn}", when, f"went at frame {gone.frame}: {gone.reason}")
        yield from [gone.caveat] if gone.caveat else []
        yield fenced(gone.shown)
        yield f"Saved as message {gone.saved_sequence}:" if gone.saved else "No text was saved."
        yield from [fenced(gone.saved)] if gone.saved else []
    tables: list[tuple[str, list[str], list[tuple[object, ...]]]] = [
        (
            "Failed or open tool calls",
            ["Turn", "Tool", "State", "Input", "Result"],
            [tool[:5] for tool in r.failed_tools],
        ),
        (
            "Findings",
            ["Frame", "Severity", "Code", "What happened", "What to look at next"],
            [(f.frame, f.severity, f.code, f.message, f.advice) for f in r.findings],
        ),
        ("Notes", ["Frame", "Note"], [(note.frame, note.text) for note in r.notes]),
        (
            "Gaps in the recording",
            ["Frame", "From (UTC)", "To", "Why"],
            [(g.frame, clock_text(g.since), clock_text(g.until), g.reason) for g in r.gaps],
        ),
        (
            "Timeline",
            ["UTC", "Frame", "What happened"],
            [(clock_text(h.time), h.frame, f"{h.line.glyph} {h.line.text}") for h in r.timeline],
        ),
        (
            "Usage",
            ["Turn", "Status", "Took", *TOKEN_COUNTS, "cost"],
            [
                (number, t.status, span_text(t.duration), *map(t.tokens, TOKEN_COUNTS), t.cost)
                for number, t, _, _ in r.turn_parts
            ],
        ),
    ]
    for title, heads, rows in tables:
        yield from (f"## {title}", _table(heads, rows)) if rows else ()
    if r.diff is not None:
        yield f"## Compared with {words(r.other_name)}"
        yield fenced(plain.as_text(plain.diff_lines(r.diff, MOST_LISTED)))
    yield "## What this source could not have seen"
    yield "\n".join(f"- {spot}" for spot in r.blind_spots)
    yield "## Conversation"
    for _, entries in r.conversation():
        yield from entry_paragraphs(entries, "###")
