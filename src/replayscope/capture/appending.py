"""The file of a recording: private, with one writer, and only ever added to."""

import os
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path

lazy from filelock import lock_descriptor

from replayscope.capture.files import CHUNK
from replayscope.capture.output import keep_private
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import load_object
from replayscope.framing.json_lines import FORMAT


class RecordingFile(FileIO):
    def __init__(self, path: Path) -> None:
        if os.fspath(path) == "-":
            raise ReplayscopeError("a recording must be a file, so that it can be resumed; not -")
        if path.exists() and not path.is_file():
            raise ReplayscopeError("it is not a regular file, so it cannot hold a recording")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(path, "a+", opener=partial(os.open, mode=0o600))
        self._path = path
        if not lock_descriptor(self.fileno(), blocking=False):
            super().close()
            raise ReplayscopeError("another process is recording to it; watch it with `view`")

    def begin(self, header: bytes) -> bytes:
        """Returns the first chunk of what it holds, or nothing if the header had to be written."""
        self.seek(0)
        chunk = self.read(CHUNK)
        if header[:-2].startswith(chunk):  # Nothing yet, or a full disk tore the header.
            keep_private(self._path)
            self.truncate(0)
            self.append(header)
            return b""
        if (load_object(chunk.partition(b"\n")[0]) or {}).get("format") != FORMAT:
            raise ReplayscopeError("it is not a recording, so it is left as it is")
        return chunk

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self.write(rest) :]
        except OSError:
            # Anything written after half a line would be glued to it.
            self.close()
            raise

    def close(self) -> None:
        if not self.closed:
            with suppress(OSError):
                os.fsync(self.fileno())
        super().close()
