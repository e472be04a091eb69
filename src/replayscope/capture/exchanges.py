"""An exchange as it was on the wire, made again from a recording's frames."""

from datetime import datetime

import msgspec
from msgspec import Struct, field

from replayscope.core.model.frames import Frame
from replayscope.dialects.traffic import frames
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead, Unframed
from replayscope.dialects.traffic.repeats import Fields, join, restored, split
from replayscope.framing.spelling import Spelling, usual_spelling


class RecordedExchange(Struct, eq=False):
    """Times are seconds after the request."""

    number: int
    head: RequestHead
    sent: Fields | bytes = b""
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    answered_after: float = 0.0
    pieces: list[tuple[float, bytes]] = field(default_factory=list)
    end: End = field(default_factory=lambda: End("cut"))
    ended_after: float = 0.0

    @property
    def method(self) -> str:
        return self.head.method

    @property
    def url(self) -> str:
        return self.head.url

    @property
    def request(self) -> bytes:
        sent = self.sent
        return sent if isinstance(sent, bytes) else self.head.spelling.spell(join(sent))

    @property
    def response(self) -> bytes:
        return b"".join(piece for _, piece in self.pieces)

    def __repr__(self) -> str:
        return f"<Exchange {self.number}: {self.method} {self.url} {self.status}>"


class _Open(Struct):
    exchange: RecordedExchange
    began: datetime | None
    response: ResponseHead | None = None
    spellings: dict[tuple[bool, bool], Spelling] = field(default_factory=dict)


class Rebuilder:
    def __init__(self) -> None:
        self.exchanges: list[RecordedExchange] = []
        self._open: dict[int, _Open] = {}
        self._requests: dict[int, Fields] = {}

    def add(self, frame: Frame) -> None:
        """Raises ValueError for a frame that is damaged."""
        number = frame.origin.exchange if frame.origin else None
        event, data = frame.event, frame.data
        if number is None:
            return
        if event == frames.REQUEST:
            head = msgspec.json.decode(data, type=RequestHead)
            self.exchanges.append(RecordedExchange(number, head))
            self._open[number] = _Open(self.exchanges[-1], frame.arrived)
            return
        if number not in self._open:
            raise ValueError("its exchange has no request")
        state = self._open[number]
        exchange, began = state.exchange, state.began
        after = (frame.arrived - began).total_seconds() if frame.arrived and began else 0.0
        exchange.ended_after = after
        if event == frames.END:
            self._open.pop(number).exchange.end = msgspec.json.decode(data, type=End)
        elif event == frames.RESPONSE:
            state.response = msgspec.json.decode(data, type=ResponseHead)
            exchange.status, exchange.answered_after = state.response.status, after
            exchange.headers = {name: str(v) for name, v in state.response.headers.items()}
        elif event == frames.SPELLING:
            spelling = msgspec.json.decode(data, type=Spelling)
            state.spellings[spelling.kind] = spelling
        elif event == frames.BYTES:
            piece = msgspec.json.decode(data, type=Unframed).latin1.encode("latin-1")
            if state.response:
                exchange.pieces.append((after, piece))
            elif isinstance(exchange.sent, bytes):
                exchange.sent += piece
        elif state.response is None:
            whole = restored(split(data), exchange.head.repeats, self._requests)
            exchange.sent = self._requests[number] = whole
        else:
            event = "" if event == frames.ERROR else event
            kind = (bool(event), bool(frame.id))
            usual = usual_spelling(kind, is_stream=state.response.is_stream)
            spelt = state.spellings.get(kind, usual).spell(data, event, frame.id)
            exchange.pieces.append((after, spelt))
