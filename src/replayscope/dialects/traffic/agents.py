"""Exchanges with nvoken. They share a decoder, and each stream is one connection."""

import re
from datetime import datetime
from urllib.parse import parse_qsl, unquote

from replayscope.core.json_values import Object, load_object
from replayscope.core.model.events import NOTHING, Closing, Event, Note
from replayscope.core.model.frames import Batch
from replayscope.dialects.nvoken.dialect import Nvoken
from replayscope.dialects.traffic.exchange import Exchange, reason_of
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead

_NAMED = re.compile(r"/v1/(?:(?:sessions|conversations)/([^/?]+)|(?:invocations|turns)/([^/?]+))")


def scope_of(url: str) -> Object:
    """The session and the turn that a URL names, and the rest of its query."""
    query, named = dict(parse_qsl(url.partition("?")[2])), _NAMED.search(url)
    session, turn = (each and unquote(each) for each in named.groups()) if named else (None, None)
    turn = turn or query.get("invocation_id") or query.get("turn_id")
    return query | {"session_id": session, "turn_id": turn}


class AgentExchange(Exchange):
    def __init__(self, head: RequestHead, decoder: Nvoken) -> None:
        super().__init__(head)
        self._decoder, self._has_closed = decoder, False

    def ask(self, request: Object, now: datetime | None) -> list[Event]:
        return []  # The server tells what it admitted.

    def answer(self, head: ResponseHead, now: datetime | None) -> list[Event]:
        super().answer(head, now)
        if self.has_failed or not head.is_stream:
            return []
        scope = scope_of(self.head.url)
        cursor = scope.get("cursor") or self.head.headers.get("last-event-id")
        told = {"turn_id": scope["turn_id"], "cursor": cursor}
        previews = scope.get("deltas") != "false"
        return [Note("connected", None, scope["turn_id"], cursor, previews, details=told)]

    def read(self, batch: Batch, now: datetime | None) -> list[Event]:
        if self.response.is_stream or any(batch.events):
            events = self._decoder.decode(batch)
            self._has_closed |= any(isinstance(event, Closing) for event in events)
            return events
        # Many answers, such as a list of agents, are no part of a transcript.
        is_transcript = all(Nvoken.recognises("", load_object(p) or {}) for p in batch.payloads)
        return self._decoder.decode(batch) if is_transcript else [NOTHING] * len(batch)

    def end(self, end: End, now: datetime | None) -> list[Event]:
        if self.has_failed or not self.response.is_stream or self._has_closed:
            return super().end(end, now)
        kind = "disconnected" if end.how == "cut" else "stopped"
        return [Note(kind, reason_of(end) or "the stream ended")]
