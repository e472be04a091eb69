"""HTML for the notebook and the report. Every value passes through `inert` and then escaping."""

from collections.abc import Container, Hashable, Iterable, Sequence
from functools import cache
from typing import Any

import jinja2

from replayscope.core.diff.diff import Diff
from replayscope.core.model.findings import Finding
from replayscope.core.query.history import History
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present import changes, text
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media import plain
from replayscope.present.web.viewport import Viewport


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
    environment.filters |= {
        "clip": clip,
        "clock": text.clock_text,
        "span": span_text,
        "size": text.size_text,
    }
    return environment


def macro(name: str, *arguments: Any, template: str = "parts.html") -> str:
    return str(getattr(templates().get_template(template).module, name)(*arguments))


def stylesheet() -> str:
    return f"<style>{templates().get_template('style.css').render()}</style>"


def styled(*fragments: str) -> str:
    """A fragment that stands alone, as in a saved notebook."""
    return stylesheet() + boxed(*fragments)


def boxed(*fragments: str) -> str:
    # The extra classes stop MathJax from reading dollar amounts as formulas.
    return f'<div class="rs tex2jax_ignore mathjax_ignore">{"".join(fragments)}</div>'


def remark(words: str) -> str:
    return macro("remark", words)


def conversation_html(
    history: History, conversation: Conversation, opened: Container[Hashable] = ()
) -> str:
    """Its end, with nothing to click."""
    viewport = Viewport(images=False)
    drawn = "".join(each for _, each in viewport.draw(conversation, opened))
    start = viewport.shown.start
    earlier = remark(f"… {count_of(start, 'earlier message')}") if start else ""
    title = remark(plain.title_line(history, conversation.snapshot))
    return title + earlier + drawn.replace(" · show all</p>", "</p>")


def diff_html(diff: Diff, limit: int = 20, longest: int = 600) -> str:
    return macro("diff", diff, limit, longest)


def findings_html(findings: Sequence[Finding], limit: int = 100) -> str:
    return macro("findings", findings, limit)


def facts_html(facts: Iterable[tuple[str, str]]) -> str:
    return macro("facts", list(facts))


def columns_html(corner: str, columns: dict[str, dict[str, str]]) -> str:
    """Groups side by side, with a row for each name that any of them has."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    return macro("columns", corner, columns, names)
