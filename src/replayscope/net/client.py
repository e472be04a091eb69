"""HTTP to one origin. Every failure becomes a `LinkError` that the policy can judge."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import quote

import httpx
from httpx_sse import EventSource

from replayscope.capture.files import StrPath
from replayscope.capture.recording import Received
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import load_object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.wording import clip
from replayscope.dialects.nvoken.dialect import Nvoken
from replayscope.framing.framing import MAX_FRAME_BYTES
from replayscope.framing.json_lines import NOTE_PREFIX
from replayscope.ingest.recorder import Recorder
from replayscope.net.policy import Ending, Streak
from replayscope.net.settings import Settings, is_loopback
from replayscope.net.streamed_key import StreamedKey

Params = Mapping[str, Any]
notices = logging.getLogger("replayscope")
"""Unless a program says otherwise, Python prints these on stderr."""
_LONG_WAIT_SECONDS = 5


class LinkError(ReplayscopeError):
    def __init__(self, message: str, ending: Ending) -> None:
        super().__init__(message)
        self.ending = ending

    @property
    def status(self) -> int | None:
        return self.ending.status


def segment(identifier: str) -> str:
    """An id as one path segment, whatever it holds."""
    if not identifier.strip("."):
        raise ReplayscopeError(f"“{identifier}” is not an id")
    return quote(identifier, safe="", errors="replace")


class Answer(dict[str, Any]):
    """A JSON object, with the bytes that it came as."""

    raw: bytes


class _Heard(httpx.AsyncByteStream):
    """Hands chunks on to httpx-sse, and says when it has used each one up."""

    def __init__(self, response: httpx.Response, used_up: Callable[[int], None]) -> None:
        self._response, self._used_up = response, used_up

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            yield chunk
            self._used_up(len(chunk))


def open_http(base_url: str, **options: Any) -> httpx.AsyncClient:
    # A proxy must never make one request wait for another.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    try:
        # A transport of our own is what stops httpx from using the proxy variables.
        direct = None
        if is_loopback(base_url):
            verify = not base_url.startswith("http:")
            direct = httpx.AsyncHTTPTransport(verify=verify, limits=limits)
        return httpx.AsyncClient(transport=direct, limits=limits, **options)
    except OSError as error:
        trouble = f"the certificates in SSL_CERT_FILE or SSL_CERT_DIR: {error.strerror or error}"
    except ImportError:
        trouble = "a SOCKS proxy without `pip install socksio`; or unset ALL_PROXY, HTTPS_PROXY"
    except ValueError, httpx.InvalidURL:
        # What is wrong is not repeated, in case a proxy's URL holds a password.
        trouble = (
            "an entry in HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY. A proxy must be an "
            "http or https URL, and an IPv6 address must have no brackets and no range"
        )
    raise ReplayscopeError(f"cannot use {trouble}")


class Gate:
    """Shared by clients, so that a 429 to one holds back the next request of all."""

    def __init__(self) -> None:
        self._opens_at = 0.0

    @property
    def wait(self) -> float:
        return max(0.0, self._opens_at - time.monotonic())

    def close_for(self, seconds: float) -> None:
        self._opens_at = max(self._opens_at, time.monotonic() + seconds)


class Client:
    def __init__(self, settings: Settings, gate: Gate | None = None) -> None:
        self.settings, self._gate = settings, gate
        self.generation: int | None = None
        self.server_retry: float | None = None
        scope = {"X-Nvoken-Tenant-Key": settings.tenant, "X-Nvoken-User-Key": settings.user}
        if not all(value.isprintable() for value in scope.values() if value):
            raise ReplayscopeError("a tenant or user key must be one line of text")
        headers = {name.encode(): value.encode() for name, value in scope.items() if value}
        timeout = httpx.Timeout(settings.policy.silence, connect=10)
        self._http = open_http(
            settings.base_url, headers=headers, auth=self._authorise, timeout=timeout
        )

    def _authorise(self, request: httpx.Request) -> httpx.Request:
        if self.settings.key:
            request.headers["Authorization"] = f"Bearer {self.settings.key.value}"
        return request

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    @contextmanager
    def recording(
        self, path: StrPath, patience: Patience = PATIENCE, /, **source: str | None
    ) -> Iterator[Recorder]:
        settings = self.settings
        with Recorder(path, {"base_url": settings.base_url, **source}, patience) as recorder:
            recorder.mask = StreamedKey(settings.key, Nvoken.fragments).hidden_in
            recorder.check_server(settings.base_url, has_moved=settings.moved)
            yield recorder

    @asynccontextmanager
    async def _open(
        self, path: str, params: Params | None, accept: str, body: bytes | None = None
    ) -> AsyncIterator[httpx.Response]:
        url, where = self.settings.base_url + path, self.settings.base_url
        given = {name: value for name, value in (params or {}).items() if value is not None}
        headers = {"Accept": accept, "Accept-Encoding": "identity", "Cache-Control": "no-store"}
        if body is not None:
            headers["Content-Type"] = "application/json"
        while self._gate and self._gate.wait:
            await asyncio.sleep(self._gate.wait)
        try:
            async with self._http.stream(
                "POST" if body else "GET", url, params=given or None, headers=headers, content=body
            ) as response:
                if not response.is_success:
                    raise self._refusal(response, await _read(response))
                yield response
                return
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            failure = f"cannot reach {where}: {str(error) or 'timed out'}", Ending("unreachable")
        except httpx.ReadTimeout:
            silence = self.settings.policy.silence
            failure = f"{where} sent nothing for {silence:g} s", Ending("stalled")
        except httpx.RequestError as error:
            failure = f"the connection broke: {str(error) or 'reset'}", Ending("dropped")
        except httpx.InvalidURL as error:
            raise ReplayscopeError(f"the URL cannot be used: {error}") from None
        # Raised out here so that httpx's error, whose request holds the key, is not attached.
        raise LinkError(self.settings.key.masked_in(failure[0]), failure[1])

    def _refusal(self, response: httpx.Response, body: bytes) -> LinkError:
        status, error = response.status_code, load_object(body) or {}
        said = ": ".join(filter(None, (string_field(error, key) for key in ("code", "message"))))
        detail = f"HTTP {status} {clip(self.settings.key.masked_in(said), 200)}".strip()
        if status == 401 and not self.settings.key:
            message = f"the server wants a key ({detail}): set NVOKEN_API_KEY or --api-key-file"
        elif status in (401, 403):
            message = f"the server refused the key ({detail})"
        elif response.is_redirect:
            message = f"the server redirects ({detail}); the key goes only to the given base URL"
        else:
            message = f"the server answered {detail}"
        wait = _retry_after(response)
        if status == 429 and self._gate:
            self._gate.close_for(min(wait or 1.0, self.settings.policy.longest_retry_after))
        return LinkError(message, Ending("http", False, status, wait))

    async def touch(self, path: str) -> None:
        """Raises unless the route exists."""
        async with self._open(path, None, "*/*"):
            pass

    async def ask(
        self, path: str, params: Params | None = None, body: bytes | None = None
    ) -> Answer:
        """One request for a JSON object."""
        async with self._open(path, params, "application/json", body) as response:
            raw = self.settings.key.hidden_in(await _read(response))
        value = load_object(raw)
        if value is None:
            raise LinkError(f"the answer from {path} is not a JSON object", Ending("garbled"))
        answer = Answer(value)
        answer.raw = raw
        return answer

    async def get(self, path: str, params: Params | None = None) -> Answer:
        return await self.persist(lambda: self.ask(path, params))

    async def persist[T](self, request: Callable[[], Awaitable[T]]) -> T:
        """Repeat a request for as long as the policy thinks that its failure may clear."""
        streak = Streak()
        while True:
            try:
                return await request()
            except LinkError as error:
                resume = self.settings.policy.after(error.ending, streak, random.random())
                if resume is None:
                    raise
                announce_long_wait(error, resume.delay)
            streak = resume.streak
            await asyncio.sleep(resume.delay)

    async def first_found[T](self, requests: Sequence[Callable[[], Awaitable[T]]], what: str) -> T:
        """Each generation has routes of its own, so the one that exists tells which it is."""
        for request in requests:
            try:
                return await request()
            except LinkError as error:
                if error.status != 404:
                    raise
        message = f"{self.settings.base_url} has no {what} (HTTP 404), or none for this key"
        raise LinkError(message, Ending("http", status=404))

    async def stream(
        self,
        path: str,
        params: Params | None,
        opened: Callable[[], None],
        heard: Callable[[list[Received]], bool],
    ) -> None:
        """Pass on the frames of each chunk, none for a keepalive, until `heard` returns True."""
        frames: list[Received] = []
        unfinished = 0

        def used_up(length: int) -> None:
            nonlocal frames, unfinished
            batch, frames = frames, []
            unfinished = 0 if batch else unfinished + length
            if unfinished > MAX_FRAME_BYTES:
                raise ReplayscopeError(f"a frame is over the limit of {MAX_FRAME_BYTES >> 20} MiB")
            if heard(batch):
                raise _Enough

        async with self._open(path, params, "text/event-stream") as response:
            media_type = self.settings.key.masked_in(response.headers.get("content-type", ""))
            if "text/event-stream" not in media_type:
                message = (
                    f"{path} answers with {clip(media_type) or 'no type'}, not an event stream"
                )
                raise LinkError(message, Ending("garbled"))
            opened()
            relay = httpx.Response(
                200,
                headers={"content-type": "text/event-stream"},
                stream=_Heard(response, used_up),
                default_encoding="utf-8-sig",
            )
            last_id = ""
            with suppress(_Enough):
                async for event in EventSource(relay).aiter_sse():
                    if event.retry is not None:
                        self.server_retry = min(max(event.retry, 0), 10**6) / 1000
                    if data := event.data:
                        # httpx-sse repeats the last id on events that had none of their own.
                        own_id, last_id = event.id if event.id != last_id else None, event.id
                        name = "" if event.event == "message" else event.event
                        if name.startswith(NOTE_PREFIX):  # Only we may speak of the connection.
                            name = f"server.{name}"
                        frames.append(Received(name, data.encode(), own_id))
                if frames:
                    heard(frames)


def announce_long_wait(error: LinkError, delay: float) -> None:
    if error.ending.retry_after and delay >= _LONG_WAIT_SECONDS:
        notices.warning("%s, and its Retry-After asks for a wait: waiting %.0f s", error, delay)


class _Enough(Exception):
    pass


async def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_FRAME_BYTES:
            raise ReplayscopeError(f"an answer is over the limit of {MAX_FRAME_BYTES >> 20} MiB")
    return bytes(body)


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    with suppress(ValueError, TypeError, OverflowError):
        if value.replace(".", "", 1).isdigit():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return None
