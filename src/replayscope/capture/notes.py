"""Notes that people leave at moments. They sit beside the recording, which has one writer."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from replayscope.capture.files import NOTES_SUFFIX, naming
from replayscope.capture.output import replacing
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.snapshot import Moment


class Annotation(msgspec.Struct, omit_defaults=True):
    frame: int
    text: str
    row: int = 0
    session_id: str | None = None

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


def read_notes(source: str, session_id: str | None) -> list[Annotation]:
    notes = _read(Path(source + NOTES_SUFFIX)) if os.path.isfile(source) else []
    return sorted((n for n in notes if n.session_id in (None, session_id)), key=lambda n: n.moment)


def add_note(source: str, note: Annotation) -> None:
    if not os.path.isfile(source):
        raise ReplayscopeError("notes are kept beside a file, and this history has none")
    path = Path(source + NOTES_SUFFIX)
    with _locked(path), replacing(path, inputs=[source], force=True) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode([*_read(path), note])) + b"\n")


def _locked(path: Path) -> AbstractContextManager[object]:
    """Keeps another viewer from reading the notes until ours is among them."""
    from filelock import FileLock

    with naming(path):
        return FileLock(path.with_name(f".{path.name}.lock"), mode=0o600).acquire(timeout=10)
