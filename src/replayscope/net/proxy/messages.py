"""A request and its answer, as they pass between the parts of the proxy."""

import zlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from compression import zstd
from typing import NamedTuple

import brotli

from replayscope.core.json_values import dumps
from replayscope.framing.framing import MAX_FRAME_BYTES
from replayscope.net.servers.hosting import Refusal

Headers = list[tuple[bytes, bytes]]
"""With their names in lower case."""
_DECODERS: dict[bytes, Callable[[], Callable[[bytes], bytes]]] = {
    b"gzip": lambda: zlib.decompressobj(zlib.MAX_WBITS | 32).decompress,
    b"deflate": lambda: zlib.decompressobj(zlib.MAX_WBITS | 32).decompress,
    b"br": lambda: brotli.Decompressor().process,
    b"zstd": lambda: zstd.ZstdDecompressor().decompress,
    b"identity": lambda: bytes,
}


class Asking(NamedTuple):
    method: str
    target: str
    """The path and the query, as they were sent."""
    headers: Headers
    body: bytes

    def __repr__(self) -> str:
        return f"<{self.method} request>"  # It holds the key.

    def plain_body(self) -> bytes:
        return decoder_for(self.headers)(self.body)


class Answering(NamedTuple):
    status: int
    headers: Headers
    chunks: AsyncGenerator[bytes]
    """Raises `Hangup` where the connection is to be cut."""


Answerer = Callable[[Asking], Awaitable[Answering]]


class Unreachable(Refusal):
    def __init__(self, reason: str) -> None:
        super().__init__(502, "upstream_unreachable", reason)


def decoder_for(headers: Headers) -> Callable[[bytes], bytes]:
    """It takes a body a chunk at a time, and raises ValueError."""
    name = dict(headers).get(b"content-encoding", b"").strip().lower() or b"identity"
    decode = _DECODERS[name]() if name in _DECODERS else None

    def decoded(chunk: bytes) -> bytes:
        try:
            if decode and len(plain := decode(chunk)) <= MAX_FRAME_BYTES:
                return plain
        except zlib.error, brotli.error, zstd.ZstdError, EOFError:
            pass
        raise ValueError(f"its body cannot be read as {name.decode('latin-1')}")

    return decoded


def refusing(refusal: Refusal) -> Answering:
    """With a body that the SDKs of nvoken, Anthropic and OpenAI all understand."""
    said = {"code": refusal.code, "message": f"replayscope: {refusal.message}"}
    body = dumps({"type": "error", "error": {"type": refusal.code, **said}, **said})
    told = {"content-type": "application/json", "content-length": str(len(body))} | refusal.headers

    async def chunks() -> AsyncGenerator[bytes]:
        yield body

    return Answering(
        refusal.status, [(k.lower().encode(), v.encode()) for k, v in told.items()], chunks()
    )
