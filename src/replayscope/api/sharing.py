"""Exports and reports."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import structs

from replayscope.analysis.report.content import describe
from replayscope.analysis.report.html import report_html
from replayscope.analysis.report.markdown import report_markdown
from replayscope.api.history import History, as_history, load, load_all
from replayscope.capture import writers
from replayscope.capture.files import StrPath, naming
from replayscope.capture.folders import expand
from replayscope.capture.notes import read_notes
from replayscope.capture.output import replacing
from replayscope.capture.overwriting import is_replaceable
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import chunks
from replayscope.core.query import history as core
from replayscope.core.query.moments import MomentSpec
from replayscope.core.query.window import Bounds, Window, bounds_of
from replayscope.present import overview
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media import markdown
from replayscope.present.overview import damage_in
from replayscope.redaction.redactor import Redactor, redaction_statement
from replayscope.redaction.vault import without_padding
lazy from replayscope.analysis.datasets import is_our_table, write_dataset
lazy from replayscope.analysis.scan import Scan
lazy from replayscope.analysis.schemas import TABLES
lazy from replayscope.present.web.page import check_size, replay_page

FORMATS = ("parquet", "csv", "markdown", "sse", "recording", "replies", "html")
Exportable = StrPath | core.History


class Written(NamedTuple):
    path: StrPath
    secrets: int | None
    """How many different secrets were replaced, or None if redaction was off."""
    errors: Sequence[str] = ()
    """A sentence for each input that could not be read."""
    damage: Sequence[str] = ()
    """One for each that could be read only in part."""


def redact(history: core.History, patterns: Sequence[str] = ()) -> History:
    """A copy of the history with placeholders for its secrets."""
    clean = Redactor(patterns).redact(history)
    return History(clean, clean.source)


def _redactor(wanted: bool, patterns: Sequence[str]) -> Redactor | None:
    if patterns and not wanted:
        raise ReplayscopeError("patterns were given, but redaction is off")
    return Redactor(patterns) if wanted else None


def _count(redactor: Redactor | None) -> int | None:
    return redactor.count if redactor else None


def export(
    source: Exportable | Sequence[Exportable],
    format: str,
    out: StrPath,
    *,
    redact: bool | None = None,
    patterns: Sequence[str] = (),
    session: str | None = None,
    executor: Executor | None = None,
    start: MomentSpec | None = None,
    end: MomentSpec | None = None,
    full: bool = False,
    images: bool = False,
    force: bool = False,
) -> Written:
    """Write a folder of tables, or one file. Only Markdown and HTML are redacted unless you ask."""
    if format not in FORMATS:
        raise ReplayscopeError(f"there is no format “{format}”: choose from {', '.join(FORMATS)}")
    sources = [source] if isinstance(source, str | os.PathLike | core.History) else list(source)
    redactor = _redactor(
        format in ("markdown", "html") or bool(patterns) if redact is None else redact, patterns
    )
    errors: list[str] = []
    if format == "html":
        histories = list(_histories(sources, out, session, split=False))
        if len(histories) != 1:
            raise ReplayscopeError("html holds one session: export one file at a time")
        bounds = bounds_of(histories[0], start, end)
        return _write_page(histories[0], bounds, out, redactor, full, images, force)
    if start is not None or end is not None or full or images:
        raise ReplayscopeError("--from, --to, --full and --images are only for the format html")
    if format not in ("parquet", "csv"):
        damage = _write_file(sources, format, out, redactor, session, force)
    elif session is None:
        errors, damage = _write_tables(sources, format, out, redactor, executor, force)
    else:
        raise ReplayscopeError("tables take every session; filter them by `session_id`")
    return Written(out, _count(redactor), errors, damage)


def _write_page(
    history: core.History,
    bounds: Bounds,
    out: StrPath,
    redactor: Redactor | None,
    full: bool,
    images: bool,
    force: bool,
) -> Written:
    check_size(Window(history, bounds))
    window = Window(redactor.redact(history) if redactor else history, bounds)
    images = images or not redactor
    about = overview.about(window, redaction_statement(_count(redactor)), images=images)
    page = replay_page(
        window, about, without_padding if redactor else None, full=full, images=images
    )
    with replacing(out, inputs=[history.source], force=force) as draft:
        draft.write_bytes(page.encode(errors="replace"))
    return Written(out, _count(redactor), (), damage_in(history))


def _write_tables(
    sources: list[Exportable],
    format: str,
    out: StrPath,
    redactor: Redactor | None,
    executor: Executor | None,
    force: bool,
) -> tuple[list[str], list[str]]:
    paths = [each.source if isinstance(each, core.History) else each for each in sources]
    with naming(out):  # The rows wait beside the output, where any worker can write them.
        (beside := Path(out).absolute().parent).mkdir(parents=True, exist_ok=True)
        waiting = TemporaryDirectory(prefix=".replayscope-", dir=beside)
    with waiting as scratch:
        scan = Scan(sources, executor=executor, redactor=redactor, tables=TABLES, scratch=scratch)
        errors = [failure.message for failure in scan.errors]
        if errors and not len(scan):
            raise ReplayscopeError(errors[0])
        with replacing(
            out, inputs=[*paths, *scan.files], force=force, is_ours=is_our_table
        ) as draft:
            write_dataset(scan, draft, format)
    return errors, scan.damage


def _write_file(
    sources: list[Exportable],
    format: str,
    out: StrPath,
    redactor: Redactor | None,
    session: str | None,
    force: bool,
) -> list[str]:
    histories = list(_histories(sources, out, session, split=format in ("markdown", "replies")))
    if len(histories) > 1 and format in ("recording", "sse"):
        raise ReplayscopeError(f"{format} holds one session: export one file at a time")
    inputs = [history.source for history in histories]
    with replacing(out, inputs=inputs, force=force) as draft, draft.open("wb") as file:
        for clean in redactor.redact_all(histories) if redactor else histories:
            file.writelines(_as_bytes(clean, format, redactor))
        if format == "markdown":
            statement = redaction_statement(_count(redactor))
            file.write(f"*{statement.capitalize()}.*\n".encode())
    return [sentence for history in histories for sentence in damage_in(history)]


def _histories(
    sources: list[Exportable], out: StrPath, session: str | None, *, split: bool
) -> Iterator[core.History]:
    for source in sources:
        if isinstance(source, core.History):
            yield source
            continue
        for file in expand([source]):
            is_output = os.path.isdir(source) and os.path.realpath(file) == os.path.realpath(out)
            if is_output and is_replaceable(Path(file)):
                continue  # What this same command wrote the last time.
            yield from load_all(file) if split and not session else [load(file, session=session)]


def _as_bytes(history: core.History, format: str, redactor: Redactor | None) -> Iterable[bytes]:
    if format == "markdown":
        tidy = without_padding if redactor else None
        entries = Conversation(history, history.at(), discarded=True, tidy=tidy).entries()
        title = f"# Session {markdown.words(history.name)}"
        document = markdown.as_document(chain([title], markdown.entry_paragraphs(entries, "##")))
        return _encoded(chain(document, ["\n"]), redactor)
    if format == "recording":
        return writers.as_recording(history)
    return writers.as_sse(history) if format == "sse" else writers.as_replies(history)


def _encoded(document: Iterable[str], redactor: Redactor | None) -> Iterator[bytes]:
    for text in map("".join, chunks(document, 20)):
        yield (without_padding(text) if redactor else text).encode(errors="replace")


def report(
    source: Exportable,
    out: StrPath,
    *,
    start: MomentSpec | None = None,
    end: MomentSpec | None = None,
    compare: Exportable | None = None,
    full: bool = False,
    images: bool = False,
    redact: bool = True,
    patterns: Sequence[str] = (),
    force: bool = False,
) -> Written:
    """Write the postmortem: one HTML file, or Markdown if `out` ends in `.md`."""
    if os.fspath(out).lower().endswith((".pdf", ".docx")):
        raise ReplayscopeError(f"{out}: a report is .html or .md; a browser can print it as a PDF")
    history, other = as_history(source), None if compare is None else as_history(compare)
    damage = damage_in(history)
    inputs = [each.source for each in (history, other) if each is not None]
    bounds, notes = bounds_of(history, start, end), read_notes(history)
    redactor = _redactor(redact, patterns)
    if redactor:
        for note in notes:
            redactor.learn_text(note.text)
        history, *others = redactor.redact_all([history] if other is None else [history, other])
        other = others[0] if others else None
        notes = [structs.replace(note, text=redactor.text(note.text)) for note in notes]
    is_markdown = os.fspath(out).lower().endswith((".md", ".markdown"))
    described = describe(
        Window(history, bounds),
        other=other,
        notes=notes,
        redaction=redaction_statement(_count(redactor)),
        tidy=without_padding if redactor else None,
        full=full,
        images=(images or not redactor) and not is_markdown,
    )
    document = (
        markdown.as_document(report_markdown(described)) if is_markdown else report_html(described)
    )
    with replacing(out, inputs=inputs, force=force) as draft, draft.open("wb") as file:
        file.writelines(_encoded(document, redactor))
    return Written(out, _count(redactor), (), damage)
