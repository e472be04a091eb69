"""Turns the bytes of an exchange into frames, from which the same bytes can be made again."""

import re
from collections.abc import Iterator
from contextlib import suppress

from replayscope.core.json_values import UNDECODABLE, dumps
from replayscope.dialects.traffic import frames
from replayscope.dialects.traffic.frames import ResponseHead, Unframed
from replayscope.dialects.traffic.repeats import Fields, join, split
from replayscope.framing.framing import MAX_FRAME_BYTES, is_json
from replayscope.framing.json_lines import NOTE_PREFIX
from replayscope.framing.spelling import Spelling, compacted, take_apart, usual_spelling
from replayscope.framing.sse import BARE_ERROR

Framed = tuple[str, bytes, str | None]
"""An event, its data and its id."""
_EVENT_END, _LINE_END = re.compile(rb"\n\n|\n\r\n|\r\r"), re.compile(rb"\n")
_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:data|event|id|retry|):")
_HAS_DATA = re.compile(rb"(?<![^\r\n])data:\s*\S")
_LONGEST_FRAME, _PIECE = MAX_FRAME_BYTES // 4, 2**20


def unframed(data: bytes) -> Iterator[Framed]:
    for start in range(0, len(data), _PIECE):
        yield frames.BYTES, dumps(Unframed(data[start : start + _PIECE].decode("latin-1"))), None


def request_apart(body: bytes) -> tuple[Fields, Spelling] | None:
    """None unless it is a JSON object that they make again exactly."""
    with suppress(*UNDECODABLE):
        body.decode()
        compact, spelling = compacted(body)
        fields = split(compact)
        return (fields, spelling) if join(fields) == compact else None
    return None


class BodyFramer:
    """Takes an answer's body a chunk at a time. Where the chunks end makes no difference."""

    def __init__(self, head: ResponseHead) -> None:
        self._head, self._pending = head, bytearray()
        self._spellings: dict[tuple[bool, bool], Spelling] = {}
        self._has_failed, self._is_stream = head.status >= 400, head.is_stream
        self._is_lines = bool(re.search(r"ndjson|jsonl", str(head.headers.get("content-type"))))
        self.has_unread_frames = False

    def feed(self, chunk: bytes) -> Iterator[Framed]:
        pending, start = self._pending, 0
        searched = max(0, len(pending) - 2)
        pending += chunk
        if searched < 16 and _STREAM_START.match(pending):  # A stream may come with any type.
            self._is_stream = True
        if (self._is_stream or self._is_lines) and not self._has_failed:
            for end in list(
                (_EVENT_END if self._is_stream else _LINE_END).finditer(pending, searched)
            ):
                yield from self._block(bytes(pending[start : end.end()]), is_whole=True)
                start = end.end()
        del pending[:start]
        if len(pending) > _LONGEST_FRAME:
            self.has_unread_frames = True
            yield from unframed(bytes(pending))
            pending.clear()

    def finish(self) -> Iterator[Framed]:
        if self._pending:
            yield from self._block(bytes(self._pending), is_whole=False)

    def _block(self, block: bytes, *, is_whole: bool) -> Iterator[Framed]:
        is_bare = BARE_ERROR.match(block) and is_json(block)
        is_stream = self._is_stream and not self._has_failed and not is_bare
        mark = b"\xef\xbb\xbf" * block.startswith(b"\xef\xbb\xbf")
        yield from unframed(mark)
        block = block[len(mark) :]
        found = take_apart(block, is_stream=is_stream, is_whole=is_whole or self._has_failed)
        if found is None or found[0] in frames.OWN_EVENTS or found[0].startswith(NOTE_PREFIX):
            self.has_unread_frames |= is_whole and is_stream and bool(_HAS_DATA.search(block))
            yield from unframed(block)
            return
        event, data, event_id, spelling = found
        usual = usual_spelling(spelling.kind, is_stream=self._head.is_stream)
        if self._spellings.get(spelling.kind, usual) != spelling:
            self._spellings[spelling.kind] = spelling
            yield frames.SPELLING, dumps(spelling), None
        yield frames.ERROR if self._has_failed else event, data, event_id
