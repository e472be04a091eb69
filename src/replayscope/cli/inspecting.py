"""`show`, `diff` and `check`."""

import os
import sys
from typing import Any

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    FOUND_SOMETHING,
    complain,
    examples,
    file_and_moment,
    has_colour,
    json_option,
    moment_option,
    patience_options,
    print_json,
    print_lines,
    say,
    session_option,
)
from replayscope.core.errors import ReplayscopeError
lazy from replayscope.api.history import History, Snapshot
lazy from replayscope.capture.files import printable_name
lazy from replayscope.capture.folders import expand
lazy from replayscope.cli.screens import compare
lazy from replayscope.core.model.findings import CODES
lazy from replayscope.core.query.search import Query
lazy from replayscope.core.wording import count_of
lazy from replayscope.present import overview
lazy from replayscope.present.conversation.conversation import Conversation
lazy from replayscope.present.explorer.files import ChangedFiles
lazy from replayscope.present.media import plain
lazy from replayscope.present.overview import damage_in
lazy from replayscope.present.text import inert_line


def _mention_damage(history: History) -> None:
    for sentence in damage_in(history):
        say(sentence)


@click.command(
    epilog=examples(
        "replayscope show incident.jsonl --at turn:2",
        "replayscope show incident.jsonl --filter 'tool:refund status:failed'",
    )
)
@click.argument("file", type=FILE)
@moment_option
@click.option(
    "--filter", "query", metavar="QUERY", help="Words, role:, tool:, status:, turn:, type:."
)
@click.option(
    "--discarded", is_flag=True, help="Also show unsaved previews and withdrawn messages."
)
@click.option("--full", is_flag=True, help="Do not shorten long tool calls and results.")
@click.option("--source", is_flag=True, help="Print text and JSON as they were sent.")
@click.option(
    "--changes", is_flag=True, help="Print the files that were changed; with --full, how."
)
@click.option("--thread", metavar="ID", help="Only this conversation, of several.")
@json_option
@session_option
def show(
    file: str,
    moment: str | None,
    query: str | None,
    discarded: bool,
    full: bool,
    source: bool,
    changes: bool,
    thread: str | None,
    as_json: bool,
    session: str | None,
) -> None:
    """Print the conversation at a moment."""
    file, named = file_and_moment(file)
    history = rs.load(file, session=session)
    snapshot = history.at(named or moment or "-1")
    names = [each.id for each in history.at().threads]
    if thread is not None and thread not in names:
        raise ReplayscopeError(f"there is no thread {thread}, only {', '.join(names[:20])}")
    hits = None if query is None else snapshot.search(query)
    _mention_damage(history)
    if query and not hits:
        say(f"Nothing matches.{Query(query).hint}")
    if changes:
        if query or thread:
            raise click.UsageError("--changes takes no --filter and no --thread.")
        _print_changes(history, snapshot.frame, full=full, as_json=as_json)
        return
    if as_json:
        items = None if hits is None else [hit.item for hit in hits]
        if thread is not None:
            chosen = snapshot.messages if items is None else items
            items = [each for each in chosen if getattr(each, "thread_id", None) == thread]
        print_json(snapshot.lazy_json(items))
        return
    conversation = Conversation(
        history, snapshot, discarded=discarded or hits is not None, source=source, thread=thread
    )
    entries = conversation.entries() if hits is None else conversation.entries_of(hits)
    print_lines([[("muted", plain.title_line(history, snapshot))]])
    print_lines(plain.entry_lines(entries, full=full, colour=has_colour()))


def _print_changes(history: History, frame: int, *, full: bool, as_json: bool) -> None:
    files = ChangedFiles(history)
    files.read_until(frame)
    if as_json:
        print_json({"files": [file._asdict() for file in files.at(frame)]})
    elif not files.at(frame):
        say("No edit, write or patch changed a file. What a shell command changed is not known.")
    else:
        print_lines(
            plain.entry_lines(files.entries(frame, full=full), full=True, colour=has_colour())
        )
        say("These are the edits, writes and patches. What a shell command changed is not known.")


