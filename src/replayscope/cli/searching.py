"""`search` and `catalog`."""

import re
import sys
from collections.abc import Iterator
from itertools import groupby

import click

from replayscope.cli.common import (
    FILE,
    complain,
    examples,
    json_option,
    print_json,
    print_lines,
    say,
)
from replayscope.core.wording import count_of
lazy from replayscope.analysis.searching import Match, search_files
lazy from replayscope.analysis.workers import Workers
lazy from replayscope.capture import catalog as kept
lazy from replayscope.capture.files import printable_name
lazy from replayscope.capture.folders import expand
lazy from replayscope.core.query.search import Query
lazy from replayscope.present.text import Pieces, inert_line, size_text

_NO_HIT = 1
_FIELDS = ("session_id", "thread_id", "turn_id", "frame", "role", "type", "excerpt", "moment")


def _lines(matches: list[Match], words: list[str]) -> Iterator[Pieces]:
    pattern = re.compile(f"({'|'.join(map(re.escape, words)) or '(?!)'})", re.IGNORECASE)
    for (file, session, is_mixed), own in groupby(
        matches, lambda m: (m.file, m.session_id, m.is_mixed)
    ):
        name = f"--session {session}" if is_mixed and session else session or printable_name(file)
        yield [("user bold", inert_line(name))]
        for match in own:
            pieces = enumerate(pattern.split(match.excerpt))
            said = [("warning bold" if n % 2 else "", inert_line(text)) for n, text in pieces]
            what = f"  {match.role}{'' if match.type == 'text' else f' {match.type}'}: "
            yield [
                ("", f"  {inert_line(printable_name(match.place))}"),
                ("muted", inert_line(what)),
                *said,
            ]


@click.command(
    # A query such as -http must not be taken for -h.
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
    epilog=examples(
        "replayscope search '\"refund issued\"' recordings/",
        "replayscope search 'tool:bash status:failed timeout' recordings/ --json",
    ),
)
@click.argument("query")
@click.argument("paths", nargs=-1, required=True, type=FILE)
@json_option
def search(query: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Find words in files and folders. Each hit is a FILE@MOMENT, for `view` and `show`.

    The QUERY takes "a phrase", -not, role:, tool:, status:, turn: and type:. The exit status is 1
    if there is no hit.
    """
    files = expand(list(paths))
    matches, errors, damage = search_files(query, files, paths, Workers())
    if as_json:
        rows = [
            {"file": printable_name(m.file)} | {n: getattr(m, n) for n in _FIELDS} for m in matches
        ]
        print_json({"hits": rows})
    else:
        print_lines(_lines(matches, Query(query).words))
        sessions = len({(match.file, match.session_id) for match in matches})
        found = f"{count_of(len(matches), 'hit')} in {count_of(sessions, 'session')}"
        say(found if matches else f"No hit in {count_of(len(files), 'file')}.{Query(query).hint}")
    for sentence in damage:
        say(sentence)
    complain(each.message for each in errors)
    sys.exit(0 if matches else _NO_HIT)


@click.command(epilog=examples("replayscope catalog", "replayscope catalog --clear"))
@click.option("--clear", is_flag=True, help="Remove it. It is made again as files are read.")
def catalog(clear: bool) -> None:
    """Show the cache that makes search, stats and compare quick.

    REPLAYSCOPE_CATALOG=off turns it off.
    """
    if clear:
        kept.clear()
    path, files = kept.catalog_path(), count_of(kept.count_files(), "file")
    click.echo(f"{path}: {files}, {size_text(path.stat().st_size if path.exists() else 0)}")
