"""`demo` and `view`, and the ways into the terminal app."""

import os
import sys
import time
from typing import Any

import click

import replayscope as rs
from replayscope.cli.common import FILE, examples, print_lines, say, server_options, session_option
from replayscope.cli.screens import has_terminal, present, run_app, take_keyboard
from replayscope.core.errors import ReplayscopeError


@click.command(
    epilog=examples("replayscope demo", "replayscope demo --plain --speed 0 -o demo.jsonl")
)
@click.option("-o", "--out", type=click.Path(), help="Keep the recording here.")
@click.option("--speed", type=click.FloatRange(0, 1e9), default=1.0, help="0 is no waiting.")
@click.option("--generation", type=click.IntRange(1, 3), default=1, help="Which API to play.")
@click.option("--plain", is_flag=True, help="Print lines (the default off a terminal).")
def demo(out: str | None, speed: float, generation: int, plain: bool) -> None:
    """Follow a scripted incident on the built-in server."""
    from datetime import UTC, datetime

    from replayscope.capture.recording import data_folder
    from replayscope.net.servers.nvoken.demo import incident

    path = out or data_folder() / "demo" / time.strftime(f"%Y%m%d-%H%M%S-{os.getpid()}.jsonl")
    script, ends = incident(datetime.now(UTC)), plain or not has_terminal()
    with rs.serve(script, generation=generation, speed=speed) as server:
        # The user's real key and scope are not for this server, whose port is new each time.
        for name in ("NVOKEN_SCOPE_TENANT_KEY", "NVOKEN_SCOPE_USER_KEY"):
            os.environ.pop(name, None)
        settings: Any = {"base_url": server.url, "api_key": "demo", "until_idle": ends}
        present(
            rs.follow(script.session_id, path, wait=False, moved=True, **settings),
            plain=plain,
            leave_when_done=False,
        )
    say(f"next: replayscope report {path} -o postmortem.html")


@click.command(
    epilog=examples(
        "replayscope view incident.jsonl",
        "replayscope view recordings/",
        "curl -N $STREAM_URL | replayscope view -",
        "replayscope view --base-url $NVOKEN_BASE_URL",
    )
)
@click.argument("files", nargs=-1, type=FILE)
@session_option
@server_options
def view(files: tuple[str, ...], session: str | None, **server: Any) -> None:
    """Explore files, a folder, a pipe or a server in the terminal.

    With no file, it lists the recordings in your data folder.
    """
    from replayscope.capture.folders import expand
    from replayscope.capture.recording import data_folder
    from replayscope.tui import feeds

    if server["base_url"] and not files:
        choices = feeds.server_choices(server)
        take_keyboard()
        run_app(choices)
        return
    found = expand(list(files)) if files else sorted(map(str, data_folder().rglob("*.jsonl")))
    if not files and not (found and sys.stdout.isatty()):
        from replayscope.present.text import inert_line, size_text

        print_lines(
            [("plain", f"{size_text(os.path.getsize(f)):>8}  {inert_line(f)}")] for f in found
        )
        say(f"{len(found)} recordings in {data_folder()}")
    elif len(files) != 1 or len(found) > 1 or os.path.isdir(files[0]):
        take_keyboard()
        run_app(feeds.file_choices(found))
    elif found == ["-"]:
        if sys.stdin.isatty():
            raise ReplayscopeError("nothing is piped to standard input")
        run_app(feeds.FileFeed("-", session, take_keyboard()))
    else:
        feed = feeds.FileFeed(found[0], session)
        take_keyboard()
        run_app(feed)
