"""Runs a Starlette app on uvicorn in a thread, and what our apps have in common."""

import asyncio
import hmac
import logging
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import dumps
from replayscope.framing.framing import MAX_FRAME_BYTES
from replayscope.net.settings import Secret

Handler = Callable[[Request], Awaitable[Any]]
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, **headers: str) -> None:
        self.status, self.code, self.message = status, code, message
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


class Hangup(Exception):
    """Drop the connection without a proper end."""


def not_found(what: str) -> Refusal:
    return Refusal(404, "not_found", f"no such {what}")


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request", message)


def as_json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, "application/json")


def event_stream(chunks: Any) -> Response:
    return StreamingResponse(chunks, 200, {"Cache-Control": "no-store"}, "text/event-stream")


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FRAME_BYTES:
            raise Refusal(413, "invalid_request", f"the body is over {MAX_FRAME_BYTES >> 20} MiB")
    return bytes(body)


def _is_unplanned(record: logging.LogRecord) -> bool:
    error = record.exc_info and record.exc_info[1]
    return isinstance(error, Exception) and not isinstance(error, Hangup)


class Hosted:
    """A server that runs inside a `with` block, or from `start` to `stop`."""

    options: ClassVar[dict[str, Any]] = {}
    """For uvicorn."""

    def __init__(self, host: str, port: int, api_key: str | None) -> None:
        self._host, self._port, self._key = host, port, Secret(api_key or "")
        self.url = ""

    def routes(self) -> list[tuple[str, str, Handler]]:
        raise NotImplementedError

    def _admit(self, request: Request) -> None:
        # A web page can point a name of its own at 127.0.0.1, and would then read transcripts.
        if self._host in _LOOPBACK_NAMES and request.url.hostname not in _LOOPBACK_NAMES:
            raise Refusal(403, "forbidden", "this server answers only to a loopback name")
        offered = request.headers.get("authorization", "").encode()
        if self._key and not hmac.compare_digest(offered, f"Bearer {self._key.value}".encode()):
            raise Refusal(401, "unauthenticated", "the bearer key is missing or wrong")

    def _guarded(self, handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            try:
                self._admit(request)
                answer = await handler(request)
            except Refusal as refusal:
                body = {
                    "code": refusal.code,
                    "message": refusal.message,
                    "request_id": "req_replay",
                }
                return as_json(body, refusal.status, refusal.headers)
            return answer if isinstance(answer, Response) else as_json(answer)

        return endpoint

    def app(self) -> ASGIApp:
        async def unknown(request: Request) -> None:
            raise not_found("route")

        routes = [Route(p, self._guarded(h), methods=[method]) for method, p, h in self.routes()]
        routes.append(Route("/{rest:path}", self._guarded(unknown), methods=["GET", "POST"]))
        return Starlette(routes=routes)

    def start(self) -> Self:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            listener = socket.create_server((self._host, self._port), family=family)
        except (OSError, OverflowError) as error:
            raise ReplayscopeError(f"cannot listen on {self._host}:{self._port}: {error}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{self._host}]" if ":" in self._host else self._host
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        logging.getLogger("uvicorn.error").addFilter(_is_unplanned)
        config = uvicorn.Config(
            self.app(),
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=0,
            **self.options,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        while not self._server.started and self._thread.is_alive():
            time.sleep(0.002)
        return self

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=self._server.config.get_loop_factory()) as runner:
            runner.run(self._server.serve([listener]))
            runner.run(self.tidy())

    async def tidy(self) -> None:
        """Called in the server's loop, once it has stopped."""

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
