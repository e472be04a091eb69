"""`stats` and `compare`."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import click
lazy from rich.cells import cell_len

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    FOUND_SOMETHING,
    complain,
    examples,
    json_option,
    print_json,
    print_lines,
    say,
)
lazy from replayscope.analysis.stats import GROUPS
lazy from replayscope.present.statistics import group_table, summary_rows
lazy from replayscope.present.text import Pieces, inert_line


def _stats_lines(summary: dict[str, Any]) -> Iterator[Pieces]:
    rows = summary_rows(summary)
    width = min(40, max(map(len, rows)))
    for name, value in rows.items():
        yield [("muted", f"{inert_line(name):<{width}}  "), ("plain", inert_line(value))]


def _groups(_context: object, _option: object, typed: str) -> list[str]:
    return [name for name in GROUPS if name.startswith(typed)]


def _aligned(rows: Sequence[tuple[str, list[str]]]) -> Iterator[Pieces]:
    """Each row has a look. The first is the headings."""
    texts = [list(map(inert_line, cells)) for _, cells in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for number, cells in enumerate(texts):
        gaps = [" " * (width - cell_len(cell)) for width, cell in zip(widths, cells, strict=True)]
        rest = "".join(f"  {gap}{cell}" for gap, cell in zip(gaps[1:], cells[1:], strict=True))
        yield [(rows[number][0] if number else "bold", (cells[0] + gaps[0] + rest).rstrip())]


def _tell_of_trouble(scans: Sequence[rs.Scan]) -> None:
    for sentence in (each for scan in scans for each in scan.damage):
        say(sentence)
    complain(failure.message for scan in scans for failure in scan.errors)


@click.command(
    epilog=examples(
        "replayscope stats recordings/",
        "replayscope stats recordings/ --by day --since 7d --zone Europe/Paris",
    )
)
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--by",
    metavar="COLUMN",
    shell_complete=_groups,
    help="day, project, branch, folder, tool, thread, served_model, status, metadata.KEY, ...",
)
@click.option("--since", metavar="TIME", help="From this ISO time, or age such as 36h.")
@click.option("--until", metavar="TIME", help="Before this time.")
@click.option(
    "--zone", default="UTC", show_default=True, help="For --by day, and for a time that names none."
)
@json_option
def stats(files: tuple[str, ...], by: str | None, as_json: bool, **times: Any) -> None:
    """Sum up turns, failures, tokens, cost and latencies."""
    with warnings.catch_warnings(action="ignore"):  # Bad files are named below.
        scan = rs.scan(files)
    if not scan.errors or len(scan):
        summary = scan.stats(by, **times)
        if as_json:
            print_json(summary)
        else:
            rows = [("", cells) for cells in group_table(by, summary)] if by else []
            print_lines(_aligned(rows) if by else _stats_lines(summary))
            if not by and summary["unpriced_tokens"]:
                say("`--by served_model` names what is unpriced; REPLAYSCOPE_PRICES can price it.")
    _tell_of_trouble([scan])


@click.command(
    epilog=examples(
        "replayscope compare monday/ tuesday/",
        "replayscope compare recordings/ --at 2026-11-03T12:00Z",
        "replayscope compare recordings/ --by served_model=reed-1,reed-2",
    )
)
@click.argument("before", type=FILE)
@click.argument("after", type=FILE, required=False)
@click.option("--at", metavar="TIME", help="Split one set by whether a session began before this.")
@click.option("--by", metavar="COLUMN[=OLD,NEW]", help="Split one set by a column of `stats`.")
@json_option
def compare(before: str, after: str | None, at: str | None, by: str | None, as_json: bool) -> None:
    """Tell whether one set of sessions is worse than another. If so, the exit status is 1."""
    with warnings.catch_warnings(action="ignore"):
        compared = rs.compare(before, after, at=at, by=by)
    if as_json:
        print_json(compared.to_json())
    else:
        print_lines([[("muted", inert_line(compared.title))], *_aligned(compared.rows())])
        said = (f"{each.name}: see {', '.join(each.examples)}" for each in compared.worse)
        print_lines([[]] * bool(compared.worse) + [[("", inert_line(line))] for line in said])
    _tell_of_trouble(compared.scans)
    sys.exit(FOUND_SOMETHING if compared.worse else 0)
