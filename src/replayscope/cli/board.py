"""Many sessions from a command: the board, or a line for each finding."""

import json
import logging
import queue
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import replayscope as rs
from replayscope.cli.common import complain, print_lines, say
from replayscope.cli.screens import has_terminal, run_app
lazy from replayscope.api.folder_board import FolderSessions
lazy from replayscope.capture.files import allow_many_files
lazy from replayscope.present.media.plain import finding_line
lazy from replayscope.present.text import inert_line
lazy from replayscope.tui.board import of_files, of_server


class _Said(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def watch_files(paths: Sequence[str]) -> None:
    allow_many_files()
    sessions = FolderSessions(paths)
    sessions.start()
    try:
        run_app(of_files(sessions))
    finally:
        sessions.stop()


def follow_all(out: Any, *, plain: bool = False, as_json: bool = False, **options: Any) -> None:
    has_board, log = not (plain or as_json) and has_terminal(), logging.getLogger("replayscope")
    found: queue.SimpleQueue[tuple[str, rs.Finding]] = queue.SimpleQueue()
    # The board's rows say the same, and a line of stderr would be written across it.
    log.addHandler(logging.NullHandler() if has_board else _Said())
    on_finding = None if has_board else lambda *told: found.put(told)
    sessions = rs.follow_all(out, wait=False, on_finding=on_finding, **options)
    with sessions, suppress(KeyboardInterrupt):
        say(f"recording into {sessions.folder}")
        if has_board:
            run_app(of_server(sessions, leave_when_done=bool(options.get("until_idle"))))
        while not has_board and (sessions.running or not found.empty()):
            with suppress(queue.Empty):
                _print(sessions, *found.get(timeout=0.1), as_json=as_json)
    complain(f"{name}: {why}" for name, why in sessions.errors.items())


def _print(sessions: rs.LiveSessions, name: str, finding: rs.Finding, *, as_json: bool) -> None:
    if as_json:
        row = {"file": str(sessions.recording_of(name)), "session_id": name} | finding.to_json()
        sys.stdout.write(json.dumps(row) + "\n")
        sys.stdout.flush()
    else:
        print_lines([[("muted", f"{inert_line(name)}: "), *finding_line(finding)]])
