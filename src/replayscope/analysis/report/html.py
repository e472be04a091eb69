"""A report as one page, with no script and no request."""

from collections.abc import Iterable, Iterator

from markupsafe import Markup

from replayscope.analysis.report import document as d
from replayscope.core.json_values import chunks
from replayscope.present.conversation.entry import Entry
from replayscope.present.media.html import templates
from replayscope.present.media.html_entries import EntryWriter

_ENTRIES_IN_A_SECTION = 40
"""A browser lays out only the sections that are near the screen."""


def _sections(entries: Iterable[Entry], writer: EntryWriter) -> Iterator[Markup]:
    for some in chunks(entries, _ENTRIES_IN_A_SECTION):
        yield Markup(f'<section class="some">{"".join(map(writer.in_document, some))}</section>\n')


def report_html(report: d.Document) -> Iterator[str]:
    writer = EntryWriter(full=report.full, images=report.images)
    return (
        templates()
        .get_template("report.html")
        .generate(
            report=report,
            menu=[each for each in report.elements if isinstance(each, d.Heading)],
            kind=lambda element: type(element).__name__,
            phrases=d.phrases,
            sections=lambda entries: _sections(entries, writer),
        )
    )