def _sides(specs: tuple[str, str], sessions: tuple[str, ...]) -> list[Snapshot]:
    """A file is loaded once, so that two moments of it are two moments of one history."""
    loaded: dict[tuple[str, str | None], History] = {}
    snapshots = []
    for spec, session in zip(specs, (sessions * 2 or (None, None))[:2], strict=True):
        file, moment = file_and_moment(spec)
        key = (os.path.realpath(file), session)
        if key not in loaded:
            loaded[key] = rs.load(file, session=session)
            _mention_damage(loaded[key])
        snapshots.append(loaded[key].at("-1" if moment is None else moment))
    return snapshots


@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog=examples(
        "replayscope diff incident.jsonl@60 incident.jsonl@turn:2",
        "replayscope diff live.jsonl drained.jsonl",
        "replayscope diff before.jsonl after.jsonl --tui",
    ),
)
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@json_option
@click.option("--tui", is_flag=True, help="Show the two side by side in the terminal app.")
@click.option(
    "--session", "sessions", metavar="ID", multiple=True, help="Which one; twice for two."
)
def diff(a: str, b: str, as_json: bool, tui: bool, sessions: tuple[str, ...]) -> None:
    """Compare two moments of one history, or two histories.

    Each side is FILE or FILE@MOMENT. Exits with 1 if they differ.
    """
    found = rs.diff(*_sides((a, b), sessions))
    if tui:
        compare(found, a, b)
    elif as_json:
        print_json(found.to_json())
    else:
        print_lines(plain.diff_lines(found, brackets=not has_colour()))
    sys.exit(0 if found.equal else FOUND_SOMETHING)


@click.command(
    epilog=examples(
        "replayscope check incident.jsonl",
        "replayscope check recordings/ --fail-on warning --ignore stall --json",
    )
)
@click.argument("files", nargs=-1, required=True, type=FILE)
@json_option
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "info", "never"]),
    default="error",
    show_default=True,
    help="Exit with 1 on a finding at least this serious.",
)
@click.option("--ignore", multiple=True, metavar="CODE", help="Leave out findings with this code.")
@patience_options
def check(
    files: tuple[str, ...], as_json: bool, fail_on: Any, ignore: tuple[str, ...], **patience: float
) -> None:
    """List what is wrong or suspicious in files or folders."""
    ignored = {code for given in ignore for code in given.split(",")}
    if unknown := ignored - CODES.keys():
        raise ReplayscopeError(f"no finding has the code {min(unknown)}")
    rows, troubles, fails = [], [], False
    paths, clean = expand(list(files)), 0
    for file in paths:
        try:
            histories = rs.load_all(file, **patience)
        except ReplayscopeError as error:
            troubles.append(error)
            continue
        for history in histories:
            findings = [finding for finding in history.findings if finding.code not in ignored]
            fails |= fail_on != "never" and any(f.is_at_least(fail_on) for f in findings)
            rows += [
                {"file": printable_name(file), "session_id": history.session_id} | f.to_json()
                for f in findings
            ]
            if not as_json:
                name = inert_line(f"{file} ({history.session_id})" if histories[1:] else file)
                for finding in findings:
                    print_lines([[("muted", f"{name}: "), *plain.finding_line(finding)]])
                    print_lines([[("muted", f"    {finding.advice}")]])
                if findings or len(paths) == 1:
                    say(f"{name}: {overview.severity_counts(findings)}")
                    if len(paths) == 1 and (mishaps := overview.mishaps(history)):
                        say(f"It also has {mishaps}; `replayscope report` shows where.")
                else:
                    clean += 1
    if clean:
        say(f"{count_of(clean, 'session')} with no findings")
    if as_json:
        print_json({"findings": rows})
    complain(troubles)
    sys.exit(FOUND_SOMETHING if fails else 0)
