"""HAR files. Each entry that carries model traffic is an exchange. Frames are in time order."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from xxhash import xxh3_64_hexdigest

from replayscope.capture.exchanges import RecordedExchange
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import (
    UNDECODABLE,
    Object,
    decode_repairing,
    dumps,
    load_object,
    objects_in,
)
from replayscope.core.model.blocks import string_field
from replayscope.core.model.frames import Batch, Origin, Payload
from replayscope.core.times import parse_time
from replayscope.core.wording import clip
from replayscope.dialects.dialect import Dialect
from replayscope.dialects.gemini.dialect import Gemini
from replayscope.dialects.provider import Provider
from replayscope.dialects.registry import dialect_of
from replayscope.dialects.traffic import frames as traffic
from replayscope.dialects.traffic import requests
from replayscope.dialects.traffic.chats import STREAMS, chat_named_in, stream_asked_by
from replayscope.dialects.traffic.conversations import Asked
from replayscope.dialects.traffic.dialect import FORMATS
from replayscope.framing.documents import Documents
from replayscope.framing.framing import is_json
from replayscope.framing.json_lines import NOTE_PREFIX
from replayscope.framing.sse import Sse

_HAS_ENDED = re.compile(rb'"usage"\s*:\s*\{|"status"\s*:\s*"(?:failed|cancelled)"').search
_HARMLESS_HEADERS = ("content-type", "retry-after", "request-id", "x-request-id")
_WINDOWS_1252 = {ord(bytes([n]).decode("cp1252", "ignore") or chr(n)): n for n in range(128, 160)}


class _Content(Struct, rename="camel"):
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None

    def read(self) -> bytes:
        text = self.text or ""
        with suppress(ValueError):
            if self.encoding == "base64":
                return base64.b64decode(text)
            if not text.isascii() and "charset" not in (self.mime_type or ""):
                # Chromium reads such a body as windows-1252. Real text never passes as UTF-8 then.
                return text.translate(_WINDOWS_1252).encode("latin-1").decode().encode()
        return text.encode()


class _Side(Struct, rename="camel"):
    method: str | None = None
    url: str | None = None
    status: int | None = None
    headers: list[Object] | None = None
    content: _Content | None = None
    post_data: _Content | None = None


class _HarEntry(Struct, rename="camel"):
    started_date_time: str | None = None
    time: float | None = None
    timings: Object | None = None
    request: _Side = field(default_factory=_Side)
    response: _Side | None = None


class _Log(Struct):
    entries: list[msgspec.Raw]


class _Har(Struct):
    log: _Log


_decode_entry = msgspec.json.Decoder(_HarEntry, strict=False).decode


class _TimedFrame(NamedTuple):
    time: datetime | None
    event: str
    data: Payload
    id: str | None = None
    is_measured: bool = True
    """Otherwise its time only puts it in order."""


class _ReadEntry:
    """One entry, and what can be made of it."""

    def __init__(self, number: int, entry: _HarEntry) -> None:
        self.number, self._entry = number, entry
        self._response = entry.response or _Side(status=0)
        # A query or a login may hold a key.
        self.url = re.sub(r"(?<=//)[^/]*@|[?#].*", "", entry.request.url or "")
        self.method, self.status = entry.request.method or "POST", self._response.status
        self.sent = (entry.request.post_data or _Content()).read()
        self.received = (self._response.content or _Content()).read()
        self.frames, self.is_torn = _frames_of(self.received)
        self.has_failed = self.status is not None and not 0 < self.status < 400
        self.dialect: type[Dialect] | None = None if self.has_failed else dialect_of(self.frames)
        self.start = self.end = parse_time(entry.started_date_time or "")
        self.first_byte = self._after("blocked", "dns", "connect", "send", "wait")
        if self.start:
            took = timedelta(milliseconds=min(max(entry.time or 0, 0), 1e10))
            self.end = self.start + took if took else self.first_byte
        self._has_duration = self.end != self.start

    def _after(self, *phases: str) -> datetime | None:
        spans = [(self._entry.timings or {}).get(name) for name in phases]
        known = sum(span for span in spans if isinstance(span, int | float) and 0 < span < 1e10)
        return self.start and self.start + timedelta(milliseconds=known)

    @cached_property
    def request(self) -> Object:
        return load_object(self.sent) or {}

    @property
    def asks_a_model(self) -> bool:
        return requests.asks_a_model(self.method, self.url, self.request)

    @cached_property
    def chat(self) -> str | None:
        return chat_named_in(self.request) if self.dialect in STREAMS.values() else None

    @cached_property
    def asked(self) -> Asked:
        provider = self.dialect if self.dialect and issubclass(self.dialect, Provider) else None
        return Asked(provider.prompts_in(self.request) if provider else [])

    @property
    def reply_id(self) -> str | None:
        first = (load_object(self.frames.payloads[0]) if self.frames else None) or {}
        if self.has_failed or self.dialect in STREAMS.values():
            return None
        holder = objects_in([first.get("message"), first.get("response"), first])[0]
        return string_field(holder, "id") or string_field(holder, "responseId") or None

    def follows(self, earlier: _ReadEntry) -> bool:
        """Whether this request could only be made once that exchange was over."""
        own, theirs = self.asked.prefixes, earlier.asked.prefixes
        if self.dialect in STREAMS.values():  # A chat has one response at a time.
            return self.dialect is earlier.dialect and self.chat == earlier.chat
        if earlier.reply_id and self.request.get("previous_response_id") == earlier.reply_id:
            return True
        is_next = len(own) > len(theirs) or earlier.has_failed
        return is_next and len(theirs) > 1 and own[len(theirs) - 1 : len(theirs)] == theirs[-1:]

    def _finding(self, code: str, what: str) -> _TimedFrame:
        said = f"Entry {self.number} of the HAR, {self.method} {clip(self.url, 200)}, {what}."
        return _TimedFrame(
            self.end, f"{NOTE_PREFIX}finding", dumps({"code": code, "message": said})
        )

    def _body(self) -> Iterator[_TimedFrame]:
        for index, (event, data) in enumerate(
            zip(self.frames.events, self.frames.payloads, strict=True)
        ):
            yield _TimedFrame(self.end, event, data, self.frames.ids.get(index))
        if self.is_torn:
            yield self._finding("truncated", "ends inside a frame")

    def as_exchange(self, dialect: type[Dialect], chat: str | None) -> Iterator[_TimedFrame]:
        turn_id = self.reply_id or f"request-{xxh3_64_hexdigest(self.sent + dumps(self.start))}"
        head = traffic.RequestHead(dialect.name, turn_id, self.method, self.url, chat=chat)
        yield _TimedFrame(self.start, traffic.REQUEST, dumps(head))
        yield _TimedFrame(self.start, dialect.request_event or traffic.BODY, self.sent or b"{}")
        headers = {name: v for name, v in self._headers.items() if name in _HARMLESS_HEADERS}
        answer = {"status": 200 if self.status is None else max(self.status, 0), "headers": headers}
        first_byte = min(self.first_byte, self.end) if self.first_byte and self.end else None
        yield _TimedFrame(
            first_byte, traffic.RESPONSE, dumps(answer), None, self.first_byte != self.start
        )
        for frame in self._reply():
            yield frame._replace(is_measured=self._has_duration)

    def _reply(self) -> Iterator[_TimedFrame]:
        if self.has_failed:
            if self.received.strip():
                yield _TimedFrame(self.end, traffic.ERROR, self.received)
        elif dialect_of(self.frames):
            yield from self._body()
        else:
            yield self._unread()
        yield _TimedFrame(self.end, traffic.END, b"{}")

    def as_recorded(self) -> RecordedExchange:
        """A HAR times only the first byte and the last."""
        first, last = (
            (time - self.start).total_seconds() if time and self.start else 0.0
            for time in (self.first_byte, self.end)
        )
        url = re.sub(r"(?<=//)[^/]*@|#.*", "", self._entry.request.url or "")
        return RecordedExchange(
            self.number,
            traffic.RequestHead(method=self.method, url=url),
            self.sent,
            200 if self.status is None else max(self.status, 0),
            {name: str(value) for name, value in self._headers.items()},
            first,
            [(last, self.received)],
            traffic.End("cut" if self.is_torn or self.status in (0, -1) else "whole"),
            last,
        )

    @property
    def _headers(self) -> Object:
        kind = (self._response.content or _Content()).mime_type
        told = {str(h.get("name")).lower(): h.get("value") for h in self._response.headers or ()}
        return {"content-type": kind} | told if kind else told

    def _unread(self) -> _TimedFrame:
        what = "has a reply that we cannot read" if self.received else "was saved without its reply"
        return self._finding("exchange-unread", what)

    def as_frames(self) -> Iterator[_TimedFrame]:
        """Anything but a request to a provider that we know."""
        if self.dialect:
            yield from self._body()
        elif self.asks_a_model or (
            self.method != "OPTIONS" and requests.AGENT_PATH.search(self.url)
        ):
            if self.has_failed:
                what = f"got HTTP {self.status}" if (self.status or 0) > 0 else "got no answer"
                yield self._finding("http-error", what)
            elif self.url.endswith(requests.NO_CONVERSATION):
                yield self._finding("unknown-frame", "is no conversation, and is not counted")
            elif self.asks_a_model or self.url.endswith(("/stream", "/transcript")):
                yield self._unread()


def _frames_of(body: bytes) -> tuple[Batch, bool]:
    """By content: a stream may come with any type, or none. Also whether it is torn."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"\s*\[\s*\{", body):  # Gemini streams an array unless it is asked for SSE.
        documents = Documents()
        if (listed := documents.split(body)) and dialect_of(listed) is Gemini:
            return listed, documents.whole_at_end(body)[1]
    if body.lstrip()[:1] == b"{":
        lines: list[Payload] = (
            [body] if is_json(body) else [*filter(bytes.strip, body.splitlines())]
        )
        return Batch([""] * len(lines), lines), False
    sse = Sse()
    if not re.search(rb"(?m)^data:", body[:65536]):
        return Batch(), False
    whole = sse.cut(bytearray(body), 0)
    rest, is_torn = sse.whole_at_end(body[whole:])
    return sse.split(body[: whole + rest]), is_torn


def _entries(document: Payload) -> list[msgspec.Raw] | None:
    try:
        return msgspec.json.decode(document, type=_Har).log.entries
    except UNDECODABLE:
        return None


def _in_time_order(documents: list[Payload]) -> list[_ReadEntry]:
    found: list[_ReadEntry] = []
    for number, raw in enumerate((e for each in documents for e in _entries(each) or ()), 1):
        try:
            found.append(_ReadEntry(number, decode_repairing(_decode_entry, raw)))
        except (*UNDECODABLE, OverflowError) as error:
            raise ReplayscopeError(f"entry {number} of the HAR is malformed: {error}") from None
    if all(each.start for each in found):
        return sorted(found, key=lambda each: each.start or datetime.min)
    for each in found:  # Without every time, the order of the file is all that there is.
        each.start = each.first_byte = each.end = None
    return found


def _end_before_sequels(exchanges: list[_ReadEntry]) -> None:
    """A client goes on once it has the answer, which may be before the connection has closed."""
    running: list[_ReadEntry] = []
    for each in exchanges:
        running = [
            other for other in running if other.end and each.start and other.end > each.start
        ]
        earlier = [other for other in running if each.follows(other)]
        if earlier:
            max(earlier, key=lambda other: len(other.asked.prefixes)).end = each.start
        running.append(each)


def _without_polls(entries: list[_ReadEntry]) -> Iterator[_ReadEntry]:
    """Asking for a response by its id goes on with the request that began it."""
    by_id: dict[str | None, _ReadEntry] = {}
    for each in entries:
        polled = requests.POLL.search(each.url) if each.method == "GET" and each.dialect else None
        first = by_id.get(polled[1]) if polled else None
        if first is None:
            by_id[each.reply_id] = each
            yield each
        elif not _HAS_ENDED(bytes(first.frames.payloads[-1])):
            first.frames.events += each.frames.events
            first.frames.payloads += each.frames.payloads
            first.end = each.end


def frames(documents: list[Payload]) -> Batch:
    entries = list(_without_polls(_in_time_order(documents)))
    by_url = {each.url: each.dialect.name for each in entries if each.dialect}
    formats: dict[_ReadEntry, type[Dialect]] = {}
    for each in entries:
        name = each.dialect.name if each.dialect else None
        if name is None and (stream := stream_asked_by(each.request)):
            name = stream.name
        elif name is None and each.asks_a_model:
            name = by_url.get(each.url) or requests.likely_format(each.url, each.request)
        if dialect := FORMATS.get(name or ""):
            formats[each] = each.dialect = dialect
    _end_before_sequels(list(formats))
    # A backend's own requests tell the same story again, so they are a session apart.
    apart = "model-calls" if any(each.chat for each in formats) else None
    timed: list[tuple[_TimedFrame, Origin | None]] = []
    for each in entries:
        if dialect := formats.get(each):
            made = each.as_exchange(dialect, each.chat if dialect.name in STREAMS else apart)
            timed += ((frame, Origin(each.number)) for frame in made)
        else:  # An agent's frames bring their own times, so these only put them in order.
            timed += ((frame._replace(time=each.start), None) for frame in each.as_frames())
    if not any(each.dialect for each in entries):
        said = load_object(timed[0][0].data) if timed else None
        why = f". {said['message']}" if said else "; save it with content"
        what = "has a reply or a transcript that we read"
        raise ReplayscopeError(f"none of the HAR's {len(entries)} entries {what}{why}")
    if entries[0].start:
        timed.sort(key=lambda pair: pair[0].time or datetime.min)
    batch = Batch(
        arrivals=[frame.time if origin and frame.is_measured else None for frame, origin in timed]
    )
    for frame, origin in timed:
        if origin:
            batch.origins[len(batch)] = origin
        batch.add(frame.event, frame.data, frame.id)
    return batch


def exchanges_in(document: bytes) -> list[RecordedExchange]:
    return [entry.as_recorded() for entry in _in_time_order([document])]


class DocumentsOrHar(Documents):
    """Only a whole document tells whether it is a HAR."""

    def _hars(self, block: bytes) -> list[Payload]:
        values, _ = self._values(block)
        return values if values and _entries(values[0]) is not None else []

    def split(self, block: bytes) -> Batch:
        return frames(hars) if (hars := self._hars(block)) else super().split(block)

    def lines(self, block: bytes) -> list[int]:
        return [] if self._hars(block) else super().lines(block)
