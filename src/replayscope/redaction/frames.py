"""Rewrites the content of a payload, and leaves its structure as it is."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from replayscope.core.json_values import UNDECODABLE, decode_repairing, dumps, loads
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import BLOCK_FIELDS, NOTE_FIELDS, Dialect
from replayscope.framing.json_lines import NOTE_PREFIX
from replayscope.framing.sse import DONE
from replayscope.redaction.growth import MaskedFragment
from replayscope.redaction.names import judge_name
from replayscope.redaction.spans import Search
from replayscope.redaction.strings import unescaped

TextMapping = Callable[[bytes, int], bytes]
"""Given a text and where in it content begins, returns what it becomes."""
_PART_TYPES = frozenset({"text", "image", "document", "input_text", "output_text", "input_image"})
_VALUE_FIELDS = ("value", "numberValue")
_QUOTE, _BRACE, _BRACKET = _OPENINGS = b'"{['


class _Field(Struct):
    inner: dict[str, _Field] = {}
    role: Literal["content", "structure", "fragment", "echo"] = "content"


class _TypeAlone(Struct, gc=False):
    type: str = ""


_CONTENT = _Field()
_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode
_decode_types = msgspec.json.Decoder(list[_TypeAlone]).decode


@cache
def _tree(
    structure: Iterable[str], fragments: Iterable[str] = (), echoes: Iterable[str] = ()
) -> _Field:
    root = _Field()
    for role, paths in (("structure", structure), ("fragment", fragments), ("echo", echoes)):
        for path in paths:
            field = root
            for name in path.split("."):
                field = field.inner.setdefault(name, _Field())
            field.role = role  # type: ignore[assignment]
    return root


def hinted(payloads: Sequence[Payload], hint: Search) -> list[int]:
    """The payloads that hold a hint. Most hold none, and are never decoded."""
    joined, found = b"\n".join(payloads), []
    match = hint(joined, 0)
    ends = list(accumulate(len(each) + 1 for each in payloads)) if match else []
    while match:
        found.append(bisect_right(ends, match.start()))
        match = hint(joined, ends[found[-1]])
    return found


def holding(payloads: Sequence[Payload], matches: Callable[[bytes], bool]) -> list[int]:
    """The payloads with a string or a number that matches. Each different one is tried once."""
    # Spelt this way, every quote mark that is left opens or closes a string.
    parts = [
        bytes(each).replace(rb"\\", rb"\u005c").replace(rb"\"", rb"\u0022").split(b'"')
        for each in payloads
    ]
    matching = {
        part for part in set().union(*parts) if rb"\u0022" in part or matches(unescaped(part))
    }
    return [index for index, held in enumerate(parts) if not matching.isdisjoint(held)]


class Rewrite:
    """One frame's rewriting."""

    def __init__(self, change: TextMapping, pieces: list[MaskedFragment]) -> None:
        self._change, self._pieces = change, pieces
        self._unused = pieces[:]
        self._has_echo = False
        self._heading: re.Pattern[bytes] | None = None

    @property
    def left_a_secret(self) -> bool:
        """Whether a fragment that had to change was not where the dialect says."""
        return any(piece != masked for piece, masked in self._unused)

    def payload(self, dialect: type[Dialect], event: str, data: Payload) -> bytes | None:
        """The payload anew, if anything in it changes."""
        raw = bytes(data).strip()
        if raw.strip(b'"') == DONE:
            return None
        is_note, self._heading = event.startswith(NOTE_PREFIX), dialect.heading
        tree = (
            _tree(NOTE_FIELDS)
            if is_note
            else _tree(dialect.structure, dialect.fragments, dialect.echoes)
        )
        try:
            changed = self._value(raw, tree)
        except UNDECODABLE:
            changed = self._change(raw, 0)
        if changed == raw:
            return None
        return _without_echoes(changed, tree) if self._has_echo else changed

    def _value(self, raw: bytes, field: _Field) -> bytes:
        opening = raw[0] if raw else None
        if opening == _QUOTE:
            text = raw[1:-1] if raw.isascii() and b"\\" not in raw else loads(raw).encode()
            changed = self._piece(text) if field.role == "fragment" else None
            if changed is None:
                head = self._heading and self._heading.match(text)
                changed = self._change(text, head.end() if head else 0)
            return raw if changed == text else dumps(changed.decode(errors="replace"))
        if opening == _BRACKET and (field.inner or _is_parts(raw)):
            items = list(map(bytes, _decode_items(raw)))
            field = field if field.inner else _tree(BLOCK_FIELDS)
            new = [self._value(item, field) for item in items]
            return raw if new == items else b"[%s]" % b",".join(new)
        if opening == _BRACE and field.inner:
            return self._members(raw, field)
        if field.role == "fragment" and opening == _BRACE:
            self._piece(dumps(loads(raw)))  # It came whole, as a value and not as text.
        return self._change(raw, 0)

    def _members(self, raw: bytes, field: _Field) -> bytes:
        members, edits = decode_repairing(_decode_members, raw), {}
        fields = field.inner
        for name, value in members.items():
            inner = fields.get(name, _CONTENT)
            if inner.role in ("structure", "echo"):
                self._has_echo |= inner.role == "echo"
                continue
            old = bytes(value)
            label = _label(name) if name not in _VALUE_FIELDS else _label_beside(members)
            if name == "jsonPath" and old[0] == _QUOTE:  # A preview names the argument too.
                self._piece(loads(old).removeprefix("$.").encode())
            if label and inner is _CONTENT and judge_name(label):
                self._piece(old)
                new = self._change(b"{%s:%s}" % (label, old), len(label) + 2)[len(label) + 2 : -1]
            elif (old[0] in _OPENINGS and len(old) > 2) or name == "content":
                new = self._value(old, inner)
            else:
                continue  # A count, a position or a flag.
            if new != old:
                edits[name] = Raw(new)
        return dumps(members | edits) if edits else raw

    def _piece(self, text: bytes) -> bytes | None:
        """A frame may hold a fragment twice, or in parts, and two of its fragments may be equal."""
        candidates = [*self._unused, *self._pieces]
        equal = (each for each in candidates if each[0] == text)
        found = next(equal, None) or next((each for each in candidates if text in each[0]), None)
        if found is None or not text:
            return None
        if found in self._unused:
            self._unused.remove(found)
        start = found[0].index(text)
        return found[1][start : start + len(text)]


