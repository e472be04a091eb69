"""JSON that does not keep to one value a line: arrays, pretty-printed pages, and HAR files."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Raw

from replayscope.core.json_values import UNDECODABLE, load_object, repair, skim
from replayscope.core.model.frames import Batch, Payload
from replayscope.framing.framing import MAX_DOCUMENT_BYTES
from replayscope.framing.json_lines import FORMAT, is_wrapper, unwrap

HTTP_HEAD = re.compile(rb"(?<![^\n}\]])HTTP/[\d.]+ \d{3}[^\r\n]*\r?\n(?:[^\r\n]+\r?\n)*\r?\n")
_decode_values = msgspec.json.Decoder(Raw).decode_lines
_decode_array = msgspec.json.Decoder(list[Raw]).decode
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")


class Documents:
    limit = MAX_DOCUMENT_BYTES

    def __init__(self) -> None:
        self._latest: tuple[bytes, list[Payload], bool] = (b"", [], False)

    def cut(self, data: bytearray, start: int) -> int:
        return 0

    def _values(self, block: bytes) -> tuple[list[Payload], bool]:
        if self._latest[0] is not block:
            values, torn = _values(block)
            first = values[0] if values and len(values[0]) < 2**16 else b""
            is_recording = (load_object(first) or {}).get("format") == FORMAT
            self._latest = (block, values[is_recording:], torn)
        return self._latest[1:]

    def split(self, block: bytes) -> Batch:
        values, _ = self._values(block)
        if values and len(values[0]) < 2**20 and is_wrapper(load_object(values[0]) or {}):
            return unwrap(values)
        return Batch([""] * len(values), values)

    def lines(self, block: bytes) -> list[int]:
        values, _ = self._values(block)
        numbers, position, line = [], 0, 0
        for value in values:
            found = max(position, block.find(value, position))
            line += block.count(b"\n", position, found)
            numbers.append(line)
            position = found + 1
        return numbers

    def whole_at_end(self, rest: bytes) -> tuple[int, bool]:
        values, torn = self._values(rest)
        return len(rest) if values else 0, torn


def _values(block: bytes) -> tuple[list[Payload], bool]:
    """The objects in the block, with arrays opened, and whether it ends inside one."""
    for attempt in (bytes, lambda data: repair(HTTP_HEAD.sub(b"", data))):
        block = attempt(block)
        with suppress(*UNDECODABLE):
            values: list[Payload] = []
            for value in _decode_values(block):
                values += _decode_array(value) if memoryview(value)[0] == ord("[") else [value]
            return values, False
    pieces = list(_salvage(block.decode()))
    torn = bool(pieces) and not pieces[-1][1] and _is_cut_short(pieces[-1][0])
    return [text.encode() for text, _ in (pieces[:-1] if torn else pieces)], torn


def _is_cut_short(text: str) -> bool:
    try:
        skim(text)
    except UNDECODABLE as error:
        return "truncated" in str(error)
    return False


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")


def why_not_json(block: bytes) -> str | None:
    """What is wrong with a document that nothing could be read from."""
    try:
        json.JSONDecoder(parse_constant=_refuse).raw_decode(block.decode(errors="replace"))
    except UNDECODABLE as error:
        return str(error)
    return None


def _salvage(text: str) -> Iterator[tuple[str, bool]]:
    """Each value and whether it is whole. After damage, go on at the next one indented alike."""
    position, scan = 0, json.JSONDecoder().scan_once  # type: ignore[attr-defined]
    while (gap := _BETWEEN_VALUES.match(text, position)) and (start := gap.end()) < len(text):
        indent = text[position:start].rpartition("\n")[2].lstrip("[")
        sibling = text.find(f"\n{indent}{{", start) if not indent.strip() else start
        # A failure's message counts lines from the start of its text, so that text is kept short.
        piece = text[start:sibling] if sibling > start else None
        try:
            length = scan(piece, 0)[1] if piece else scan(text, start)[1] - start
        except (*UNDECODABLE, StopIteration):
            position = sibling if piece else len(text)
            yield text[start:position], False
        else:
            position = start + length
            yield text[start:position], True
