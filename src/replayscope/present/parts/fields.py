"""Any JSON value as labelled lines."""

import re
from typing import Any

from replayscope.core.json_values import compact
from replayscope.core.model.blocks import HUGE
from replayscope.core.wording import clip
from replayscope.present.parts.part import Part
from replayscope.present.text import size_text

_ENCODED = re.compile(r"(?<![\w+/-])[A-Za-z0-9+/_-]{200,}+={0,2}")
_LIKE_JSON = re.compile(r"true|false|null|-?[0-9]+(?:\.[0-9]+)?").fullmatch
_LETTERS_OF_DNA = re.compile("[ACGTUN]+").fullmatch
_DEEPEST = 12


def without_encoded_data(text: str) -> str:
    """Base64 tells a reader nothing but its size."""

    def named(found: re.Match[str]) -> str:
        start = found[0][:200]
        is_encoded = len(set(start)) > 3 and start.lower() != start and not _LETTERS_OF_DNA(start)
        return f"‹{size_text(len(found[0]) * 0.75)} of encoded data›" if is_encoded else found[0]

    if len(text) < 200:
        return text
    may_hold_any = len(text) < HUGE or _ENCODED.search(text[:2000]) or _ENCODED.search(text[-2000:])
    return _ENCODED.sub(named, text) if may_hold_any else text


def is_simple(value: Any) -> bool:
    kind = type(value)
    if kind is list:
        return not any(type(each) in (dict, list) for each in value)
    return kind is not dict or not value


def simple_text(value: Any, *, in_list: bool = False) -> str:
    """A string has quotes only where it could be taken for something else."""
    kind = type(value)
    if kind is str and value and not (_LIKE_JSON(value) or (in_list and "," in value)):
        return without_encoded_data(value)
    if kind is list and value and is_simple(value):
        return ", ".join(simple_text(each, in_list=True) for each in value)
    return str(value) if kind is int else compact(value)


def _write(value: Any, first: str, indent: str, lines: list[str]) -> None:
    """`first` stands before its first line, and `indent` before the others."""
    if len(indent) > 2 * _DEEPEST or is_simple(value):
        lines.append(first + simple_text(value).rstrip("\n").replace("\n", f"\n{indent}"))
        return
    deeper = f"{indent}  "
    if isinstance(value, list):
        for item in value:
            _write(item, f"{first}- ", deeper, lines)
            first = indent
        return
    for name, inner in value.items():
        if inner and (name == "signature" or name.startswith("encrypted_")):
            lines.append(f"{first}{name}: ‹sealed›")
        elif is_simple(inner) and "\n" not in (text := simple_text(inner).rstrip("\n")):
            lines.append(f"{first}{name}: {text}")
        else:
            lines.append(f"{first}{name}:")
            _write(inner, deeper, deeper, lines)
        first = indent


def fields(value: Any, label: str = "", glance: int = 0) -> Part:
    lines: list[str] = []
    _write(value, "", "", lines)
    return Part("fields", "\n".join(lines), label, glance)


def gist(value: Any, length: int = 100) -> str:
    """On one line."""
    if not isinstance(value, dict):
        return clip(simple_text(value), length)
    said = (
        f"{name}: {simple_text(inner) if is_simple(inner) else '…'}"
        for name, inner in value.items()
    )
    return clip(", ".join(said), length)
