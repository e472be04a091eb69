"""The ways from a command to a screen: the terminal app, or lines as they come."""

import io
import os
import sys
import time
from contextlib import suppress

from replayscope.cli.common import print_lines, say
from replayscope.core.errors import ReplayscopeError
lazy from replayscope.api.history import Diff
lazy from replayscope.api.live import LiveHistory
lazy from replayscope.present.feed import Narrator
lazy from replayscope.tui.app import Opening, ReplayscopeApp
lazy from replayscope.tui.comparison import Comparison
lazy from replayscope.tui.feeds import LiveFeed


def has_terminal() -> bool:
    return all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def run_app(opening: Opening) -> None:
    app = ReplayscopeApp(opening)
    app.run()
    if app.return_code:
        sys.exit(2)


def take_keyboard() -> io.BufferedReader | None:
    """Swap a piped standard input for the terminal, and return the pipe."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        raise ReplayscopeError("this needs a terminal; `show` prints a history without one")
    if sys.stdin.isatty():
        return None
    pipe = open(os.dup(0), "rb")  # noqa: SIM115
    os.dup2(os.open("CONIN$" if os.name == "nt" else "/dev/tty", os.O_RDWR), 0)
    return pipe


def watch_live(live: LiveHistory, *, leave_when_done: bool) -> None:
    run_app(LiveFeed(live, leave_when_done=leave_when_done))


def compare(diff: Diff, first: str, second: str) -> None:
    take_keyboard()
    run_app(Comparison(diff, first, second))


def present(live: LiveHistory, *, plain: bool, leave_when_done: bool = True) -> None:
    with live, suppress(KeyboardInterrupt):
        say(f"{'resuming' if live.resumed_after else 'recording to'} {live.path}")
        if plain or not has_terminal():
            _print_news(live)
        else:
            watch_live(live, leave_when_done=leave_when_done)


def _print_news(live: LiveHistory) -> None:
    feed, told = Narrator(live, live.resumed_after), None
    while True:
        is_running, status = live.running, live.status
        print_lines(feed.news())
        trouble = (
            (status.state, status.retry_at) if status.state in ("reconnecting", "stalled") else None
        )
        if trouble and trouble != told:
            say(status)
        told = trouble
        if not is_running:
            return
        time.sleep(0.03)
