"""Server-sent events as `curl -N` saves them. Live connections are parsed by httpx-sse."""

import re
from collections.abc import Iterator
from functools import lru_cache
from io import SEEK_CUR, BytesIO

from msgspec import Struct, field

from replayscope.core.json_values import dumps
from replayscope.core.model.frames import Batch, Origin, Payload
from replayscope.framing.framing import (
    CR,
    LF,
    MAX_FRAME_BYTES,
    decode_origin,
    is_json,
    unix_newlines,
)

DONE = b"[DONE]"
CURL_REMARK = re.compile(rb"[*<>] |[{}] \[\d+ bytes data\]\r?$", re.MULTILINE)
BARE_ERROR = re.compile(rb'\{(?:"error"|\r?$)', re.MULTILINE)
"""The start of JSON with no `data:`, which is how Gemini breaks off a stream."""
_FIELDS = (b"data", b"event", b"id", b"retry", b"origin", b"")
_IDLE = re.compile(rb":|retry:|\s*$").match
_FRAME_FIELD = re.compile(rb"^(?:data|event|id)\b|^(?:d|da|dat|e|ev|eve|even|i)\Z", re.MULTILINE)


def encode(
    event: str, data: bytes, event_id: str | None = None, origin: Origin | None = None
) -> bytes:
    if LF in data or CR in data:
        data = unix_newlines(data).replace(b"\n", b"\ndata: ")
    own_id = _field("id", event_id) if event_id else b""
    own_id += b"origin: %s\n" % dumps(origin) if origin else b""
    return b"%s%sdata: %s\n\n" % (own_id, _field("event", event), data)


@lru_cache(maxsize=256)
def _field(name: str, value: str) -> bytes:
    return f"{name}: {' '.join(value.splitlines())}\n".encode() if value else b""


class Sse:
    limit = MAX_FRAME_BYTES

    def cut(self, data: bytearray, start: int) -> int:
        start = max(0, start - 3)
        endings = (b"\n\n", b"\n\r\n", b"\r\r") if data.find(b"\r", start) >= 0 else (b"\n\n",)
        return max(
            (found + len(end) for end in endings if (found := data.rfind(end, start)) >= 0),
            default=0,
        )

    def split(self, block: bytes) -> Batch:
        """Nearly every frame is a few fields and one line of data. Others are read line by line."""
        block, batch = unix_newlines(block), Batch()
        events, payloads, lines = batch.events, batch.payloads, BytesIO(block)
        event_line, event, name = b"", "", ""
        for line in lines:
            if line == event_line:
                event = name
            elif (data := line.removeprefix(b"data: ")) is not line:
                payloads.append(data)
                if len(events) not in batch.ids:
                    _read_alike(lines, b"\n%sdata: " % (event_line if event else b""), payloads)
                if next(lines, b"\n") != b"\n":
                    return _by_lines(block)
                events += [event] * (len(payloads) - len(events))
                event = ""
            elif line.startswith(b"id: "):
                batch.ids[len(events)] = line[4:].strip().decode(errors="replace")
            elif line.startswith(b"event: "):
                event_line, event, name = line, _name(line[7:]), _name(line[7:])
            elif event or not _IDLE(line):
                return _by_lines(block)
        batch.ids.pop(len(events), None)
        return _by_lines(block) if min(map(len, payloads), default=9) < 3 else batch

    def lines(self, block: bytes) -> list[int]:
        return [frame.line for frame in _frames_in(unix_newlines(block))]

    def whole_at_end(self, rest: bytes) -> tuple[int, bool]:
        payloads = self.split(rest).payloads
        if not payloads:
            return 0, bool(_FRAME_FIELD.search(rest))
        last = bytes(payloads[-1]).strip()
        if last == DONE or (last.startswith(b"{") and is_json(last)):
            return len(rest), False
        return (rest.rfind(b"\ndata") + 1 if len(payloads) > 1 else 0), True


def _read_alike(lines: BytesIO, joint: bytes, payloads: list[Payload]) -> None:
    """Most frames begin just as the one before did."""
    size = len(joint)
    while (found := lines.read(size)) == joint:
        payloads.append(lines.readline())
    lines.seek(-len(found), SEEK_CUR)


@lru_cache(maxsize=256)
def _name(value: bytes) -> str:
    return value.strip().decode(errors="replace")


class _Fields(Struct):
    event: str = ""
    id: str | None = None
    origin: bytes = b""
    data: list[bytes] = field(default_factory=list)
    line: int = 0
    """That of its first data."""
    is_bare: bool = False

    def ends_before(self, name: bytes, value: bytes) -> bool:
        """Whether this field starts the next frame, in a file that has lost its blank lines."""
        if name == b"data":  # In JSON, `}` is never followed by `{`.
            return value.startswith((b"{", DONE)) and self.data[-1].rstrip().endswith(b"}")
        return name == b"event" and bool(self.event)


def _by_lines(block: bytes) -> Batch:
    batch = Batch()
    for frame in _frames_in(block):
        if frame.origin and (origin := decode_origin(frame.origin)):
            batch.origins[len(batch)] = origin
        batch.add(frame.event, b"\n".join(frame.data), frame.id)
    return batch


def _frames_in(block: bytes) -> Iterator[_Fields]:
    frame = _Fields()
    late_id: str | None = None
    """One that came after the data. It is the next frame's, unless a blank line follows."""
    for number, line in enumerate([*block.split(b"\n"), b""]):
        name, _, value = line.partition(b":")
        value, is_blank = value.removeprefix(b" "), not line.strip()
        is_damaged = name not in _FIELDS and (b"data:" in line or (frame.event and b"{" in line))
        if BARE_ERROR.match(line):
            frame.is_bare = not frame.data
        is_damaged = is_damaged or (frame.is_bare and name not in _FIELDS and not is_blank)
        if is_damaged and not CURL_REMARK.match(line):
            name, value = b"data", line  # So that it is reported, and not skipped as unknown.
        if is_blank or (frame.data and frame.ends_before(name, value)):
            if is_blank:
                frame.id, late_id = late_id or frame.id, None
            has_data = any(map(bytes.strip, frame.data))
            yield from [frame] if has_data else ()
            frame, late_id = _Fields(id=late_id if has_data else frame.id), None
        if name == b"data":
            frame.line = frame.line if frame.data else number
            frame.data.append(value)
        elif name == b"event":
            frame.event = _name(value)
        elif name == b"origin":
            frame.origin = value
        elif name == b"id" and frame.data:
            late_id = value.strip().decode(errors="replace")
        elif name == b"id":
            frame.id = value.strip().decode(errors="replace")
