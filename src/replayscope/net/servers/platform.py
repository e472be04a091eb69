"""A platform to develop a streaming agent against: it judges replies, serves drafts and records."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import Self

from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response

from replayscope.capture.files import StrPath
from replayscope.capture.recording import Received
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE, Object, dumps
from replayscope.core.model.replies import Delivery
from replayscope.dialects.replies import REPLY, Replies, decode_reply
from replayscope.framing import sse
from replayscope.ingest.recorder import Recorder
from replayscope.net.drafts import PARTIAL_EVENT, DraftRoutes
from replayscope.net.servers.hosting import (
    Handler,
    Hosted,
    Refusal,
    as_json,
    event_stream,
    invalid,
    not_found,
    read_body,
)
from replayscope.net.streamed_key import StreamedKey

NOTIFICATION_INTERVAL = 0.2
_KEEPALIVE = 15.0


class _Listener:
    """What one stream has yet to be told. Only the newest seq of each draft is kept."""

    def __init__(self) -> None:
        self.partials: dict[str, int] = {}
        self.finals: list[str] = []
        self.woken = asyncio.Event()


class ReplyPlatform(Hosted):
    """A draft's and a message's id is that of its delivery."""

    def __init__(
        self, out: StrPath, *, api_key: str | None = None, host: str = "127.0.0.1", port: int = 0
    ) -> None:
        super().__init__(host, port, api_key)
        self._out = out
        self._listeners: set[_Listener] = set()

    def start(self) -> Self:
        with ExitStack() as stack:
            self.recorder = stack.enter_context(Recorder(self._out, {"format": "replies"}))
            self.recorder.mask = StreamedKey(self._key, Replies.fragments).hidden_in
            self._deliveries = self.recorder.deliveries
            super().start()
            stack.pop_all()
        return self

    def stop(self) -> None:
        super().stop()
        self.recorder.close()

    def routes(self) -> list[tuple[str, str, Handler]]:
        return [
            ("POST", "/v1/replies", self._post),
            ("GET", DraftRoutes.events_url, self._events),
            ("GET", DraftRoutes.draft_url.replace("}", ":path}"), self._draft),
            ("GET", DraftRoutes.message_url.replace("}", ":path}"), self._message),
        ]

    async def _post(self, request: Request) -> Response:
        if "origin" in request.headers:
            raise Refusal(403, "forbidden", "replies come from agents, not from web pages")
        body = await read_body(request)
        try:
            reply = decode_reply(body)
        except UNDECODABLE as error:
            self._record(body)
            raise invalid(f"this is not a reply: {error}") from None
        verdict = self._deliveries.get(reply.turn_id, Delivery()).judge(reply, commit=False)
        self._record(body)
        if verdict:
            for listener in self._listeners:
                if reply.partial:
                    listener.partials[reply.turn_id] = reply.seq
                else:
                    listener.finals.append(reply.turn_id)
                listener.woken.set()
        answer = {
            "outcome": verdict.outcome,
            "messageId": reply.turn_id,
            "problems": [problem._asdict() for problem in verdict.problems],
        }
        return as_json(answer, 422 if verdict.outcome == "rejected" else 200)

    def _record(self, body: bytes) -> None:
        try:
            self.recorder.append([Received(REPLY, body)])
        except ReplayscopeError as error:
            raise Refusal(503, "unavailable", f"the reply was not recorded: {error}") from None

    def _held(self, request: Request, what: str) -> tuple[Delivery, Object]:
        message_id = request.path_params["messageId"]
        delivery = self._deliveries.get(message_id)
        if delivery is None or (delivery.final is None and delivery.seq is None):
            raise not_found(what)
        blocks = [Raw(block) for block in delivery.raw_blocks]
        return delivery, {
            "messageId": message_id,
            "dispatch_seq": delivery.attempt,
            "blocks": blocks,
        }

    async def _draft(self, request: Request) -> Object:
        delivery, fields = self._held(request, "draft")
        if delivery.final:
            raise Refusal(410, "gone", "the final message has taken this draft's place")
        return fields | {"seq": delivery.seq}

    async def _message(self, request: Request) -> Object:
        delivery, fields = self._held(request, "message")
        if not delivery.final:
            raise not_found("message")
        return fields | {"stop_reason": delivery.final.stop_reason}

    async def _events(self, request: Request) -> Response:
        return event_stream(self._notifications())

    async def _notifications(self) -> AsyncIterator[bytes]:
        def partial(message_id: str) -> bytes:
            hint = {"messageId": message_id, "seq": listener.partials.pop(message_id)}
            return sse.encode(PARTIAL_EVENT, dumps(hint))

        listener = _Listener()
        listener.partials = {
            message_id: delivery.seq
            for message_id, delivery in self._deliveries.items()
            if delivery.seq is not None and not delivery.final
        }
        self._listeners.add(listener)
        try:
            yield b"retry: 1000\n\n"
            next_partial = 0.0
            while True:
                listener.woken.clear()
                wait = next_partial - time.monotonic() if listener.partials else _KEEPALIVE
                if listener.finals:
                    message_id = listener.finals.pop(0)
                    trailing = partial(message_id) if message_id in listener.partials else b""
                    hint = dumps({"messageId": message_id})
                    yield trailing + sse.encode(DraftRoutes.final_event, hint)
                elif wait <= 0:
                    next_partial = time.monotonic() + NOTIFICATION_INTERVAL
                    yield partial(next(iter(listener.partials)))
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(listener.woken.wait(), wait)
                    if not listener.woken.is_set() and not listener.partials:
                        yield b": keepalive\n\n"
        finally:
            self._listeners.discard(listener)
