"""Appends to a recording, which has one writer and is its own cursor."""

import os
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from types import TracebackType
from typing import Self

from replayscope.capture.appending import RecordingFile
from replayscope.capture.files import CHUNK, StrPath, naming
from replayscope.capture.recording import Received, frame_lines, header_line, note
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.wording import clip
from replayscope.framing.framing import MAX_FRAME_BYTES, is_json
from replayscope.ingest.reader import Reader

YIELDING: dict[str, tuple[str | None, Callable[[], None]]] = {}
"""By path, the session and the `stop` of each recorder here that gives way to a new one."""


class Recorder:
    """Writes frames and then folds what it wrote, so live and loaded can never disagree."""

    def __init__(self, path: StrPath, source: Object, patience: Patience = PATIENCE) -> None:
        self.path = Path(path).expanduser()
        self._reader = Reader(patience)
        self._reader.splitter.keep_by_path(self.path)
        self.history, self.deliveries = self._reader.writer.history, self._reader.writer.deliveries
        self.history.source = str(self.path)
        self.mask: Callable[[bytes], bytes] = bytes
        self.is_lazy = False
        """Whether deltas are written at once but folded only by `catch_up`, many together."""
        self._unfolded: list[bytes] = []
        self._unwritten: list[Received] = []
        """Notes that wait for a frame, so that a mistyped address leaves no trace."""
        with naming(path):
            self.is_new = not self.path.exists()
            self._open(source)

    def _open(self, source: Object) -> None:
        session_id, stop = YIELDING.get(os.path.realpath(self.path), (None, None))
        if stop and session_id == source.get("session_id", session_id):
            stop()
        self._file = RecordingFile(self.path)
        try:
            self._resume(source)
        except BaseException:
            self._file.close()
            raise

    def _resume(self, source: Object) -> None:
        header = header_line(source)
        if not (chunk := self._file.begin(header)):
            self._reader.feed(header)
            return
        while chunk:
            self._reader.feed(chunk)
            chunk = self._file.read(CHUNK)
        if self._reader.splitter.header is None:  # The header alone, with no line end.
            self._write(b"\n")
        self._check_source(source)
        if rest := self._reader.splitter.take_back():
            if is_json(rest):
                self._reader.feed(rest)
                self._write(b"\n")
            else:
                self._file.truncate(self._file.tell() - len(rest))
                self.append([note("torn", text=rest.decode(errors="replace"))])

    def _check_source(self, source: Object) -> None:
        held, wanted = self.history.session_id, source.get("session_id")
        if len(self._reader.histories) > 1 or (held and wanted and held != wanted):
            raise ReplayscopeError(f"it records session {clip(held or '')}, so it is left as it is")
        if self.history.traits.dialect != source.get("format", "nvoken"):
            raise ReplayscopeError(
                f"it records {self.history.traits.dialect}, so it is left as it is"
            )
        turn_id = source.get("turn_id")
        is_other = not (held and wanted) and self.history.at().turn_logs
        if is_other and (wanted or turn_id) and not self.history.at().turn_log(turn_id):
            raise ReplayscopeError("it records something else, so it is left as it is")

    def check_server(self, base_url: str, *, has_moved: bool) -> None:
        """Two servers may each have a session of one id, and those must not be merged."""
        sources = [(self._reader.splitter.header or {}).get("source")]
        sources += [note.details for _, note in self.history.connections.notes("server")]
        held = string_field(objects_in([{}, *sources])[-1], "base_url")
        if held and _address(held) == _address(base_url):
            return
        if held and not has_moved:
            raise ReplayscopeError(
                f"{self.path}: it records {clip(held, 200)}, so it is left as it is. If that "
                "server has moved to this address, pass --moved; otherwise use a new file"
            )
        self._unwritten = [note("server", base_url=base_url)]

    def append(self, frames: Iterable[Received], arrived: datetime | None = None) -> None:
        frames, self._unwritten = [*self._unwritten, *frames], []
        data = self.mask(frame_lines(frames, repeat(arrived or datetime.now(UTC))))
        with naming(self.path):
            if self._file.closed:
                raise ReplayscopeError("it can no longer be written to")
            if len(data) > MAX_FRAME_BYTES:  # Escaping has swollen it, and it would not open again.
                raise ReplayscopeError(f"a frame is over the limit of {MAX_FRAME_BYTES >> 20} MiB")
            self._write(
                data, may_wait=self.is_lazy and all(f.event.endswith(".delta") for f in frames)
            )

    def _write(self, data: bytes, *, may_wait: bool = False) -> None:
        self._file.append(data)
        self._unfolded.append(data)
        if not may_wait:
            self.catch_up()

    def catch_up(self) -> None:
        if self._unfolded:
            data, self._unfolded = b"".join(self._unfolded), []
            self._reader.feed(data)

    def check_is_there(self) -> None:
        if not self._file.closed and not os.fstat(self._file.fileno()).st_nlink:
            raise ReplayscopeError(f"{self.path}: it was removed while it was being recorded to")

    def sync(self) -> None:
        with naming(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
        self.catch_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error and self.is_new and not len(self.history):
            self.path.unlink(missing_ok=True)  # A mistyped id should leave nothing behind.
        self.close()


def _address(base_url: str) -> tuple[str, str]:
    """What stays the same however an address is spelt."""
    scheme, _, rest = base_url.partition("://")
    host, _, path = rest.partition("/")
    host = host.lower().removesuffix(":443" if scheme.lower() == "https" else ":80")
    return re.sub(r"^localhost\b(?!\.)", "127.0.0.1", host), path
