"""What a content block is, whatever its type."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from replayscope.core.json_values import UNDECODABLE, Object, decode_repairing, dumps, loads, pretty

HUGE = 2**18
"""The size from which a screen that shows only a block's start must not work on all of it."""
_TEXT_BLOCKS = re.compile(rb'\[\s*\{\s*"(?:type"\s*:\s*")?text"').match
_IDENTITY_FIELDS = {"thinking": "signature", "tool_use": "id", "tool_result": "tool_use_id"}


def decode_blocks(content: bytes) -> list[Any]:
    try:
        blocks: list[Any] = loads(content)
    except UNDECODABLE as error:
        return [{"type": "unreadable", "reason": str(error)}]
    return blocks


def objects(blocks: list[Any]) -> list[Object]:
    """The blocks, with any stray value wrapped so that it can be shown like the rest."""
    return [block if isinstance(block, dict) else {"value": block} for block in blocks]


def string_field(block: Object, name: str) -> str | None:
    value = block.get(name)
    return value if isinstance(value, str) else None


def type_of(block: Object) -> str:
    return string_field(block, "type") or "unknown"


def is_call(block_type: str) -> bool:
    return block_type.endswith("tool_use")


def is_result(block_type: str) -> bool:
    return block_type.endswith("tool_result")


def identity_field(block: Object) -> str | None:
    """The field that tells this block from its siblings in a later snapshot, if it has one."""
    return _IDENTITY_FIELDS.get(type_of(block))


def identity(block: Object) -> tuple[str, str] | None:
    name = identity_field(block)
    value = name and string_field(block, name)
    return (type_of(block), value) if value else None


def text_of(blocks: list[Any], separator: str = "") -> str:
    """The text that a reader sees: no thinking and no tools."""
    return separator.join(
        string_field(block, "text") or "" for block in objects(blocks) if type_of(block) == "text"
    )


def body_of(block: Object) -> tuple[str, bool]:
    """The block's substance as text, and whether that text is JSON."""
    kind = type_of(block)
    if is_call(kind):
        value = block.get("input")
    elif is_result(kind) or kind in ("reminder", "compaction"):
        value = block.get("content")
    elif kind in ("text", "thinking"):
        value = block.get(kind, "")
    else:
        value = {key: item for key, item in block.items() if key != "type"} or ""
    if isinstance(value, list) and value and all(type_of(b) == "text" for b in objects(value)):
        value = text_of(value, "\n")
    return (value, False) if isinstance(value, str) else (pretty(value), True)


class Outline(msgspec.Struct, gc=False):
    """A block with its bulk left as bytes, for work that visits every block of a history."""

    type: str = "unknown"
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    text: Raw = Raw()
    thinking: Raw = Raw()
    input: Raw = Raw()
    content: Raw = Raw()

    @property
    def body(self) -> Raw:
        return self.text or self.thinking or self.input or self.content


class _Text(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""


_decode_texts = msgspec.json.Decoder(list[_Text]).decode
_decode_string = msgspec.json.Decoder(str).decode
_decode_outlines = msgspec.json.Decoder(list[Outline]).decode


def outlines(content: bytes) -> list[Outline]:
    try:
        return _decode_outlines(content)
    except UNDECODABLE:
        return [_outline_of(block) for block in objects(decode_blocks(content))]


@lru_cache(maxsize=8)
def _latest_outlines(content: bytes) -> list[Outline]:
    return outlines(content)


def outline_at(content: bytes, position: int) -> Outline:
    """One block. Asking for each of a message's thousands in turn decodes it only once."""
    return _latest_outlines(content)[position]


def _outline_of(block: Object) -> Outline:
    names = [string_field(block, name) for name in ("id", "name", "tool_use_id")]
    outline = Outline(type_of(block), names[0], names[1], names[2], block.get("is_error") is True)
    for name in ("text", "thinking", "input", "content"):
        if name in block:
            setattr(outline, name, Raw(dumps(block[name])))
    return outline


def text_in(content: bytes) -> str:
    """The text blocks of undecoded content, joined."""
    try:
        return "".join([each.text for each in _decode_texts(content) if each.type == "text"])
    except UNDECODABLE:
        return "".join([plain(each.text) for each in outlines(content) if each.type == "text"])


@lru_cache(maxsize=64)
def bodies(content: bytes) -> list[tuple[Outline, str, bool]]:
    """Each block with `body_of` it, but for huge JSON, which is left for `indented`."""
    found = []
    decoded: list[Object] = []
    for position, outline in enumerate(outlines(content)):
        data = bytes(outline.body)
        is_known = (
            outline.type in ("text", "thinking") or is_call(outline.type) or is_result(outline.type)
        )
        if is_known and data.startswith(b'"'):
            found.append((outline, plain(outline.body), False))
        elif is_known and len(data) > HUGE and not _TEXT_BLOCKS(data):
            one_line = plain(outline.body) if b"\n" in data else data.decode(errors="replace")
            found.append((outline, one_line, True))
        elif is_known and data.startswith(b"{") and b"\\u" not in data:
            found.append((outline, msgspec.json.format(data).decode(errors="replace"), True))
        else:
            decoded = decoded or objects(decode_blocks(content))
            found.append((outline, *body_of(decoded[min(position, len(decoded) - 1)])))
    return found


@lru_cache(maxsize=4)
def indented(text: str) -> str:
    """JSON text as `body_of` gives it. If it cannot be decoded, as it stands."""
    try:
        return pretty(loads(text.encode()))
    except UNDECODABLE:
        return text


def plain(value: Raw) -> str:
    """A string as its text, and any other JSON on one line."""
    data = bytes(value)
    if data.startswith(b'"'):
        return decode_repairing(_decode_string, data)
    return msgspec.json.format(data, indent=-1).decode(errors="replace") if data else ""
