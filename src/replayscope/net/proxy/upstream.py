"""Passes a request to the one upstream, and its answer back, untouched."""

from collections.abc import AsyncGenerator
from urllib.parse import urlsplit

import httpx

from replayscope.net.client import open_http
from replayscope.net.proxy.messages import Answering, Asking, Headers, Unreachable
from replayscope.net.servers.hosting import Hangup
from replayscope.net.settings import check_url

SHORT_NAMES = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_OF_ONE_HOP = frozenset(
    b"connection keep-alive proxy-authorization proxy-authenticate proxy-connection te trailer "
    b"transfer-encoding upgrade http2-settings expect host".split()
)
_TIMEOUT = {"connect": 30, "read": None, "write": None, "pool": None}
"""How long to wait for an answer is the client's business."""


def _carried(headers: Headers) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    return [(name, value) for name, value in lowered if name not in _OF_ONE_HOP]


class Upstream:
    def __init__(self, name: str) -> None:
        self.url = SHORT_NAMES.get(name, name).strip().rstrip("/")
        check_url(self.url, "the upstream, unless it is `anthropic`, `openai` or `gemini`,")
        self.path = urlsplit(self.url).path
        self._address, self._http = httpx.URL(self.url), open_http(self.url)

    def url_of(self, target: str) -> str:
        return self.url.removesuffix(self.path) + self._whole(target)

    def _whole(self, target: str) -> str:
        is_doubled = self.path.endswith("/v1") and target.startswith("/v1/")
        return self.path + target[3 * is_doubled :]

    async def answer(self, asking: Asking) -> Answering:
        extensions = {"target": self._whole(asking.target).encode("latin-1"), "timeout": _TIMEOUT}
        request = httpx.Request(
            asking.method,
            self._address,
            headers=_carried(asking.headers),
            content=asking.body,
            extensions=extensions,
        )
        try:
            response = await self._http.send(request, stream=True)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            failure: Exception = Unreachable(
                f"cannot reach {self.url}: {str(error) or 'timed out'}"
            )
        except httpx.RequestError:
            failure = Hangup()
        else:
            chunks = _chunks(response)
            await anext(chunks)
            return Answering(response.status_code, _carried(response.headers.raw), chunks)
        raise failure  # Out here, so that httpx's error, which holds the key, is not attached.

    async def close(self) -> None:
        await self._http.aclose()


async def _chunks(response: httpx.Response) -> AsyncGenerator[bytes]:
    try:
        yield b""  # Once begun, closing this closes the connection.
        async for chunk in response.aiter_raw():
            yield chunk
    except httpx.RequestError:
        raise Hangup from None
    finally:
        await response.aclose()
