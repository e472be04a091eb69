"""Each request repeats the conversation. This takes the repeated parts out, and puts them back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw
from xxhash import xxh3_128_intdigest as digest

from replayscope.core.json_values import Object, dumps

Fields = dict[str, bytes | list[bytes]]
"""A request's fields as JSON, with a list as its items."""
_WORTH_A_REFERENCE = 48
_MOST_PIECES, _MOST_REQUESTS = 200_000, 2_000
"""What a recorder remembers, however long it runs."""
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode


class Repeat(NamedTuple):
    """A field of an earlier exchange's request, or its items `start` to `stop`, placed `at`."""

    field: str
    exchange: int
    at: int | None = None
    start: int = 0
    stop: int = 0


def split(body: bytes) -> Fields:
    return {
        name: list(map(bytes, _decode_items(raw))) if memoryview(raw)[0] == ord("[") else bytes(raw)
        for name, raw in _decode_fields(body).items()
    }


def join(fields: Fields) -> bytes:
    return dumps(
        {
            name: Raw(value if isinstance(value, bytes) else b"[%s]" % b",".join(value))
            for name, value in fields.items()
        }
    )


def restored(new: Object, repeats: list[Repeat], earlier: Mapping[int, Object]) -> Object:
    """For `Fields` or for values. What is repeated is shared with the earlier request."""
    whole = dict(new)
    for field, exchange, at, start, stop in repeats:
        source: Any = earlier.get(exchange, {}).get(field)
        are_lists = isinstance(source, list) and isinstance(whole.get(field), list)
        if source is None or (at is not None and not (are_lists and stop <= len(source))):
            raise ValueError(f"it repeats a part of exchange {exchange}, which is missing")
        items = whole.get(field, [])
        whole[field] = source if at is None else items[:at] + source[start:stop] + items[at:]
    return whole


class Memory:
    """Digests of the latest requests."""

    def __init__(self) -> None:
        self._requests: dict[int, dict[str, list[int]]] = {}
        self._places: dict[tuple[str, int], tuple[int, int]] = {}
        self._pieces = 0

    def without_repeats(
        self, exchange: int, fields: Fields, session: str | None = None
    ) -> tuple[Fields, list[Repeat]]:
        """Sessions are read apart, so none refers to another."""
        seed = digest((session or "").encode()) % 2**63
        new: Fields = {}
        repeats: list[Repeat] = []
        digests = self._requests[exchange] = {}
        for name, value in fields.items():
            if isinstance(value, list):
                digests[name] = [digest(item, seed) for item in value]
                new[name] = self._new_items(name, value, digests[name], repeats)
            elif len(value) >= _WORTH_A_REFERENCE:
                digests[name] = [digest(value, seed + 1)]
                place = self._places.get((name, digests[name][0]))
                new[name] = b"null" if place else value
                repeats += [Repeat(name, place[0])] if place else []
            else:
                new[name] = value
        for name, own in digests.items():
            self._places |= {(name, each): (exchange, n) for n, each in enumerate(own)}
            self._pieces += len(own)
        while self._pieces > _MOST_PIECES or len(self._requests) > _MOST_REQUESTS:
            self._forget(next(iter(self._requests)))
        return new, repeats

    def _new_items(
        self, name: str, items: list[bytes], digests: list[int], repeats: list[Repeat]
    ) -> list[bytes]:
        new, at = [], 0
        while at < len(items):
            exchange, start = self._places.get((name, digests[at]), (0, 0))
            held = self._requests[exchange][name] if exchange else []
            count, most = 0, min(len(items) - at, len(held) - start)
            while count < most and digests[at + count] == held[start + count]:
                count += 1
            if sum(map(len, items[at : at + count])) < _WORTH_A_REFERENCE:
                new.append(items[at])
                at += 1
            else:
                repeats.append(Repeat(name, exchange, at, start, start + count))
                at += count
        return new

    def _forget(self, exchange: int) -> None:
        for name, digests in self._requests.pop(exchange).items():
            self._pieces -= len(digests)
            for each in digests:
                if self._places.get((name, each), (0, 0))[0] == exchange:
                    del self._places[name, each]
