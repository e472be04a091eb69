"""`stats`, `export` and `report`."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    complain,
    examples,
    json_option,
    print_json,
    print_lines,
    say,
    session_option,
)

if TYPE_CHECKING:
    from replayscope.api.sharing import Written
    from replayscope.present.plain import Pieces

_pattern_option = click.option(
    "--pattern", "patterns", multiple=True, metavar="REGEX", help="Redact this as well."
)


def _stats_lines(summary: dict[str, Any]) -> Iterator["Pieces"]:
    from replayscope.core.values import count_of
    from replayscope.present.text import inert_line, joined, span_text

    def number(value: float | None) -> str:
        return (
            "unknown"
            if value is None
            else f"{value:,.4f}"
            if type(value) is float
            else f"{value:,}"
        )

    def counts(values: dict[str, int]) -> str:
        return joined(*(f"{count:,} {name}" for name, count in values.items()))

    def spread(seconds: dict[str, float | None]) -> str:
        known = (
            f"{name} {span_text(value)}" for name, value in seconds.items() if value is not None
        )
        return joined(*known) or "unknown"

    tokens = {
        k.removesuffix("_tokens").replace("_", " "): v
        for k, v in summary.items()
        if k.endswith("_tokens")
    }
    rows = [
        ("sessions", number(summary["sessions"])),
        ("turns", joined(number(summary["turns"]), counts(summary["statuses"]))),
        ("failures", counts(summary["errors"]) or "none"),
        *(
            (name.replace("_", " "), number(summary[name]))
            for name in ("messages", "retries", "resyncs", "discarded_chars")
        ),
        ("tokens", counts({name: n for name, n in tokens.items() if n is not None}) or "unknown"),
        ("cost", number(summary["cost"])),
        *((name.replace("_", " "), spread(each)) for name, each in summary["seconds"].items()),
        *(
            (
                f"tool {tool['name']}",
                joined(
                    count_of(tool["calls"], "call"),
                    f"{tool['errors']:,} failed",
                    spread(tool["latency"]),
                ),
            )
            for tool in summary["tools"]
        ),
    ]
    width = min(40, max(len(name) for name, _ in rows))
    for name, value in rows:
        yield [("muted", f"{inert_line(name):<{width}}  "), ("plain", inert_line(value))]


@click.command(
    epilog=examples(
        "replayscope stats recordings/", "replayscope stats recordings/ --by served_model"
    )
)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--by", metavar="COLUMN", help="agent, served_model, status, metadata.KEY, ...")
@json_option
def stats(files: tuple[str, ...], by: str | None, as_json: bool) -> None:
    """Sum up turns, failures, tokens, cost and latencies."""
    from replayscope.present.text import inert_line

    with warnings.catch_warnings(action="ignore"):  # Bad files are named below.
        scan = rs.scan(files)
    if len(scan) or not scan.errors:
        summary = scan.stats(by)
        if as_json:
            print_json(summary)
        for name, group in {} if as_json else summary.items() if by else [("", summary)]:
            print_lines([[], [("user", inert_line(f"{by} = {name}"))]] if by else [])
            print_lines(_stats_lines(group))
    complain(failure.message for failure in scan.errors)


def _announce(written: "Written") -> None:
    from replayscope.present.redaction import redaction_statement

    say(f"wrote {written.path} ({redaction_statement(written.secrets)})")
    complain(written.errors)


@click.command(
    epilog=examples(
        "replayscope export recordings/ --format parquet -o tables/",
        "replayscope export incident.jsonl --format recording --redact -o safe.jsonl",
    )
)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--format",
    required=True,
    type=click.Choice(["parquet", "csv", "markdown", "sse", "recording", "replies"]),
)
@click.option("-o", "--out", required=True, type=FILE, help="A file, or a folder for tables.")
@click.option("--redact/--no-redact", default=None, help="Replace secrets. On only for markdown.")
@_pattern_option
@session_option
def export(files: tuple[str, ...], **settings: Any) -> None:
    """Write histories as tables, Markdown, SSE, a recording or a reply log."""
    with warnings.catch_warnings(action="ignore"):  # Bad files are named below.
        _announce(rs.export(files, **settings))


@click.command(
    epilog=examples(
        "replayscope report incident.jsonl -o incident.html",
        "replayscope report incident.jsonl --from turn:1 --to turn:2 --compare good.jsonl -o r.md",
    )
)
@click.argument("file", type=FILE)
@click.option("-o", "--out", required=True, type=FILE, help="An .html or .md file.")
@click.option("--from", "start", metavar="MOMENT", help="Only what came after this moment.")
@click.option("--to", "end", metavar="MOMENT", help="Only up to this moment.")
@click.option("--compare", type=FILE, help="Add a diff against this run or record.")
@click.option("--redact/--no-redact", default=True, help="Replace secrets. On by default.")
@_pattern_option
@session_option
def report(file: str, session: str | None, **settings: Any) -> None:
    """Write a postmortem: one page that needs no network."""
    _announce(rs.report(rs.load(file, session=session), **settings))
