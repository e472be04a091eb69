"""JSON values: reading them, writing them, and JSON's own idea of equality."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from replayscope.core.wording import clip

Object = dict[str, Any]

MAX_DEPTH = 200
UNDECODABLE = (ValueError, RecursionError)
"""Everything that msgspec raises for bad JSON."""

_ESCAPE = re.compile(
    rb"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2})|\\)"
)
_decode_any = msgspec.json.Decoder().decode
skim = msgspec.json.Decoder(msgspec.Raw).decode
"""Checks that bytes are JSON without building anything."""
dumps = msgspec.json.Encoder().encode


def dumps_to_keep(value: Any) -> bytes:
    """What `dumps` returns may hold on to half as much memory again as it uses."""
    return memoryview(dumps(value)).tobytes()


def repair(data: bytes | msgspec.Raw) -> bytes:
    """Put U+FFFD for lone surrogates and broken UTF-8, which no encoder downstream accepts."""
    text = bytes(data).decode(errors="replace").encode()
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], text)


def decode_repairing[T](decode: Callable[[Any], T], data: bytes | msgspec.Raw) -> T:
    try:
        return decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        return decode(repair(data))


def loads(data: bytes | msgspec.Raw) -> Any:
    value = decode_repairing(_decode_any, data)
    if len(data) > 2 * MAX_DEPTH and _too_deep(value):
        raise ValueError(f"JSON is nested more than {MAX_DEPTH} levels deep")
    return value


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder)
            if type(item) in (dict, list)
        ]
    return bool(level)


def load_object(data: bytes | msgspec.Raw) -> Object | None:
    """The JSON object in `data`, or None if that is not what it holds."""
    try:
        value = loads(data)
    except UNDECODABLE:
        return None
    return value if isinstance(value, dict) else None


def compact(value: Any) -> str:
    return dumps(value).decode()


def pretty(value: Any) -> str:
    return msgspec.json.format(dumps(value)).decode()


def chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


class FieldChange(msgspec.Struct, frozen=True):
    """One difference between two JSON values. A side that lacks the field is unset."""

    path: str
    before: Any = msgspec.UNSET
    after: Any = msgspec.UNSET

    @property
    def sides(self) -> list[str]:
        values = (self.before, self.after)
        return ["(absent)" if each is msgspec.UNSET else clip(compact(each)) for each in values]

    def __str__(self) -> str:
        return f"{self.path or 'value'}: {' → '.join(self.sides)}"


def field_changes(before: Any, after: Any, path: str = "") -> Iterator[FieldChange]:
    """Where two JSON values differ. Key order does not count, and `1` is not `true`."""
    absent = msgspec.UNSET
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path else key
            yield from field_changes(before.get(key, absent), after.get(key, absent), inner)
    elif isinstance(before, list) and isinstance(after, list):
        for index in range(max(len(before), len(after))):
            yield from field_changes(
                before[index] if index < len(before) else absent,
                after[index] if index < len(after) else absent,
                f"{path}[{index}]",
            )
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield FieldChange(path, before, after)


def same_json(one: Any, other: Any) -> bool:
    return next(field_changes(one, other), None) is None


def objects_in(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
