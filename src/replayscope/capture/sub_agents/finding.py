"""The other files of a session, whichever agent wrote it."""

import os
from collections.abc import Sequence
from pathlib import Path

from replayscope.capture.files import StrPath, head_of
from replayscope.capture.sub_agents import claude_code, codex
from replayscope.core.model.events import MAIN
from replayscope.dialects.codex.lines import meta_in

_CODEX = "codex:"


def session_key(head: bytes) -> str | None:
    """What its other files are found by, given how a log begins. None if it can have none."""
    meta = meta_in(head)
    return _CODEX + meta.id if meta else claude_code.parent_session(head)


def other_logs(log: Path, key: str | None) -> list[Path]:
    if key and key.startswith(_CODEX):
        return codex.logs_of_session(log, key.removeprefix(_CODEX))
    return [] if key is None else claude_code.logs_of_session(log, key)


def thread_of(other: Path, head: bytes, key: str | None) -> str:
    if meta := meta_in(head):
        return MAIN if _CODEX + meta.id == key else meta.id
    return claude_code.thread_of(other, head)


def brought_in_by(logs: Sequence[StrPath]) -> list[Path]:
    files = (Path(log) for log in logs if os.path.isfile(log))
    return [each for log in files for each in other_logs(log, session_key(head_of(log)))]


def without_sub_agents(files: Sequence[str]) -> list[str]:
    """Leave out the logs that opening another of these files brings in."""
    brought = {each.absolute() for each in brought_in_by(claude_code.possible_parents(files))}
    regular = filter(os.path.isfile, files if len(files) > 1 else ())
    # The files of a rollback bring each other in. The latest stands for them.
    for log in sorted(filter(codex.may_be_a_log, regular), reverse=True):
        if Path(log).absolute() not in brought:
            brought.update(each.absolute() for each in brought_in_by([log]))
    return [f for f in files if Path(f).absolute() not in brought] if brought else list(files)
