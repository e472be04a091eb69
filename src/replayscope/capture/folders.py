"""Finds the files that folders and globs stand for."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from replayscope.capture.files import NOTES_SUFFIX, StrPath
from replayscope.capture.sub_agents.claude_code import is_sidecar
from replayscope.capture.sub_agents.codex import is_packed_twin
from replayscope.capture.sub_agents.finding import without_sub_agents
from replayscope.core.errors import ReplayscopeError

_NOT_TRANSCRIPTS = (NOTES_SUFFIX, "README.md")


def expand(paths: list[StrPath]) -> list[str]:
    """Files, the files under folders, and the matches of globs; each once, in order."""
    found: list[str] = []
    for given in paths:
        name = os.path.expanduser(given)
        if os.path.lexists(name) or not _is_pattern(name):
            inside = sorted(_under(name)) if os.path.isdir(name) else [name]
        else:
            inside = [file for match in _matches(name) for file in sorted(_under(match))]
            inside = [file for file in inside if not _holds_no_session(file)]
        if not inside:
            raise ReplayscopeError(f"{given}: there are no files there")
        found += inside
    return without_sub_agents(list({os.path.realpath(file): file for file in found}.values()))


def is_stream(path: StrPath) -> bool:
    """Whether it can be read only once, as a pipe can."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special or os.fspath(path) == "-"


def _holds_no_session(path: str) -> bool:
    is_empty = os.path.isfile(path) and not os.path.getsize(path)
    return is_empty or path.endswith(_NOT_TRANSCRIPTS) or is_sidecar(path) or is_packed_twin(path)


def _is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def _matches(pattern: str) -> list[str]:
    parts = Path(pattern).parts
    fixed = list(takewhile(lambda part: not _is_pattern(part), parts))
    root, rest = Path(*fixed), parts[len(fixed) :]
    try:
        # Unlike `glob.glob`, this does not follow links round and round under `**`.
        matches = sorted(root.glob(str(Path(*rest))))
    except ValueError as error:
        raise ReplayscopeError(f"{pattern}: {error}") from None
    wants_hidden = any(part.startswith(".") for part in rest)
    return [
        str(match)
        for match in matches
        if wants_hidden or not any(part.startswith(".") for part in match.parts[len(fixed) :])
    ]


def _under(top: str) -> Iterator[str]:
    """A folder that cannot be listed is given as a file, so that reading it says why."""
    waiting, seen = [top], set()
    while waiting:
        path = waiting.pop()
        if not os.path.isdir(path):
            is_wanted = path == top or not _holds_no_session(path)
            yield from [path] if is_wanted and not is_stream(path) else ()
        elif (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError:
                yield path
                continue
            if path != top and {"sessions.parquet", "sessions.csv"} & set(names):
                continue  # An export of what lies around it.
            waiting += (os.path.join(path, name) for name in names if not name.startswith("."))
