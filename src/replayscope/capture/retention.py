"""Keeps hold of the bytes that frames came from, without keeping a large file in memory."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from xxhash import xxh3_64_intdigest as digest

from replayscope.core.errors import ReplayscopeError
from replayscope.framing.framing import Framing, unix_newlines

KEPT_IN_MEMORY = 4 * 2**20


class Blocks:
    """The input so far, in blocks of whole frames. Given a path, later ones are read again."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self.offset = 0
        self.getters: list[Callable[[], bytes]] = []
        self._first_lines = [1]
        self._located: tuple[int, list[int]] = (-1, [])

    def skip(self, data: bytes) -> None:
        self.offset += len(data)
        self._first_lines[0] += unix_newlines(data).count(b"\n")

    def add(self, block: bytes, *, keep: bool) -> Callable[[], bytes]:
        if self.path is None or keep or self.offset < KEPT_IN_MEMORY:
            getter: Callable[[], bytes] = partial(bytes, block)
        else:
            getter = partial(_read_again, self.path, self.offset, len(block), digest(block))
        self.offset += len(block)
        self.getters.append(getter)
        return getter

    def first_line(self, position: int) -> int:
        """Lines are counted only when some damage needs placing."""
        while len(self._first_lines) <= position:
            block = self.getters[len(self._first_lines) - 1]()
            self._first_lines.append(self._first_lines[-1] + unix_newlines(block).count(b"\n"))
        return self._first_lines[position]

    def locate(self, framing: Framing, position: int, start: int, index: int) -> str:
        """The line of a block's frame, where `index` counts from its frame `start`."""
        if self._located[0] != position:
            self._located = (position, framing.lines(self.getters[position]()))
        lines, index = self._located[1], start + index
        known = index < len(lines)
        return f" It is on line {self.first_line(position) + lines[index]}." if known else ""


def _read_again(path: Path, offset: int, length: int, checksum: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            block = file.read(length)
    except OSError as error:
        raise ReplayscopeError(f"{path}: its raw frames are gone: {error.strerror}") from None
    if digest(block) != checksum:
        raise ReplayscopeError(f"{path}: it has changed since it was loaded; load it again")
    return block
