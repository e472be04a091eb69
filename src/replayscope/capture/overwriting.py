"""What an output may take the place of. A capture is often the only one of its incident."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from replayscope.capture.files import Input, StrPath, display_name
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import load_object

REPLIES_ENDING = b" \t\n"
"""How a reply log's first and last lines end. A strict platform may allow only white space."""
_DOCUMENTS = (b"# Session ", b"# Postmortem: ", b"<!doctype html>")
_RECORDING = re.compile(rb'"format"\s*:\s*"replayscope"')
_CONNECTION = re.compile(rb'"event"\s*:\s*"replayscope\.(?:connected|drain|request)"')
_CAPTURE = re.compile(
    rb"\A\s*(?:[{\[]|HTTP/|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd)|(?:\A|[\r\n])(?:(?:data|event):|\{\")"
)


def sse_ending(size: int) -> bytes:
    """How we end exported SSE. The size shows that nothing has been put before it."""
    return b": exported by replayscope, %d bytes\n\n" % size


def refuse_if_input(target: os.stat_result, inputs: Sequence[StrPath]) -> None:
    for source in inputs:
        with suppress(OSError):
            is_piped = display_name(source) == display_name("-")
            if os.path.samestat(target, os.fstat(0) if is_piped else os.stat(source)):
                raise ReplayscopeError("it is an input, so it is left as it is")


def refuse_if_precious(target: Path, *, force: bool) -> None:
    with closing(Input(target)) as source:
        chunks = _readable(source)
        head = b"".join(islice(chunks, 4))
        if head.startswith(_DOCUMENTS):
            return
        if _RECORDING.search(head, 0, 400) or _CONNECTION.search(head):
            if _is_exported_recording(head, chunks):
                return
            if not _ends_as_export(target):
                raise ReplayscopeError("it was recorded live, so it is left as it is")
    is_capture = _CAPTURE.search(head) or b"\0" in head or (not head and target.stat().st_size > 4)
    if is_capture and not force and not _ends_as_export(target):
        raise ReplayscopeError("it may be a capture, so it is left as it is; --force replaces it")


def is_replaceable(target: Path) -> bool:
    try:
        refuse_if_precious(target, force=False)
    except ReplayscopeError:
        return False
    return True


def _readable(source: Input) -> Iterator[bytes]:
    with suppress(Exception):  # Whatever cannot be unpacked is judged by what came before.
        yield from iter(source.read, b"")


def _is_exported_recording(head: bytes, rest: Iterator[bytes]) -> bool:
    """Whether it is still as we exported it, with nothing recorded onto its end."""
    source = (load_object(head.partition(b"\n")[0]) or {}).get("source")
    if not isinstance(source, dict) or source.get("exported") is not True:
        return False
    if "frames" in source:
        return bool(
            sum(chunk.count(b"\n") for chunk in chain([head], rest)) - 1 <= source["frames"]
        )
    return not any(map(_CONNECTION.search, chain([head], rest)))


def _ends_as_export(target: Path) -> bool:
    size = target.stat().st_size
    with target.open("rb") as file:
        first_line = file.readline(2**28) if file.read(1) == b"{" else b""
        file.seek(max(0, size - 100))
        end = file.read()
    is_reply_log = first_line.endswith(REPLIES_ENDING) and end.endswith(REPLIES_ENDING)
    last_line = end[end.rfind(b": exported") :]
    return last_line == sse_ending(size - len(last_line)) or is_reply_log
