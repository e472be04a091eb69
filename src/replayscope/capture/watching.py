"""Tells a file that has grown from one that was rewritten, rotated or removed."""

import os
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_64

from replayscope.core.errors import ReplayscopeError

_SAMPLE = 2**16
_ALWAYS_COMPARED = 4 * 2**20


class Watch:
    """Remembers the part of a file that has been read, and checks it whenever the file changes."""

    def __init__(self, path: Path, opened: os.stat_result) -> None:
        self._path, self._seen = path, opened
        self._length, self._digest = 0, xxh3_64()
        self._edges: tuple[bytes, bytes] = (b"", b"")

    def remember(self, length: int) -> None:
        with self._path.open("rb") as file:
            _digest_into(self._digest, file, self._length, length)
            self._length = max(self._length, length)
            self._edges = self._edges_in(file)

    def _edges_in(self, file: BinaryIO) -> tuple[bytes, bytes]:
        size = min(self._length, _SAMPLE)
        file.seek(0)
        first = file.read(size)
        file.seek(self._length - size)
        return first, file.read(size)

    def has_news(self) -> bool:
        try:
            now, before = self._path.stat(), self._seen
        except FileNotFoundError:
            raise ReplayscopeError("it has been moved or removed; this is what it held") from None
        if not os.path.samestat(now, before):
            raise ReplayscopeError("another file has replaced it; open it again")
        if (now.st_size, now.st_ctime_ns) == (before.st_size, before.st_ctime_ns):
            return False
        self._seen = now
        with self._path.open("rb") as file:
            is_same = self._edges_in(file) == self._edges
            # Reading all of a large file at each append would take ever longer.
            if is_same and (now.st_size <= before.st_size or self._length < _ALWAYS_COMPARED):
                _digest_into(again := xxh3_64(), file, 0, self._length)
                is_same = again.digest() == self._digest.digest()
        if not is_same:
            raise ReplayscopeError("it has been cut short or rewritten; open it again")
        return True


def _digest_into(digest: xxh3_64, file: BinaryIO, start: int, end: int) -> None:
    file.seek(start)
    for position in range(start, end, 2**20):
        digest.update(file.read(min(2**20, end - position)))
