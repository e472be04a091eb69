"""Hands each frame to its exchange, and each exchange to whatever can read it."""

from datetime import datetime
from functools import partial
from itertools import groupby

import msgspec
from msgspec import structs

from replayscope.core.json_values import UNDECODABLE, Object, load_object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Several, Unknown, Unreadable
from replayscope.core.model.frames import Batch, Payload
from replayscope.core.model.traits import Traits
from replayscope.core.wording import clip
from replayscope.dialects.dialect import Dialect, explain, paths
from replayscope.dialects.nvoken.dialect import Nvoken
from replayscope.dialects.provider import failure
from replayscope.dialects.traffic import frames
from replayscope.dialects.traffic.agents import AgentExchange, scope_of
from replayscope.dialects.traffic.chats import STREAMS, ChatExchange, Chats, stream_asked_by
from replayscope.dialects.traffic.exchange import Exchange
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead
from replayscope.dialects.traffic.models import PROVIDERS, ModelExchange, Models
from replayscope.dialects.traffic.repeats import restored
from replayscope.dialects.traffic.requests import (
    AGENT_PATH,
    asks_a_model,
    certain_format,
    likely_format,
)
from replayscope.dialects.traffic.undecided import Undecided

FORMATS: dict[str, type[Dialect]] = {**PROVIDERS, **STREAMS}
"""Those in which an exchange is a turn."""
_INNER: tuple[type[Dialect], ...] = (*FORMATS.values(), Nvoken)


class Traffic(Dialect):
    name = "traffic"
    structure = paths("format turn_id method repeats how chat") + tuple(
        path for inner in _INNER for path in inner.structure
    )
    fragments = tuple(path for inner in _INNER for path in inner.fragments)
    echoes = tuple(path for inner in _INNER for path in inner.echoes)
    opaque_event = frames.BYTES

    def __init__(self) -> None:
        self._heads: dict[int, RequestHead] = {}
        """Of the exchanges whose body has not come."""
        self._exchanges: dict[int, Exchange] = {}
        self._requests: dict[int, Object] = {}
        self._models, self._chats, self._agent = Models(), Chats(), Nvoken()
        self._format: str | None = None

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        return event == frames.REQUEST

    def traits(self) -> Traits:
        if self._format == Nvoken.name:
            return structs.replace(self._agent.traits(), dialect=self.name, is_proxied=True)
        name, is_proxied = self._format or self.name, bool(self._requests)
        return Traits(name, self.name, starts_midway=True, is_proxied=is_proxied)

    def session_of(self, payload: Object) -> str | None:
        if "method" in payload and (url := string_field(payload, "url")):
            return string_field(payload, "chat") or self._agent.session_of(scope_of(url))
        is_chat = stream_asked_by(payload) or any(
            s.recognises("", payload) for s in STREAMS.values()
        )
        return None if is_chat else self._agent.session_of(payload)

    def decode(self, batch: Batch) -> list[Event]:
        def place(index: int) -> tuple[int | None, str, datetime | None]:
            origin, time = batch.origins.get(index), arrivals[index] if arrivals else None
            return origin.exchange if origin else None, batch.events[index], time

        arrivals = batch.arrivals
        out: list[Event] = []
        for (number, event, time), indexes in groupby(range(len(batch)), place):
            payloads = [batch.payloads[index] for index in indexes]
            exchange = self._exchanges.get(number or 0)
            if exchange and event not in frames.OWN_EVENTS:
                out += exchange.read(Batch([event] * len(payloads), payloads), time)
            elif number is None:
                out += super().decode(Batch([event] * len(payloads), payloads))
            else:
                out += (self._own_frame(number, event, data, time) for data in payloads)
        return out

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        out.append(Unknown(event or "outside any exchange"))

    def _own_frame(self, number: int, event: str, data: Payload, time: datetime | None) -> Event:
        events: list[Event] = []
        try:
            if event == frames.REQUEST:
                head = msgspec.json.decode(data, type=RequestHead)
                if head.format and head.format not in FORMATS:
                    raise ValueError(f"its format, {clip(head.format)}, is unknown")
                self._heads[number] = head
                self._exchanges.pop(number, None)
                return Several((), head.chat) if head.chat else NOTHING
            if number in self._heads:
                is_body = event == frames.BODY or event not in frames.OWN_EVENTS
                events += self._ask(number, load_object(data) or {} if is_body else {}, time)
            exchange = self._exchanges.get(number)
            if exchange is None:
                raise ValueError("its exchange has no request")
            if event == frames.RESPONSE:
                events += exchange.answer(msgspec.json.decode(data, type=ResponseHead), time)
            elif event == frames.ERROR:
                text = clip(bytes(data).decode(errors="replace"), 300)
                body = load_object(bytes(data).strip(b"[] \r\n")) or {"message": text}
                exchange.error = failure(body.get("error") or body)
            elif event == frames.END:
                events += self._exchanges.pop(number).end(msgspec.json.decode(data, type=End), time)
        except UNDECODABLE as error:
            events.insert(0, Unreadable(explain(event, data, error)))
        return Several(events) if len(events) > 1 else events[0] if events else NOTHING

    def _ask(self, number: int, request: Object, time: datetime | None) -> list[Event]:
        head, events = self._heads.pop(number), list[Event]()
        if not head.format:
            try:
                request = self._requests[number] = restored(request, head.repeats, self._requests)
            except ValueError as error:  # Its reply can still be read.
                events.append(Unreadable(f"The request is not whole: {error}."))
        exchange = self._exchanges[number] = self._exchange(number, head, request)
        return events + exchange.ask(request, time)

    def _exchange(self, number: int, head: RequestHead, request: Object) -> Exchange:
        url, name = head.address, head.format
        if not name and AGENT_PATH.search(url) and self._format in (None, Nvoken.name):
            # OpenAI has `/v1/conversations` too, so a request to a model overrules this.
            self._format = Nvoken.name
            return AgentExchange(head, self._agent)
        if not name and (stream := stream_asked_by(request)):
            name = stream.name
        likely = None
        if not name and asks_a_model(head.method, url, request):
            name, likely = certain_format(url, request), likely_format(url, request)
        if name is None and head.method in ("POST", "GET"):
            return Undecided(head, partial(self._told_by_reply, number, head, likely))
        return self._of_format(number, head, name)

    def _told_by_reply(
        self, number: int, head: RequestHead, likely: str | None, first: Object
    ) -> Exchange:
        """An application may reshape the requests to its own backend."""
        streams = (name for name, each in STREAMS.items() if each.recognises("", first))
        return self._of_format(number, head, next(streams, likely))

    def _of_format(self, number: int, head: RequestHead, name: str | None) -> Exchange:
        if name is None:
            return Exchange(head)
        self._format = name if self._format in (None, Nvoken.name) else self._format
        if name in STREAMS:
            return ChatExchange(head, STREAMS[name], self._chats, number)
        return ModelExchange(head, PROVIDERS[name], self._models, number)