@lru_cache(maxsize=1024)
def _label(name: str) -> bytes | None:
    """A field's name as JSON, if it is a secret's."""
    return dumps(name) if judge_name(name.encode()) else None


def _label_beside(members: dict[str, Raw]) -> bytes | None:
    """What a value is called, as in a header, a JSON Patch or an argument at a path."""
    if "name" in members:
        return bytes(members["name"])
    path = bytes(members.get("path") or members.get("jsonPath") or b"")
    return b'"%s"' % last[1] if (last := re.search(rb"([\w-]+)\W*$", path)) else None


def _is_parts(raw: bytes) -> bool:
    """Whether content is a list of blocks in its turn, as a tool's result may be."""
    try:
        return b'"type"' in raw and all(part.type in _PART_TYPES for part in _decode_types(raw))
    except UNDECODABLE:
        return False


def _without_echoes(raw: bytes, field: _Field) -> bytes:
    if field.role == "echo":
        return b"null"
    if not field.inner or raw[0] not in b"{[":
        return raw
    if raw[0] == _BRACKET:
        return dumps([Raw(_without_echoes(bytes(item), field)) for item in _decode_items(raw)])
    return dumps(
        {
            name: Raw(_without_echoes(bytes(value), field.inner.get(name, _CONTENT)))
            for name, value in decode_repairing(_decode_members, raw).items()
        }
    )
