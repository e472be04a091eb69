"""HTML for the notebook and the report. Every value passes through `inert` and then escaping."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import Any

import jinja2

from replayscope.core.diff.diff import Diff
from replayscope.core.model.findings import Finding
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present import changes, text
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.conversation.entry import Entry
from replayscope.present.media import plain
from replayscope.present.media.html_entries import EntryWriter

WINDOW_MESSAGES = 30
_WINDOW_CHARACTERS = 25_000
"""Escaping can make text six times as long, and a widget's update should stay under 200 kB."""
_WINDOW_ENTRIES = 80
_WINDOW_LINES = 25


def _finalise(value: Any) -> Any:
    return text.inert(value) if type(value) is str else "" if value is None else value


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("replayscope.present"),
        autoescape=True,
        finalize=_finalise,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {
        "headline": changes.headline,
        "shown_changes": changes.shown_changes,
        "severity_looks": text.SEVERITY_LOOKS,
        "count_of": count_of,
    }
    environment.filters |= {"clip": clip, "clock": text.clock_text, "span": span_text}
    return environment


def _macro(name: str, *arguments: Any) -> str:
    return str(getattr(templates().get_template("parts.html").module, name)(*arguments))


def stylesheet() -> str:
    return f"<style>{templates().get_template('style.css').render()}</style>"


def styled(*fragments: str) -> str:
    """A fragment that stands alone, as in a saved notebook."""
    return stylesheet() + boxed(*fragments)


def boxed(*fragments: str) -> str:
    # The extra classes stop MathJax from reading dollar amounts as formulas.
    return f'<div class="rs tex2jax_ignore mathjax_ignore">{"".join(fragments)}</div>'


def remark(words: str) -> str:
    return _macro("remark", words)


def window(conversation: Conversation, end: int | None = None, chosen: Hashable = None) -> str:
    """The last messages before section `end`, as many as fit a fixed budget."""
    end = len(conversation) if end is None else end
    entries: list[Entry] = []
    size, start = 0, end
    while start > max(0, end - WINDOW_MESSAGES) and size < _WINDOW_CHARACTERS:
        start -= 1
        for entry in reversed(conversation.section(start)):
            if size < _WINDOW_CHARACTERS and len(entries) < _WINDOW_ENTRIES:
                entries.append(entry)
                size += 100 + sum(min(len(part.text), 3000) for part in entry.parts)
    earlier = remark(f"… {count_of(start, 'earlier message')}") if start else ""
    return earlier + "".join(
        map(EntryWriter(lines=_WINDOW_LINES, chosen=chosen).html, entries[::-1])
    )


def snapshot_html(history: History, snapshot: Snapshot) -> str:
    conversation = Conversation(history, snapshot)
    return remark(plain.title_line(history, snapshot)) + window(conversation)


def diff_html(diff: Diff, limit: int = 20, longest: int = 600) -> str:
    return _macro("diff", diff, limit, longest)


def findings_html(findings: Sequence[Finding], limit: int = 100) -> str:
    return _macro("findings", findings, limit)


def facts_html(facts: Iterable[tuple[str, str]]) -> str:
    return _macro("facts", list(facts))


def columns_html(corner: str, columns: dict[str, dict[str, str]]) -> str:
    """Groups side by side, with a row for each name that any of them has."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return _macro("columns", corner, columns, names)
