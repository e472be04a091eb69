"""HAR files: the bodies that hold a stream or a page that we read. Headers are never kept."""

import base64
from contextlib import suppress

import msgspec

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE
from replayscope.core.model.frames import Batch, Payload
from replayscope.dialects.registry import dialect_of
from replayscope.framing.documents import Documents
from replayscope.framing.sse import Sse


class _Body(msgspec.Struct, rename="camel"):
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None

    def read(self) -> bytes:
        if self.encoding == "base64":
            with suppress(ValueError):
                return base64.b64decode(self.text or "")
        return (self.text or "").encode()


class _Side(msgspec.Struct, rename="camel"):
    content: _Body | None = None
    post_data: _Body | None = None


class _Entry(msgspec.Struct):
    request: _Side = msgspec.field(default_factory=_Side)
    response: _Side = msgspec.field(default_factory=_Side)


class _Log(msgspec.Struct):
    entries: list[msgspec.Raw]


class _Har(msgspec.Struct):
    log: _Log


def _entries(document: Payload) -> list[msgspec.Raw] | None:
    try:
        return msgspec.json.decode(document, type=_Har).log.entries
    except UNDECODABLE:
        return None


def is_har(document: Payload) -> bool:
    return _entries(document) is not None


def frames(documents: list[Payload]) -> Batch:
    batch = Batch()
    entries = [entry for document in documents for entry in _entries(document) or ()]
    for number, raw in enumerate(entries, 1):
        try:
            entry = msgspec.json.decode(raw, type=_Entry)
        except UNDECODABLE as error:
            raise ReplayscopeError(f"entry {number} of the HAR is malformed: {error}") from None
        found = _frames_of(entry.response.content or _Body())
        if dialect := dialect_of(found):
            if dialect.request_event and entry.request.post_data:
                batch.add(dialect.request_event, entry.request.post_data.read())
            for index, (event, payload) in enumerate(
                zip(found.events, found.payloads, strict=True)
            ):
                batch.add(event, payload, found.ids.get(index))
    if not batch:
        raise ReplayscopeError(
            f"none of the HAR's {len(entries)} entries has a body with a stream or a transcript "
            "page; save it with content"
        )
    return batch


def _frames_of(content: _Body) -> Batch:
    media_type, body = (content.mime_type or "").lower(), content.read()
    if media_type.startswith("text/event-stream"):
        sse = Sse()
        whole = sse.cut(bytearray(body), 0)
        return sse.split(body[: whole + sse.whole_at_end(body[whole:])[0]])
    return Batch([""], [body]) if "json" in media_type else Batch()


class DocumentsOrHar(Documents):
    """Only a whole document tells whether it is a HAR."""

    def _hars(self, block: bytes) -> list[Payload]:
        values, _ = self._values(block)
        return values if values and is_har(values[0]) else []

    def split(self, block: bytes) -> Batch:
        return frames(hars) if (hars := self._hars(block)) else super().split(block)

    def lines(self, block: bytes) -> list[int]:
        return [] if self._hars(block) else super().lines(block)
