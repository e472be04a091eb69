"""`export` and `report`."""

import os
import warnings
from typing import Any

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    complain,
    examples,
    options,
    say,
    session_option,
)
lazy from replayscope.api.sharing import Written
lazy from replayscope.redaction.redactor import redaction_statement

_FORMATS_BY_ENDING = {".html": "html", ".md": "markdown", ".sse": "sse"}
_page_options = options(
    click.option(
        "--from",
        "start",
        metavar="MOMENT",
        help="Start with this turn, message or time, or after this frame.",
    ),
    click.option("--to", "end", metavar="MOMENT", help="End with this moment."),
    click.option("--full", is_flag=True, help="Do not shorten long tool calls and results."),
    click.option(
        "--images", is_flag=True, help="Include images, although they cannot be redacted."
    ),
)
_pattern_option = click.option(
    "--pattern", "patterns", multiple=True, metavar="REGEX", help="Redact this as well."
)
_force_option = click.option(
    "--force", is_flag=True, help="Replace a capture. An input or a live recording never is."
)


def _announce(written: Written) -> None:
    say(f"wrote {written.path} ({redaction_statement(written.secrets)})")
    for sentence in written.damage:
        say(sentence)
    complain(written.errors)


@click.command(
    epilog=examples(
        "replayscope export recordings/ --format parquet -o tables/",
        "replayscope export incident.jsonl -o replay.html",
        "replayscope export incident.jsonl --format recording --redact -o safe.jsonl",
    )
)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--format",
    type=click.Choice(["parquet", "csv", "markdown", "sse", "recording", "replies", "html"]),
    help="Otherwise html, markdown or sse, by the ending of -o.",
)
@click.option("-o", "--out", required=True, type=FILE, help="A file, or a folder for tables.")
@_page_options
@click.option(
    "--redact/--no-redact", default=None, help="Replace secrets. On for markdown and html."
)
@_pattern_option
@_force_option
@session_option
def export(files: tuple[str, ...], format: str | None, out: str, **settings: Any) -> None:
    """Write histories as tables, Markdown, a page that replays, SSE, a recording or a reply log."""
    format = format or _FORMATS_BY_ENDING.get(os.path.splitext(out)[1].lower())
    if format is None:
        raise click.UsageError(
            "Give a --format, such as csv, or end the name with .html, .md or .sse."
        )
    with warnings.catch_warnings(action="ignore"):  # Bad files are named below.
        _announce(rs.export(files, format, out, **settings))


@click.command(
    epilog=examples(
        "replayscope report incident.jsonl -o incident.html",
        "replayscope report incident.jsonl --from turn:1 --to turn:2 --compare good.jsonl -o r.md",
    )
)
@click.argument("file", type=FILE)
@click.option("-o", "--out", required=True, type=FILE, help="An .html or .md file.")
@_page_options
@click.option("--compare", type=FILE, help="Add a diff against this run or record.")
@click.option("--redact/--no-redact", default=True, help="Replace secrets. On by default.")
@_pattern_option
@_force_option
@session_option
def report(file: str, session: str | None, **settings: Any) -> None:
    """Write a postmortem: one page that needs no network."""
    _announce(rs.report(rs.load(file, session=session), **settings))
