"""Notes that people leave at moments. They sit beside the recording, which has one writer."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from pathlib import Path

import msgspec
lazy from filelock import FileLock

from replayscope.capture.files import NOTES_SUFFIX, naming
from replayscope.capture.output import replacing
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.frames import Origin
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment


class Annotation(msgspec.Struct, omit_defaults=True):
    frame: int
    text: str
    row: int = 0
    session_id: str | None = None
    version: int = 1
    """Version 1 counted no frames of sub-agents' files, and none about an exchange itself."""

    @property
    def moment(self) -> Moment:
        return Moment(self.frame, self.row)


def _read(path: Path) -> list[Annotation]:
    with naming(path):
        try:
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=list[Annotation])
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise ReplayscopeError(f"it is not a list of notes: {error}") from None


def read_notes(history: History) -> list[Annotation]:
    source = history.source
    notes = _read(Path(source + NOTES_SUFFIX)) if os.path.isfile(source) else []
    return sorted(_placed(history, notes).values(), key=lambda note: note.moment)


def _placed(history: History, stored: list[Annotation]) -> dict[int, Annotation]:
    """This session's notes at today's frames, by their places in the file."""
    own = (None, history.session_id)
    notes = {n: copy(note) for n, note in enumerate(stored) if note.session_id in own}
    if history.has_origins and any(note.version == 1 for note in notes.values()):
        frames = [0, *_frames_of_version_1(history)]
        for note in notes.values():
            if note.version == 1:
                note.frame = frames[max(0, min(note.frame, len(frames) - 1))]
    for note in notes.values():
        if note.row and not history.moments.catch_ups.around(note.frame + 1):
            note.frame, note.row = min(note.frame + 1, len(history)), 0
    return notes


def _frames_of_version_1(history: History) -> Iterator[int]:
    for (before, _, _), batch in history.batches():
        for index, event in enumerate(batch.events):
            is_new = event.startswith("http.") or batch.origins.get(index, Origin()).thread
            yield from () if is_new else [before + index + 1]


def add_note(source: str, note: Annotation) -> None:
    with _editing(source) as notes:
        notes.append(msgspec.structs.replace(note, version=2))


def replace_note(history: History, old: Annotation, text: str) -> None:
    """With no text, remove it."""
    with _editing(history.source) as notes:
        place = next((n for n, note in _placed(history, notes).items() if note == old), len(notes))
        notes[place : place + 1] = (
            [msgspec.structs.replace(old, text=text, version=2)] if text else []
        )


@contextmanager
def _editing(source: str) -> Iterator[list[Annotation]]:
    if not os.path.isfile(source):
        raise ReplayscopeError("notes are kept beside a file, and this history has none")
    path = Path(source + NOTES_SUFFIX)
    with _locked(path), replacing(path, inputs=[source], force=True) as draft:
        yield (notes := _read(path))
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(notes)) + b"\n")


def _locked(path: Path) -> AbstractContextManager[object]:
    """Keeps another viewer from reading the notes until ours is among them."""
    with naming(path):
        return FileLock(path.with_name(f".{path.name}.lock"), mode=0o600).acquire(timeout=10)
