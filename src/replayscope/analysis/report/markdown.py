"""A report as Markdown."""

from collections.abc import Iterator

from replayscope.analysis.report import document as d
from replayscope.core.wording import span_text
from replayscope.present.media.markdown import as_paragraph, entry_paragraphs, fenced, table, words


def _sentence(sentence: d.Sentence) -> str:
    return words("".join(each.text for each in d.phrases(sentence)))


def _paragraphs(element: d.Element, *, full: bool) -> Iterator[str]:
    match element:
        case d.Heading():
            yield f"## {words(element.text)}"
        case d.Paragraph():
            yield as_paragraph(_sentence(element.sentence))
        case d.Bullets():
            yield "\n".join(f"- {as_paragraph(_sentence(each))}" for each in element.sentences)
        case d.Banner():
            yield f"**{words(element.headline)}** {element.footnote}".strip()
            yield from _paragraphs(d.Bullets(element.points), full=full)
        case d.Facts():
            yield table([name for name, _ in element.pairs], [[words(v) for _, v in element.pairs]])
        case d.Table():
            yield table(
                element.heads, ([_sentence([cell]) for cell in row] for row in element.rows)
            )
        case d.Sides():
            for title, own in ((element.left, "removed"), (element.right, "added")):
                text = "".join(text for op, text in element.words if op in ("same", own))
                yield from (
                    (f"{words(title)}:", fenced(text)) if text else [f"{words(title)}: nothing."]
                )
        case d.Waterfall():
            rows = (
                (words(b.label), span_text(b.start), span_text(b.end - b.start))
                for b, _ in element.bars
            )
            yield table(["Step", "From", "Took"], rows)
        case d.Entries():
            yield from entry_paragraphs(element.entries, "###", full=full)


def report_markdown(report: d.Document) -> Iterator[str]:
    yield from (f"# {words(report.title)}", *map(words, report.about))
    for element in report.elements:
        yield from filter(None, _paragraphs(element, full=report.full))
