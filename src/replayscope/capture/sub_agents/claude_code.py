"""Where Claude Code keeps the logs of a session's sub-agents."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from replayscope.capture.files import head_of

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w.-]{1,200})"')
_SIDECHAIN = re.compile(rb'"isSidechain"\s*:\s*(true|false)')
_LOG_NAME = re.compile(r"(?!\.)(?P<stem>.+?)\.jsonl(?:\.(?:gz|bz2|xz|zst))?")
_FOLDER = "subagents"


def _is_agents(name: str) -> bool:
    return bool(_LOG_NAME.fullmatch(name)) and ("agent" in name or "sidechain" in name)


def _stem(name: str) -> str:
    found = _LOG_NAME.fullmatch(name)
    return found["stem"] if found else name


def sidecar_of(log: Path) -> Path:
    return log.with_name(f"{_stem(log.name)}.meta.json")


def thread_of(log: Path, head: bytes) -> str:
    named = re.search(rb'"agentId"\s*:\s*"([\w.@-]{1,200})"', head.partition(b"\n")[0])
    return named[1].decode() if named else _stem(log.name).removeprefix("agent-")


def _session_and_side(head: bytes) -> tuple[str | None, bool]:
    session, side = _SESSION_ID.search(head), _SIDECHAIN.search(head)
    return session[1].decode() if session else None, bool(side and side[1] == b"true")


@lru_cache(maxsize=64)
def _beside(folder: Path, changed_at: int) -> tuple[dict[str | None, list[Path]], list[Path]]:
    """Before release 2.1 they lie among the sessions. Empty ones must be looked at again."""
    found: dict[str | None, list[Path]] = {}
    empty = []
    for log in (folder / name for name in sorted(os.listdir(folder)) if _is_agents(name)):
        head = head_of(log) if log.is_file() else b" "
        session, is_side = _session_and_side(head)
        if is_side:
            found.setdefault(session, []).append(log)
        empty += [] if head else [log]
    return found, empty


def parent_session(head: bytes) -> str | None:
    """Its session's id, or "" for none; None if such a file cannot have sub-agents."""
    session, is_side = _session_and_side(head)
    if is_side or head.startswith(b'{"format"') or not head.lstrip().startswith(b"{"):
        return None
    return session or ""


def logs_of_session(log: Path, session: str) -> list[Path]:
    found: list[Path] = []
    for name in dict.fromkeys(filter(None, (_stem(log.name), session))):
        for folder, _, names in sorted(os.walk(log.parent / name / _FOLDER)):
            found += (Path(folder, each) for each in sorted(names) if _is_agents(each))
    if session:
        with suppress(OSError):
            folder = log.parent.absolute()  # type: ignore[assignment]
            by_session, empty = _beside(folder, os.stat(folder).st_mtime_ns)
            found += by_session.get(session, [])
            found += (each for each in empty if _session_and_side(head_of(each)) == (session, True))
    return [each for each in found if each.is_file()]


def is_sidecar(path: str) -> bool:
    """Whether Claude Code keeps it beside its logs, and it is none."""
    *folders, name = Path(path).parts
    if _FOLDER in folders:
        return not _is_agents(name)
    is_kept = "tool-results" in folders or ("memory" in folders and name.endswith(".md"))
    is_workflow = "workflows" in folders and os.path.isdir(
        Path(*folders[: folders.index("workflows")], _FOLDER)
    )
    return is_kept or is_workflow or name == "sessions-index.json" or name.endswith(".meta.json")


def possible_parents(files: Sequence[str]) -> list[str]:
    candidates = [Path(file).absolute() for file in files if _is_agents(os.path.basename(file))]
    folders = {folder for each in candidates for folder in each.parents}
    return [
        file
        for file in (files if candidates else ())
        if Path(file).absolute().parent in folders and _FOLDER not in Path(file).parts[-2:]
    ]
