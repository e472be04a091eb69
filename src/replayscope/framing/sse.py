"""Server-sent events as `curl -N` saves them. Live connections are parsed by httpx-sse."""

import re
from functools import lru_cache
from io import SEEK_CUR, BytesIO
from itertools import accumulate, chain, pairwise

from replayscope.core.model.frames import Batch, Payload
from replayscope.framing.framing import CR, LF, MAX_FRAME_BYTES, is_json, unix_newlines

DONE = b"[DONE]"
_FIELDS = (b"data", b"event", b"id", b"retry", b"")
_FRAME_FIELD = re.compile(rb"^(?:data|event|id)\b|^(?:d|da|dat|e|ev|eve|even|i)\Z", re.MULTILINE)


def encode(event: str, data: bytes, event_id: str | None = None) -> bytes:
    if LF in data or CR in data:
        data = unix_newlines(data).replace(b"\n", b"\ndata: ")
    own_id = _field("id", event_id) if event_id else b""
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
        return _parse(unix_newlines(block), None)

    def lines(self, block: bytes) -> list[int]:
        block, starts = unix_newlines(block), [0]
        _parse(block, starts)
        return list(accumulate(block.count(b"\n", *span) for span in pairwise(starts)))

    def whole_at_end(self, rest: bytes) -> tuple[int, bool]:
        payloads = self.split(rest).payloads
        if not payloads:
            return 0, bool(_FRAME_FIELD.search(rest))
        last = bytes(payloads[-1]).strip()
        if last == DONE or (last.startswith(b"{") and is_json(last)):
            return len(rest), False
        return (rest.rfind(b"\ndata") + 1 if len(payloads) > 1 else 0), True


def _parse(block: bytes, starts: list[int] | None) -> Batch:
    """One pass over the lines, kept flat because every frame of a capture goes through it.

    `starts` is given the place where each frame's first line of data ends.
    """
    batch = Batch()
    events, payloads, ids = batch.events, batch.payloads, batch.ids
    file = BytesIO(block)
    event_line, event_name = b"", ""
    event = event_id = late_id = ""
    data: bytes | None = None
    more: list[bytes] = []
    for line in chain(file, (b"\n",)):
        if line == b"\n":
            value = None
        elif line == event_line and data is None:
            event = event_name
            continue
        elif (value := line.removeprefix(b"data: ")) is line:
            field, _, value = line.partition(b":")
            if field == b"id":
                if data is None:
                    event_id = value.strip().decode("utf-8", "replace")
                else:
                    late_id = value.strip().decode("utf-8", "replace")
                continue
            if field == b"event":
                event_line, event_name = line, value.strip().decode("utf-8", "replace")
                if data is None or not event:
                    event = event_name
                    continue
                value = None
            elif field not in _FIELDS and (b"data:" in line or (event and b"{" in line)):
                value = line  # A damaged payload must be reported, not skipped as an unknown field.
            elif line.isspace():
                value = None
            elif field != b"data":
                continue
        if data is not None:
            # In JSON `}` is never followed by `{`, so there the blank line has been stripped.
            if value is not None and not (
                value.startswith((b"{", DONE)) and (more[-1] if more else data).endswith(b"}\n")
            ):
                more.append(value)
                continue
            if late_id and line.isspace():
                event_id, late_id = late_id, ""
            if more:
                data = b"".join([data, *more])
                more = []
            if data and not data.isspace():
                if event_id:
                    ids[len(events)] = event_id
                events.append(event)
                payloads.append(data)
                event_id = ""
            elif starts:
                starts.pop()
            event = event_name if line == event_line else ""
            if late_id:
                event_id, late_id = late_id, ""
        elif value is None:
            event = ""
        data = value
        if data is None:
            continue
        if starts is not None:
            starts.append(file.tell() - 1)
        elif not event_id:
            data = _read_alike(file, event_line if event else b"", data, payloads)
            events += [event] * (len(payloads) - len(events))
    return batch


def _read_alike(file: BytesIO, event_line: bytes, data: bytes, payloads: list[Payload]) -> bytes:
    """Most frames begin just as the one before did. Returns the last, which may go on."""
    between = b"\n%sdata: " % event_line
    size = len(between)
    while (found := file.read(size)) == between:
        if not data.isspace():
            payloads.append(data)
        data = file.readline()
    file.seek(-len(found), SEEK_CUR)
    return data
