"""Finds the recorded exchange that a request repeats, or says how it differs from the nearest."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from replayscope.capture.exchanges import RecordedExchange
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import (
    UNDECODABLE,
    FieldChange,
    compact,
    field_changes,
    loads,
    same_json,
)
from replayscope.core.wording import clip, count_of, shared_start
from replayscope.dialects.traffic.repeats import Fields, split
from replayscope.net.proxy.credentials import masked_url, without_logins
from replayscope.net.proxy.framing import request_apart

_ALWAYS_NEW = ("idempotency_key",)
_MOST_CHANGES = 8
_PATH = re.compile(r"(?:\$?\.)?[^.\[\]$]+(?:\.[^.\[\]]+|\[(?:\d+|\*)\])*")


class Question(NamedTuple):
    method: str
    path: str
    query: dict[str, list[str]]
    body: Any

    def has_path_of(self, asked: Question) -> bool:
        """The recorded one may begin with the upstream's own path."""
        return self.method == asked.method and self.path.endswith(asked.path.removeprefix("/v1"))


def _without(value: Any, path: Sequence[str]) -> Any:
    if not isinstance(value, dict | list):
        return value
    items = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {
        key: _without(inner, path[1:]) if path[0] in ("*", str(key)) else inner
        for key, inner in items
        if len(path) > 1 or path[0] not in ("*", str(key))
    }
    return kept if isinstance(value, dict) else list(kept.values())


def _described(change: FieldChange) -> str:
    """Long texts are shown from where they part."""
    if not (isinstance(change.before, str) and isinstance(change.after, str)):
        return str(change)
    start = max(0, shared_start(change.before, change.after) - 20)
    texts = (
        "…" * bool(start) + each[start : start + 200] for each in (change.before, change.after)
    )
    return f"{change.path or 'body'}: {' → '.join(clip(compact(each), 100) for each in texts)}"


class Matcher:
    def __init__(self, exchanges: list[RecordedExchange], ignore: Iterable[str]) -> None:
        paths = [*ignore, *_ALWAYS_NEW]
        if not all(map(_PATH.fullmatch, paths)):
            raise ReplayscopeError("a field to ignore looks like metadata.user_id or input[*].id")
        self._ignored = [re.findall(r"[^.\[\]]+", path.removeprefix("$")) for path in paths]
        decode = cache(loads)  # So that what requests repeat is held once.
        self._all = {
            each: self.question(each.method, each.url, each.sent, decode) for each in exchanges
        }
        self.unused = dict(self._all)

    def question(
        self, method: str, url: str, sent: Fields | bytes, decode: Callable[[bytes], Any] = loads
    ) -> Question:
        parts, query = urlsplit(masked_url(url)), dict[str, list[str]]()
        for name, value in parse_qsl(parts.query, keep_blank_values=True):
            if [name] not in self._ignored:
                query.setdefault(name, []).append(value)
        return Question(method, unquote(parts.path), query, self._body(sent, decode))

    def _body(self, sent: Fields | bytes, decode: Callable[[bytes], Any]) -> Any:
        try:
            if isinstance(sent, bytes):
                sent = without_logins((request_apart(sent) or (split(sent),))[0])
            value = {
                name: decode(raw) if isinstance(raw, bytes) else list(map(decode, raw))
                for name, raw in sent.items()
            }
        except UNDECODABLE:
            data = sent if isinstance(sent, bytes) else repr(sent).encode()
            boundary = data.partition(b"\r\n")[0] if data.startswith(b"--") else b"\0"
            return data.replace(boundary, b"--").decode("latin-1")  # A form's is random.
        for path in self._ignored:
            value = _without(value, path)
        return value

    def find(self, asked: Question) -> RecordedExchange | None:
        equal = (
            exchange
            for is_exact in (True, False)
            for exchange, known in self.unused.items()
            if (known[:2] == asked[:2] if is_exact else known.has_path_of(asked))
            and known[2:] == asked[2:]
            and same_json(known.body, asked.body)
        )
        return next(equal, None)

    def why_not(self, asked: Question) -> str:
        def changes(known: Question) -> list[FieldChange]:
            found = field_changes(known.body, asked.body)
            return [*field_changes(known.query, asked.query, "query"), *islice(found, 200)]

        name = f"{asked.method} {clip(asked.path, 200)}"
        alike = {e: changes(known) for e, known in self._all.items() if known.has_path_of(asked)}
        if not alike:
            known = dict.fromkeys(f"{each.method} {each.path}" for each in self._all.values())
            return f"{name} was never recorded; the recording has {clip(', '.join(known), 300)}"
        if times := sum(not each for each in alike.values()):
            return f"{name} was recorded {count_of(times, 'time')}, and is now sent once more"
        nearest = min(alike, key=lambda each: (len(alike[each]), each not in self.unused))
        found = alike[nearest]
        lines = [*map(_described, found[:_MOST_CHANGES]), *["…"] * (len(found) > _MOST_CHANGES)]
        head = f"{name} differs from exchange {nearest.number}, the nearest (recorded → sent):"
        return "\n  ".join([head, *lines])
