"""Writes exchanges to a recording. It folds nothing, so its memory does not grow."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from pathlib import Path

from replayscope.capture.appending import RecordingFile
from replayscope.capture.files import CHUNK, StrPath, naming
from replayscope.capture.recording import VERSION, Received, frame_lines, header_line, note
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import dumps, load_object
from replayscope.core.model.frames import Origin
from replayscope.dialects.traffic import frames
from replayscope.dialects.traffic.chats import NAMES_A_CHAT, chat_named_in
from replayscope.dialects.traffic.dialect import Traffic
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead
from replayscope.dialects.traffic.repeats import Memory, join
from replayscope.dialects.traffic.requests import AGENT_PATH
from replayscope.framing.framing import is_json
from replayscope.net.proxy.credentials import Keys, harmless, masked_url, without_logins
from replayscope.net.proxy.framing import BodyFramer, Framed, request_apart, unframed
from replayscope.net.proxy.messages import Asking, Headers, decoder_for

_EDGE = re.compile(rb'(?m)^\{"at":[^,]+,"event":"http\.(request|end)","origin":\{"exchange":(\d+)')
_PATIENCE = 0.01
"""The seconds that writing may wait, so that a quick answer is passed on first."""


class TrafficRecorder:
    """Nothing that goes wrong in here reaches a request. It goes to `complain`."""

    def __init__(self, path: StrPath, upstream: str, complain: Callable[[str], None]) -> None:
        self.path, self.memory, self.complain = Path(path).expanduser(), Memory(), complain
        self.failure: str | None = None
        """Why the recording is not whole."""
        self.count = self._last = 0
        self._waiting: deque[Callable[[], bytes]] = deque()
        with naming(path):
            self._is_new = not self.path.exists()
            self._file = RecordingFile(self.path)
            try:
                self._resume(header_line({"format": Traffic.name, "upstream": upstream}, VERSION))
            except BaseException:
                self._file.close()
                raise

    def _resume(self, header: bytes) -> None:
        chunk, rest, unended = self._file.begin(header), bytearray(), set[int]()
        if chunk and chunk.partition(b"\n")[0] != header.strip():
            raise ReplayscopeError("it records something else, so it is left as it is")
        while chunk:
            rest += chunk
            if b"\n" in chunk:
                whole = rest.rfind(b"\n") + 1
                self._note_edges(rest[:whole], unended)
                del rest[:whole]
            chunk = self._file.read(CHUNK)
        if rest and is_json(bytes(rest)):
            self._note_edges(rest, unended)
            self._file.append(b"\n")
        elif rest:
            self._file.truncate(self._file.tell() - len(rest))
            torn = note("torn", text=rest.decode(errors="replace"))
            self._file.append(frame_lines([torn], [datetime.now(UTC)]))
        killed = dumps(End("cut", "the proxy was killed"))
        ends = (Received(frames.END, killed, None, Origin(each)) for each in sorted(unended))
        self._file.append(frame_lines(ends, repeat(None)))

    def _note_edges(self, lines: bytearray, unended: set[int]) -> None:
        for edge, number in _EDGE.findall(lines):
            self._last = max(self._last, int(number))
            (unended.add if edge == b"request" else unended.discard)(int(number))

    @property
    def earlier(self) -> int:
        """How many exchanges the file held already."""
        return self._last - self.count

    def begin(self, asking: Asking, url: str) -> ExchangeRecorder:
        self.count, self._last = self.count + 1, self._last + 1
        return ExchangeRecorder(self, self._last, asking, masked_url(url))

    def add(self, make_lines: Callable[[], bytes]) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_later(_PATIENCE, self.flush)
        self._waiting.append(make_lines)

    def flush(self) -> None:
        while self._waiting:
            make_lines = self._waiting.popleft()
            try:
                if not self._file.closed:
                    self._file.append(make_lines())
            except Exception as error:
                why = error.strerror if isinstance(error, OSError) else type(error).__name__
                self.failure = f"{self.path}: the recording is not whole: {why}"
                self.complain(f"{self.failure}. Requests still pass.")

    def close(self) -> None:
        self.flush()
        if self._is_new and not self.count:
            self.path.unlink(missing_ok=True)
        self._file.close()


class ExchangeRecorder:
    """Each method only notes the time. The work is done when the recorder flushes."""

    def __init__(self, recorder: TrafficRecorder, number: int, asking: Asking, url: str) -> None:
        self._recorder, self._number, self._keys = recorder, number, Keys(asking)
        self._name = f"{asking.method} {url.partition('?')[0]}"
        self._framer: BodyFramer | None = None
        self._decode: Callable[[bytes], bytes] | None = None
        self._missing: int | None = None
        self._has_ended = False
        self._add(self._request(asking, url))

    def _add(self, framed: Iterable[Framed]) -> None:
        hide = self._keys.hidden_in_reply if self._framer else self._keys.hidden_in
        self._recorder.add(partial(self._lines, framed, datetime.now(UTC), hide))

    def _lines(
        self, framed: Iterable[Framed], time: datetime, hide: Callable[[bytes], bytes]
    ) -> bytes:
        origin = Origin(self._number)
        received = (
            Received(*each, None if each[0] == "replayscope.finding" else origin) for each in framed
        )
        return hide(frame_lines(received, repeat(time)))

    def _unread(self, why: str) -> Framed:
        said = f"{self._name} was passed on, but {why}."
        self._recorder.complain(self._keys.hidden_in(said.encode()).decode())
        return *note("finding", code="exchange-unread", message=said)[:2], None

    def _request(self, asking: Asking, url: str) -> Iterator[Framed]:
        head, body = RequestHead(None, None, asking.method, url, harmless(asking.headers)), b""
        try:
            body = asking.plain_body()
        except ValueError as error:
            yield self._unread(f"{error}, and is not recorded")
        if apart := request_apart(body):
            fields, head.spelling = without_logins(apart[0]), apart[1]
            if not NAMES_A_CHAT.isdisjoint(fields):
                head.chat = chat_named_in(load_object(body) or {})
            if not AGENT_PATH.search(url):  # Its sessions are read apart.
                fields, head.repeats = self._recorder.memory.without_repeats(
                    self._number, fields, head.chat
                )
            body = join(fields)
        yield frames.REQUEST, dumps(head), None
        yield from [(frames.BODY, body, None)] if apart else unframed(body)

    def answer(self, status: int, headers: Headers) -> None:
        length = dict(headers).get(b"content-length", b"")
        self._missing = int(length) if length.isdigit() else None
        self._decode = decoder_for(headers)
        self._framer = BodyFramer(head := ResponseHead(status, harmless(headers)))
        self._add([(frames.RESPONSE, dumps(head), None)])

    def chunk(self, data: bytes) -> None:
        self._missing = None if self._missing is None else self._missing - len(data)
        self._add(self._framed(data))
        if self._missing == 0:  # The client has all of it, and may leave or ask again at once.
            self.end(End())
        self._recorder.flush()

    def _framed(self, data: bytes) -> Iterator[Framed]:
        try:
            yield from (
                self._framer.feed(self._decode(data)) if self._framer and self._decode else ()
            )
        except ValueError as error:
            self._decode = None
            yield self._unread(f"{error}, and is not recorded")

    def end(self, end: End) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._add(self._rest(End() if self._missing == 0 else end))
            self._recorder.flush()

    def _rest(self, end: End) -> Iterator[Framed]:
        if self._framer:
            yield from self._framer.finish()
            if self._framer.has_unread_frames:
                yield self._unread("some of its frames cannot be read, and are kept only as bytes")
        yield frames.END, dumps(end), None
