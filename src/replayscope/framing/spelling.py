"""How a frame was spelt on the wire, so that its exact bytes can be made from its content.

A spelling holds no content, so it is just as good for the frame once that is redacted.
"""

import re
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct, structs

from replayscope.core.json_values import UNDECODABLE
from replayscope.framing.framing import CR, LF, is_json

_TOKEN = re.compile(rb'(\s*)("(?:[^"\\]++|\\.)*+"|[^\s",:\[\]{}]++|\S)')
_FIELD = re.compile(rb"(?<![^\r\n])(data|event|id): ?([^\r\n]*)")
_SLOT = re.compile(rb"\{(data|event|id)\}")
_COMPACT, _INDENTS = -1, (0, 2, 4)
"""To msgspec, 0 is one line with a space after each comma and colon."""


class Spelling(Struct, frozen=True, omit_defaults=True):
    template: str = "{data}"
    """What stands around `{data}`, `{event}` and `{id}`."""
    joint: str = "\n"
    """What stands between two lines of data."""
    indent: int | None = None
    gaps: tuple[tuple[int, str], ...] = ()
    """The white space before each numbered token, in JSON that no indent describes."""

    @property
    def kind(self) -> tuple[bool, bool]:
        return "{event}" in self.template, "{id}" in self.template

    def spell(self, data: bytes, event: str = "", event_id: str | None = None) -> bytes:
        if self.indent is not None:
            with suppress(*UNDECODABLE):
                data = msgspec.json.format(data, indent=self.indent)
        elif self.gaps:
            gaps, tokens = dict(self.gaps), enumerate(_TOKEN.findall(data))
            data = b"".join(gaps.get(n, "").encode() + token for n, (_, token) in tokens)
        values = {
            b"data": data.replace(b"\n", self.joint.encode()),
            b"event": event.encode(),
            b"id": (event_id or "").encode(),
        }
        return _SLOT.sub(lambda slot: values[slot[1]], self.template.encode())


@lru_cache
def usual_spelling(kind: tuple[bool, bool], *, is_stream: bool) -> Spelling:
    fields = "id: {id}\n" * kind[1] + "event: {event}\n" * kind[0]
    return Spelling(fields + "data: {data}\n\n") if is_stream else Spelling()


def compacted(document: bytes) -> tuple[bytes, Spelling]:
    """JSON with no white space, and how to put that back."""
    data = document.strip()
    before, _, after = document.partition(data)
    around = Spelling(f"{before.decode()}{{data}}{after.decode()}")
    compact = msgspec.json.format(data, indent=_COMPACT)
    if compact == data:
        return data, around
    for indent in _INDENTS:
        if msgspec.json.format(compact, indent=indent) == data:
            return compact, structs.replace(around, indent=indent)
    tokens = enumerate(_TOKEN.findall(data))
    gaps = tuple((number, gap.decode()) for number, (gap, _) in tokens if gap)
    return compact, structs.replace(around, gaps=gaps)


def _on_one_line(data: bytes) -> tuple[bytes, Spelling]:
    is_plain = LF not in data and CR not in data and data == data.strip()
    return (data, Spelling()) if is_plain or not is_json(data) else compacted(data)


def take_apart(
    block: bytes, *, is_stream: bool, is_whole: bool
) -> tuple[str, bytes, str | None, Spelling] | None:
    """A frame's event, data, id and spelling; None unless they make exactly these bytes again."""
    with suppress(*UNDECODABLE):
        block.decode()
        if is_stream:
            found = _event_apart(block)
        else:
            data, spelling = _on_one_line(block)
            found = ("", data, None, spelling)
        if found and found[1].strip() and (is_whole or is_json(found[1])):
            return found if found[3].spell(found[1], found[0], found[2]) == block else None
    return None


def _event_apart(block: bytes) -> tuple[str, bytes, str | None, Spelling] | None:
    fields = list(_FIELD.finditer(block))
    lines = [field for field in fields if field[1] == b"data"]
    if not lines:
        return None
    start, end = lines[0].start(2), lines[-1].end(2)
    joint = block[lines[0].end(2) : lines[1].start(2)] if lines[1:] else b"\n"
    data, inner = _on_one_line(block[start:end].replace(joint, b"\n"))
    named = {field[1]: field[2].decode() for field in fields if field[1] != b"data"}
    before, after = (_FIELD.sub(_as_slot, part).decode() for part in (block[:start], block[end:]))
    spelling = structs.replace(
        inner, template=before + inner.template + after, joint=joint.decode()
    )
    return named.get(b"event", ""), data, named.get(b"id") or None, spelling


def _as_slot(field: re.Match[bytes]) -> bytes:
    return field[0].removesuffix(field[2]) + b"{%s}" % field[1] if field[2] else field[0]
