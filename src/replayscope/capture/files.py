"""Reads a file or a pipe as UTF-8, and names it when that goes wrong."""

import codecs
import gzip
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

lazy from xopen import xopen

from replayscope.core.errors import MixedSessionsError, ReplayscopeError

StrPath = str | os.PathLike[str]
CHUNK = 96 * 2**10
"""Small enough that a chunk and its objects stay in the CPU's cache and the allocator's pools."""
MAX_DECOMPRESSED_BYTES = 8 * 2**30
MAX_COMPRESSION_RATIO = 500
NOTES_SUFFIX = ".notes.json"


def display_name(path: StrPath) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def printable_name(name: str) -> str:
    """A file's name as text that can be stored, even if its bytes are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one sentence that names it."""
    name = display_name(path)
    try:
        yield
    except MixedSessionsError as error:
        raise MixedSessionsError(f"{name}: {error}", error.sessions) from None
    except ReplayscopeError as error:
        raise ReplayscopeError(f"{name}: {error}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ReplayscopeError(f"{name}: {(error.strerror or str(error)).lower()}") from None


class _Counted(io.RawIOBase):
    """Counts the bytes taken from a stream, which a pipe cannot tell. It has no name to go by."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.taken = stream, 0

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        return self._stream.peek(size)

    def readinto(self, buffer: Any) -> int:
        length = self._stream.readinto1(buffer)
        self.taken += length
        return length

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read1(size)
        self.taken += len(data)
        return data


class Input:
    """An input as UTF-8 bytes, however it was compressed or encoded."""

    def __init__(self, path: StrPath | io.BufferedReader) -> None:
        is_named = not isinstance(path, io.BufferedReader) and os.fspath(path) != "-"
        self.path = Path(path).expanduser() if is_named else None  # type: ignore[arg-type]
        self._stream = path if isinstance(path, io.BufferedReader) else _open(self.path)
        self._raw = _Counted(self._stream)
        self._read: Callable[[int], bytes] = self._raw.read
        self._decoder: codecs.IncrementalDecoder | None = None
        self._given = 0
        self.is_file = self.path is not None and self.path.is_file()
        self.opened = os.fstat(self._stream.fileno())
        self.is_plain = self._is_packed = False
        self.is_cut_short = False

    @property
    def progress(self) -> float | None:
        size = self.is_file and self.opened.st_size
        return min(1.0, self._raw.taken / size) if size else None

    def close(self) -> None:
        self._stream.close()

    def _begin(self) -> bytes:
        if not self._stream.peek(1).startswith(
            (b"{", b"[", b"data:", b"event:", b"id:", b"retry:")
        ):
            unpacked: Any = xopen(self._raw, "rb", threads=0)  # type: ignore[call-overload]
            if isinstance(unpacked, gzip.GzipFile):  # Its own loses the end of a cut file.
                unpacked = gzip.GzipFile(fileobj=self._raw)
            self._is_packed = unpacked is not self._raw
            self._read = unpacked.read1 if self._is_packed else self._read
        head = self._next()
        encoding = json.detect_encoding(head[:4])
        if encoding != "utf-8":
            self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        elif head and self.is_file and not self._is_packed:
            self.is_plain = True
        return head

    def _next(self) -> bytes:
        try:
            data = self._read(CHUNK)
        except EOFError:
            self.is_cut_short = True
            return b""
        except Exception as error:  # Each kind of compression has an error of its own.
            if not self._is_packed or isinstance(error, MemoryError):
                raise
            raise ReplayscopeError(f"the compressed data is damaged: {error}") from None
        self._given += len(data)
        swollen = self._given > max(2**26, MAX_COMPRESSION_RATIO * self._raw.taken)
        if swollen or (self._given > MAX_DECOMPRESSED_BYTES and self._given > self._raw.taken):
            raise ReplayscopeError(
                f"it unpacks to more than the limit of {MAX_DECOMPRESSED_BYTES >> 30} GiB, or "
                f"{MAX_COMPRESSION_RATIO} times its size; unpack it yourself if you trust it"
            )
        return data

    def read(self) -> bytes:
        """The next chunk, which is empty only at the end of what there is."""
        data = self._next() if self._given else self._begin()
        if self._decoder and data:
            return self._decoder.decode(data).encode() or self.read()
        return data

    @property
    def position(self) -> int:
        return self._stream.tell()

    def seek(self, position: int) -> None:
        self._stream.seek(position)


def head_of(path: Path, size: int = 2 * CHUNK) -> bytes:
    """How a file begins, or nothing if it cannot be read."""
    head = b""
    with suppress(OSError, ReplayscopeError), closing(Input(path)) as source:
        while len(head) < size and (data := source.read()):
            head += data
    return head


def _open(path: Path | None) -> io.BufferedReader:
    if path and path.is_dir():
        raise ReplayscopeError("it is a folder: name one file in it, or use view, stats or search")
    return path.open("rb") if path else open(sys.stdin.fileno(), "rb", closefd=False)


def allow_many_files() -> None:
    """Each session takes a file and a socket, and the usual soft limit is 256 or 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 2**16)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
