"""Keeps a request's credentials out of the recording."""

import re
from functools import lru_cache
from urllib.parse import unquote

from replayscope.core.json_values import Object, dumps, load_object
from replayscope.dialects.traffic.dialect import Traffic
from replayscope.dialects.traffic.repeats import Fields
from replayscope.dialects.traffic.requests import CONVERSATION_FIELDS
from replayscope.net.proxy.messages import Asking, Headers
from replayscope.net.settings import Secret
from replayscope.net.streamed_key import StreamedKey
from replayscope.redaction.names import judge_name, looks_random

MASK = "[key]"
_HARMLESS = re.compile(
    rb"accept|content-type|content-disposition|user-agent|cache-control|last-event-id|location|"
    rb"retry-after(?:-ms)?|x-should-retry|(?:x-)?request-id|x-stainless-retry-count|"
    rb"anthropic-(?:version|beta)|openai-(?:beta|version|model|processing-ms|poll-after-ms)|"
    rb"(?:anthropic|x)-ratelimit-[a-z0-9-]+|x-vercel-ai-ui-message-stream"
)
_PARAMETER = re.compile(r"(?<=[?&])([^=&]+)=([^&]*)")
_KEY_NAMES = re.compile(r"(?i)(?:.*[-_])?(?:key|sig|signature|credential)|code")
_OPEN_NAMES = re.compile(r"(?i)(?:.*[-_])?(?:idempotency|tenant|user|agent|session)[-_]key")
_LOGIN_FIELD = re.compile(
    rb'(?i)(?<!\\)("(?:authorization(?:_token)?|(?:x-)?api[-_]?key|(?:access|refresh)_token|'
    rb'client_secret)":")(?:[^"\\]|\\.)+"'
)
_TOOL_SERVER = re.compile(rb'"type":"(?:mcp|url)"')
_secret = lru_cache(maxsize=256)(Secret)


@lru_cache(maxsize=1024)
def _names_a_key(name: str) -> bool:
    is_key = _KEY_NAMES.fullmatch(name) or judge_name(name.encode()) or name == "authorization"
    return bool(is_key) and not _OPEN_NAMES.fullmatch(name)


def masked_url(url: str) -> str:
    return _PARAMETER.sub(lambda p: f"{p[1]}={MASK}" if _names_a_key(unquote(p[1])) else p[0], url)


def harmless(headers: Headers) -> dict[str, str]:
    kept = ((name, value) for name, value in headers if _HARMLESS.fullmatch(name))
    return {name.decode(): masked_url(value.decode("latin-1")) for name, value in kept}


def _without_server_logins(server: Object) -> bytes | None:
    masked = dict(server)
    if isinstance(server.get("headers"), dict):
        masked["headers"] = dict.fromkeys(server["headers"], MASK)
    for name in ("url", "server_url"):
        if isinstance(server.get(name), str):
            masked[name] = masked_url(re.sub(r"(?<=//)[^/]*@", f"{MASK}@", server[name]))
    return None if masked == server else dumps(masked)


def without_logins(fields: Fields) -> Fields:
    """A request may carry a login for a tool's server. Its conversation is left as it is."""

    def masked(name: str, value: bytes) -> bytes:
        if _TOOL_SERVER.search(value) and (server := load_object(value)):
            value = _without_server_logins(server) or value
        named = b'"%s":' % name.encode()
        return _LOGIN_FIELD.sub(rb'\1%s"' % MASK.encode(), named + value)[len(named) :]

    return fields | {
        name: masked(name, value) if isinstance(value, bytes) else [masked("", v) for v in value]
        for name, value in fields.items()
        if name not in CONVERSATION_FIELDS
    }


class Keys:
    """Those that one request was sent with. A body may repeat them."""

    def __init__(self, asking: Asking) -> None:
        found = {v for name, v in _PARAMETER.findall(asking.target) if _names_a_key(unquote(name))}
        found |= set(map(unquote, found))
        for name, value in ((n.decode("latin-1"), v.decode("latin-1")) for n, v in asking.headers):
            if name == "cookie":
                cookies = (each.strip().partition("=") for each in value.split(";"))
                found |= {v for n, _, v in cookies if _names_a_key(n) or looks_random(v.encode())}
            elif _names_a_key(name) and not _HARMLESS.fullmatch(name.encode()):
                found.add(value.rpartition(" ")[2])
        self._secrets = list(map(_secret, found))
        self._streamed = [StreamedKey(each, Traffic.fragments) for each in self._secrets]

    def hidden_in_reply(self, lines: bytes) -> bytes:
        for key in self._streamed:
            lines = key.hidden_in(lines)
        return lines

    def hidden_in(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = secret.hidden_in(data)
        return data
