"""The frames that an exchange is made of, besides those of its reply."""

from typing import Literal

from msgspec import Struct

from replayscope.core.json_values import Object
from replayscope.dialects.traffic.repeats import Repeat
from replayscope.framing.spelling import Spelling

REQUEST, BODY, RESPONSE, END = "http.request", "http.body", "http.response", "http.end"
ERROR = "http.error"
"""The body of an answer with a status of 400 or more."""
SPELLING = "http.spelling"
"""How the frames that follow were spelt."""
BYTES = "http.bytes"
"""A part of either body that is no frame, such as a keepalive, a torn frame or a file."""
OWN_EVENTS = frozenset({REQUEST, BODY, RESPONSE, ERROR, SPELLING, BYTES, END})

Ending = Literal["whole", "cut", "hangup", "unreachable"]
"""`cut` is by the server, and `hangup` by the client."""


class RequestHead(Struct, omit_defaults=True):
    format: str | None = None
    """With none, it is told from the request."""
    turn_id: str | None = None
    method: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    repeats: list[Repeat] = []
    spelling: Spelling = Spelling()
    chat: str | None = None
    """The chat that its body names, which is a session of its own."""

    @property
    def address(self) -> str:
        return self.url.partition("?")[0]


class ResponseHead(Struct):
    status: int = 0
    """0 if there was no answer."""
    headers: Object = {}

    @property
    def is_stream(self) -> bool:
        return "event-stream" in str(self.headers.get("content-type")).lower()


class Unframed(Struct, omit_defaults=True):
    latin1: str = ""
    """A character for each byte."""


class End(Struct, omit_defaults=True):
    how: Ending = "whole"
    reason: str = ""
