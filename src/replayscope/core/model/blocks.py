"""What a content block is, whatever its type."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, cast

import msgspec
from msgspec import Raw

from replayscope.core.json_values import UNDECODABLE, Object, decode_repairing, dumps, loads, pretty

HUGE = 2**18
"""The size from which a screen that shows only a block's start must not work on all of it."""
_MOST_CACHED = 12 * 2**20
_TEXT_BLOCKS = re.compile(rb'\[\s*\{\s*"(?:type"\s*:\s*")?text"').match
_STRING = re.compile(b'"').match
_SERVER_ERROR = re.compile(rb'"type"\s*:\s*"\w+_error"').search
_PROSE = ("text", "thinking", "reminder", "compaction")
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


def text_of(blocks: list[Any]) -> str:
    return text_in(dumps(blocks))


def body_of(block: Object) -> str:
    """`Body.text` of a decoded block, indented if it is JSON."""
    (body,) = bodies_once(dumps([block]))
    return indented(body.text) if body.is_json else body.text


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

    @property
    def has_failed(self) -> bool:
        """A provider's own tools tell of a failure by the type of their result's content."""
        if self.is_error or self.type == "tool_result":
            return bool(self.is_error)
        return (
            is_result(self.type) and len(self.content) < 4096 and bool(_SERVER_ERROR(self.content))
        )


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


def _outline_of(block: Object) -> Outline:
    names = [string_field(block, name) for name in ("id", "name", "tool_use_id")]
    outline = Outline(type_of(block), names[0], names[1], names[2], block.get("is_error") is True)
    for name in ("text", "thinking", "input", "content"):
        if name in block:
            setattr(outline, name, Raw(dumps(block[name])))
    return outline


def text_in(content: bytes, separator: str = "") -> str:
    """The text that a reader sees in undecoded content: no thinking and no tools."""
    try:
        texts = [each.text for each in _decode_texts(content) if each.type == "text"]
    except UNDECODABLE:
        texts = [plain(each.text) for each in outlines(content) if each.type == "text"]
    return separator.join(texts)


class Body(NamedTuple):
    """A block's substance: what screens show, tables hold, diffs compare and searches look in."""

    outline: Outline
    text: str
    is_json: bool
    """Then it is on one line."""


def bodies_once(content: bytes) -> list[Body]:
    found = []
    decoded: list[Object] = []
    for position, outline in enumerate(outlines(content)):
        if outline.type in _PROSE or is_call(outline.type) or is_result(outline.type):
            value = outline.body
        else:
            decoded = decoded or objects(decode_blocks(content))
            fields = decoded[min(position, len(decoded) - 1)].copy()
            fields.pop("type", None)
            value = Raw(dumps(fields or ""))
        if _TEXT_BLOCKS(value) and all(each.type == "text" for each in outlines(bytes(value))):
            found.append(Body(outline, text_in(bytes(value), "\n"), False))
        else:
            found.append(Body(outline, plain(value), bool(value) and not _STRING(value)))
    return found


def cached_by_content[Reading: Callable[..., Any]](count: int) -> Callable[[Reading], Reading]:
    """Like `lru_cache`, for a function of a message's bytes. It keeps only a few huge ones."""

    def decorate(function: Reading) -> Reading:
        held = 0

        @lru_cache(maxsize=count)
        def cached(content: bytes, *rest: Any) -> Any:
            nonlocal held
            if len(content) > HUGE and (held := held + len(content)) > _MOST_CACHED:
                cached.cache_clear()
                held = len(content)
            return function(content, *rest)

        return cast(Reading, cached)

    return decorate


bodies = cached_by_content(64)(bodies_once)


@lru_cache(maxsize=4)
def indented(text: str) -> str:
    """JSON text over several lines. If it cannot be decoded, as it stands."""
    try:
        return pretty(loads(text.encode()))
    except UNDECODABLE:
        return text


def plain(value: Raw) -> str:
    """A string as its text, and any other JSON on one line."""
    data = bytes(value)
    if data.startswith(b'"'):
        return decode_repairing(_decode_string, data)
    if b"\\" in data and b"\\u" in data:  # So that a letter reads the same however it was spelt.
        with suppress(*UNDECODABLE):
            data = dumps(loads(data))
    is_packed = len(data) > HUGE and b'": ' not in data[:1000] and b"\n" not in data
    if data and not is_packed:
        data = msgspec.json.format(data, indent=-1)
    return data.decode(errors="replace")
