"""The folder of recordings: our place in it for a restart, and the removal of old ones."""

import os
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from xxhash import xxh32_hexdigest

from replayscope.capture.appending import RecordingFile
from replayscope.capture.files import NOTES_SUFFIX, naming
from replayscope.capture.recording import safe_name
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import dumps, load_object, objects_in

MAKER = "follow --all"
"""In the header of each recording that we made."""


class FolderBusyError(ReplayscopeError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder}: another process is recording into it; watch it with `view`")
        self.folder = folder


class Place(Struct):
    seen: list[str] | None = None
    open: list[str] = []
    """The sessions that are not yet recorded to their end."""


class Folder:
    def __init__(self, path: Path, selection: object) -> None:
        """Each `selection` of sessions has a place of its own."""
        self.path = path
        self.place_path = path / f".follow-all-{xxh32_hexdigest(dumps(selection))}.json"
        self._lock = FileLock(self.place_path.with_suffix(".lock"), mode=0o600, thread_local=False)
        self._saved = b""

    def open(self) -> Place:
        with naming(self.path), suppress(Timeout):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        if not self._lock.is_locked:
            raise FolderBusyError(self.path)
        with suppress(OSError, ValueError):  # A power cut may leave it empty.
            return msgspec.json.decode(self.place_path.read_bytes(), type=Place)
        return Place()

    def close(self) -> None:
        self._lock.release()

    def save(self, seen: Iterable[str], unfinished: Iterable[str]) -> None:
        data = dumps(Place(list(seen), sorted(unfinished)))
        if data != self._saved:
            with naming(self.place_path):
                draft = self.place_path.with_suffix(".new")
                draft.touch(0o600)
                draft.write_bytes(data)
                draft.replace(self.place_path)
            self._saved = data

    def recording_of(self, session_id: str) -> Path:
        return self.path / f"{safe_name(session_id)}.jsonl"

    def older_than(self, age: timedelta) -> list[Path]:
        oldest, found = time.time() - age.total_seconds(), []
        for entry in os.scandir(self.path):
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False) and entry.stat().st_mtime < oldest:
                    found.append(Path(entry))
        return found

    def remove_if_ours(self, path: Path, age: timedelta, unfinished: Container[str]) -> str | None:
        """Returns its session. A copy under another name is someone's, as is one with notes."""
        with suppress(OSError, ReplayscopeError):
            with path.open("rb") as file:
                header = load_object(file.readline(2**16)) or {}
            source = objects_in([header.get("source"), {}])[0]
            session_id = str(source.get("session_id"))
            is_ours = source.get("made_by") == MAKER and path == self.recording_of(session_id)
            is_kept = session_id in unfinished or os.path.exists(f"{path}{NOTES_SUFFIX}")
            if is_ours and not is_kept:
                with RecordingFile(path):  # Nobody is recording to it.
                    if path.stat().st_mtime < time.time() - age.total_seconds():
                        path.unlink()
                        return session_id
        return None
