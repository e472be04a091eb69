"""One JSON value to a line: a bare payload, or one wrapped with its time as in a recording."""

from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from sys import intern
from typing import Annotated, Any

import msgspec
from msgspec import Raw

from replayscope.core.json_values import UNDECODABLE, Object, decode_repairing, dumps, loads, repair
from replayscope.core.model.frames import Batch, Origin, Payload
from replayscope.core.times import parse_time
from replayscope.framing.framing import MAX_FRAME_BYTES, decode_origin, is_json, unix_newlines

FORMAT = "replayscope"
NOTE_PREFIX = "replayscope."
HEADER = f"{NOTE_PREFIX}header"
_BODY_KEYS = ("data", "body", "reply", "payload")
_TIME_KEYS = ("at", "time", "timestamp", "ts", "t", "received_at", "arrived_at", "@timestamp")
_PAYLOAD_KEYS = {"type", "choices", "blocks", "messages", "in_reply_to_delivery_id"}
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class _Recorded(msgspec.Struct, gc=False):
    at: Annotated[datetime, msgspec.Meta(tz=True)] | None
    event: str
    data: Raw
    id: str | None = None
    origin: Origin | None = None


_decode_recorded = msgspec.json.Decoder(_Recorded).decode_lines


def is_wrapper(value: Object) -> bool:
    has_body = any(isinstance(value.get(key), dict | str) for key in _BODY_KEYS)
    return (has_body and not _PAYLOAD_KEYS & value.keys()) or value.get("format") == FORMAT


def time_from(value: Any) -> datetime | None:
    """A log's own time: ISO text, or seconds or milliseconds since 1970."""
    if isinstance(value, str):
        return parse_time(value)
    if type(value) in (int, float) and 0 < value < 1e14:
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
    return None


def unwrap(values: list[Payload], *, quoted: bool = False) -> Batch:
    """Take payloads out of their wrappers. Anything else is a payload as it stands."""
    arrivals: list[datetime | None] = []
    batch = Batch(arrivals=arrivals, quoted=quoted)
    for value in values:
        event, event_id, arrival, body = "", None, None, value
        try:
            fields = decode_repairing(_decode_fields, value)
            key = next((key for key in _BODY_KEYS if key in fields), None)
            if key is None and _string(fields, "format") == FORMAT:
                event = HEADER  # Recordings have been joined, or reshaped with `jq`.
            elif key and not _PAYLOAD_KEYS & fields.keys():
                body = _unrepaired(value, fields[key])
                if not quoted and memoryview(body)[0] == ord('"'):
                    body = loads(body).encode()
                event, event_id = (_string(fields, name) for name in ("event", "id"))
                times = (time_from(loads(fields[name])) for name in _TIME_KEYS if name in fields)
                arrival = next(times, None)
                if "origin" in fields and (origin := decode_origin(fields["origin"])):
                    batch.origins[len(batch)] = origin
        except UNDECODABLE:
            body = dumps(bytes(value).decode(errors="replace").strip()) if quoted else value
        batch.add(event, body, event_id)
        arrivals.append(arrival)
    if not any(arrivals):
        batch.arrivals = None
    return batch


def _unrepaired(line: Payload, body: Raw) -> Payload:
    """Half of a surrogate pair may find the other in the next frame, so it must stay."""
    data = bytes(body)
    if rb"\ufffd" not in data or len(repaired := repair(line)) != len(line):
        return body
    start = repaired.rfind(data)
    return bytes(line)[start : start + len(data)] if start >= 0 else body


def _string(fields: dict[str, Raw], name: str) -> str:
    value = loads(fields[name]) if name in fields else None
    return intern(value) if isinstance(value, str) else ""


class JsonLines:
    limit = MAX_FRAME_BYTES

    def __init__(
        self, *, wrapped: bool = False, recorded: bool = False, has_origins: bool = False
    ) -> None:
        self._has_origins = has_origins
        self._wrapped, self._recorded = wrapped, recorded

    def cut(self, data: bytearray, start: int) -> int:
        # A CR at the very end may be half of a CRLF.
        return (data.rfind(b"\n", start) + 1) or (data.rfind(b"\r", max(0, start - 1), -1) + 1)

    def split(self, block: bytes) -> Batch:
        if self._recorded:
            with suppress(*UNDECODABLE):
                rows = _decode_recorded(block)
                return Batch(
                    [row.event for row in rows],
                    [row.data for row in rows],
                    {index: row.id for index, row in enumerate(rows) if row.id},
                    [row.at for row in rows],
                    True,
                    {n: row.origin for n, row in enumerate(rows) if row.origin}
                    if self._has_origins
                    else {},
                )
        lines: list[Payload] = [line for line in _lines(block) if not line.isspace()]
        if self._wrapped or self._recorded:
            return unwrap(lines, quoted=self._recorded)
        return Batch([""] * len(lines), lines)

    def lines(self, block: bytes) -> list[int]:
        return [number for number, line in enumerate(_lines(block)) if not line.isspace()]

    def whole_at_end(self, rest: bytes) -> tuple[int, bool]:
        return (len(rest), False) if is_json(rest) else (0, not rest.isspace())


def _lines(block: bytes) -> list[bytes]:
    return BytesIO(unix_newlines(block)).readlines()
