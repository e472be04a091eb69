"""Any JSON value as labelled lines."""

import re
from collections.abc import Iterator
from typing import Any

from replayscope.core.json_values import compact
from replayscope.core.model.blocks import HUGE
from replayscope.core.wording import clip
from replayscope.present.parts.part import Part
from replayscope.present.text import size_text

_ENCODED = re.compile(r"(?<![\w+/-])[A-Za-z0-9+/_-]{200,}+={0,2}")
_SEALED = re.compile(r"^encrypted_|^signature$")
_DEEPEST = 12


def without_encoded_data(text: str) -> str:
    """Base64 tells a reader nothing but its size."""

    def named(found: re.Match[str]) -> str:
        start = found[0][:200]
        is_encoded = len(set(start)) > 12 and start not in (start.lower(), start.upper())
        return f"‹{size_text(len(found[0]) * 0.75)} of encoded data›" if is_encoded else found[0]

    may_hold_any = len(text) < HUGE or _ENCODED.search(text[:2000]) or _ENCODED.search(text[-2000:])
    return _ENCODED.sub(named, text) if len(text) >= 200 and may_hold_any else text


def is_simple(value: Any) -> bool:
    is_nested = isinstance(value, dict) or (
        isinstance(value, list) and any(isinstance(each, dict | list) for each in value)
    )
    return not value or not is_nested


def simple_text(value: Any) -> str:
    if isinstance(value, list) and value and is_simple(value):
        return ", ".join(map(simple_text, value))
    return without_encoded_data(value) if isinstance(value, str) and value else compact(value)


def _lines(value: Any, depth: int) -> Iterator[str]:
    if is_simple(value) or depth > _DEEPEST:
        yield from simple_text(value).rstrip("\n").split("\n")
    elif isinstance(value, list):
        for item in value:
            for number, line in enumerate(_lines(item, depth + 1)):
                yield f"{'  ' if number else '- '}{line}"
    else:
        for name, inner in value.items():
            lines = ["‹sealed›"] if inner and _SEALED.search(name) else [*_lines(inner, depth + 1)]
            if len(lines) == 1 and is_simple(inner):
                yield f"{name}: {lines[0]}"
            else:
                yield from (f"{name}:", *(f"  {line}" for line in lines))


def fields(value: Any, label: str = "", glance: int = 0) -> Part:
    return Part("fields", "\n".join(_lines(value, 0)), label, glance)


def gist(value: Any, length: int = 100) -> str:
    """On one line."""
    if not isinstance(value, dict):
        return clip(simple_text(value), length)
    said = (
        f"{name}: {simple_text(inner) if is_simple(inner) else '…'}"
        for name, inner in value.items()
    )
    return clip(", ".join(said), length)
