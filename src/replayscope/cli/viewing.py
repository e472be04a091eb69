"""`demo` and `view`, and the ways into the terminal app."""

import os
import sys
import time
from typing import Any
lazy from datetime import UTC, datetime

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    examples,
    file_and_moment,
    generation_option,
    moment_option,
    print_lines,
    say,
    server_options,
    session_option,
    speed_option,
)
from replayscope.cli.screens import has_terminal, present, run_app, take_keyboard
from replayscope.core.errors import ReplayscopeError
lazy from replayscope.capture.folders import expand
lazy from replayscope.capture.recording import data_folder
lazy from replayscope.cli.board import follow_all, watch_files
lazy from replayscope.net.fleet.folder import FolderBusyError
lazy from replayscope.net.servers.nvoken.demo import busy_morning, incident
lazy from replayscope.present.text import inert_line, size_text
lazy from replayscope.tui import feeds


@click.command(
    epilog=examples(
        "replayscope demo",
        "replayscope demo --all",
        "replayscope demo --plain --speed 0 -o demo.jsonl",
    )
)
@click.option("-o", "--out", type=click.Path(), help="Keep the recording here.")
@speed_option(1.0)
@generation_option(1)
@click.option("--plain", is_flag=True, help="Print lines (the default off a terminal).")
@click.option("--all", "everything", is_flag=True, help="A few dozen sessions, two going wrong.")
def demo(out: str | None, speed: float, generation: int, plain: bool, everything: bool) -> None:
    """Follow a scripted incident on the built-in server."""
    name = time.strftime(f"%Y%m%d-%H%M%S-{os.getpid()}") + ".jsonl" * (not everything)
    path, now = out or data_folder() / "demo" / name, datetime.now(UTC)
    scripts = busy_morning(now) if everything else [incident(now)]
    with rs.serve(scripts, generation=generation, speed=speed) as server:
        # The user's real key and scope are not for this server, whose port is new each time.
        for name in ("NVOKEN_SCOPE_TENANT_KEY", "NVOKEN_SCOPE_USER_KEY"):
            os.environ.pop(name, None)
        ends = plain or not has_terminal()
        settings: Any = {
            "base_url": server.url,
            "api_key": "demo",
            "until_idle": ends,
            "moved": True,
        }
        if everything:
            follow_all(path, plain=plain, since=now, stuck_after=5, **settings)
        else:
            live = rs.follow(server.session_id, path, wait=False, **settings)
            present(live, plain=plain, leave_when_done=False)
    say(
        f"next: replayscope view {path}"
        if everything
        else f"next: replayscope report {path} -o postmortem.html"
    )


@click.command(
    epilog=examples(
        "replayscope view incident.jsonl",
        "replayscope view recordings/",
        "curl -N $STREAM_URL | replayscope view -",
        "replayscope view --base-url $NVOKEN_BASE_URL",
    )
)
@click.argument("files", nargs=-1, type=FILE)
@moment_option
@session_option
@server_options
def view(files: tuple[str, ...], moment: str | None, session: str | None, **server: Any) -> None:
    """Explore files, a folder, a pipe or a server in the terminal.

    With no file, it lists the recordings in your data folder.
    """
    if moment and not (len(files) == 1 and os.path.isfile(files[0])):
        raise click.UsageError("--at needs one file.")
    if server["base_url"] and not files:
        take_keyboard()
        try:
            follow_all(None, list_idle=True, **server)
        except FolderBusyError as busy:
            watch_files([str(busy.folder)])
        return
    if files and all(map(os.path.isdir, files)):  # They may be empty, until a recorder starts.
        take_keyboard()
        watch_files(files)
        return
    file, named = file_and_moment(files[0]) if len(files) == 1 else ("", None)
    moment = named or moment
    if moment and os.path.isfile(file):
        feed = feeds.FileFeed(file, session, opens_at=moment)
        take_keyboard()
        run_app(feed)
        return
    found = expand(list(files)) if files else sorted(map(str, data_folder().rglob("*.jsonl")))
    if not files and not (found and sys.stdout.isatty()):
        print_lines(
            [("plain", f"{size_text(os.path.getsize(f)):>8}  {inert_line(f)}")] for f in found
        )
        say(f"{len(found)} recordings in {data_folder()}")
    elif len(files) != 1 or len(found) > 1:
        take_keyboard()
        watch_files(files or [str(data_folder())])
    elif found == ["-"]:
        if sys.stdin.isatty():
            raise ReplayscopeError("nothing is piped to standard input")
        run_app(feeds.FileFeed("-", session, take_keyboard()))
    else:
        feed = feeds.FileFeed(found[0], session)
        take_keyboard()
        run_app(feed)
