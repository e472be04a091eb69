"""The loopback server. It carries each request to an answerer, and tells a recorder what passed."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Any, ClassVar, Self

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from replayscope.dialects.traffic.frames import End
from replayscope.net.proxy.messages import Answerer, Answering, Asking, Unreachable, refusing
from replayscope.net.proxy.recording import ExchangeRecorder, TrafficRecorder
from replayscope.net.proxy.upstream import Upstream
from replayscope.net.servers.hosting import Hangup, Hosted, Refusal, read_body


class _Connection(HttpToolsProtocol):
    """ASGI has no way to cut a connection, so each request is given its transport."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.app_state = {"transport": transport}


class Proxy(Hosted):
    options: ClassVar[dict[str, Any]] = {
        "http": _Connection,
        "ws": "none",
        "server_header": False,
        "date_header": False,
        "proxy_headers": False,
        "timeout_keep_alive": 3600,
    }

    def __init__(
        self,
        answerer: Answerer,
        upstream: Upstream | None,
        recorder: TrafficRecorder | None,
        port: int,
        complain: Callable[[str], None],
    ) -> None:
        super().__init__("127.0.0.1", port, None)
        self._answerer, self._upstream, self.recorder = answerer, upstream, recorder
        self._complain = complain

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the official SDKs here."""
        has_path = self._upstream and self._upstream.path  # Then it is a whole base URL.
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_BASE_URL": self.url if has_path else f"{self.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "NVOKEN_BASE_URL": self.url,
        }

    def app(self) -> ASGIApp:
        return self._serve

    def start(self) -> Self:
        try:
            return super().start()
        except BaseException:
            if self.recorder:
                self.recorder.close()
            raise

    async def tidy(self) -> None:
        if self._upstream:
            await self._upstream.close()

    def stop(self) -> None:
        super().stop()
        if self.recorder:
            self.recorder.close()

    async def _asking(self, request: Request) -> Asking:
        self._admit(request)
        scope = request.scope
        target = (
            scope["raw_path"] + b"?" * bool(scope["query_string"]) + scope["query_string"]
        ).decode("latin-1")
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise Refusal(400, "unsupported", "a WebSocket cannot be carried; use HTTP streaming")
        if request.method == "CONNECT" or not target.startswith("/"):
            raise Refusal(400, "unsupported", "this is a base URL, and no HTTP_PROXY")
        return Asking(request.method, target, scope["headers"], await read_body(request))

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            asking = await self._asking(Request(scope, receive))
        except ClientDisconnect:
            return
        except Refusal as refusal:
            self._complain(f"a request was refused: {refusal.message}")
            await _pass_on(refusing(refusal), send, None)
            await send({"type": "http.response.body"})
            return
        recorder = None
        if self.recorder and self._upstream:
            recorder = self.recorder.begin(asking, self._upstream.url_of(asking.target))
        work = asyncio.ensure_future(self._carry(asking, send, recorder))
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(lambda _: work.cancel())
        end = End("hangup")
        try:
            with suppress(asyncio.CancelledError):
                end = await work
        finally:
            if end.how == "hangup" and not gone.done():
                end.reason = "the proxy was stopped"
            if recorder:
                recorder.end(end)
        if end.how in ("cut", "hangup"):
            scope["state"]["transport"].close()
            await gone
        else:
            await send({"type": "http.response.body"})

    async def _carry(self, asking: Asking, send: Send, recorder: ExchangeRecorder | None) -> End:
        try:
            try:
                answering = await self._answerer(asking)
            except Unreachable as refusal:
                await _pass_on(refusing(refusal), send, None)
                return End("unreachable", refusal.message)
            except Refusal as refusal:
                answering = refusing(refusal)
            await _pass_on(answering, send, recorder)
        except Hangup:
            return End("cut")
        return End()


async def _pass_on(answering: Answering, send: Send, recorder: ExchangeRecorder | None) -> None:
    status, headers, chunks = answering
    async with aclosing(chunks):
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if recorder:
            recorder.answer(status, headers)
        async for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            if recorder:
                recorder.chunk(chunk)
