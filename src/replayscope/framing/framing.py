"""What every way of packing frames into bytes has to offer, and the limits that they share."""

from typing import Protocol

import msgspec

from replayscope.core.json_values import UNDECODABLE, decode_repairing, skim
from replayscope.core.model.frames import Batch, Origin

MAX_FRAME_BYTES = 256 * 2**20
MAX_DOCUMENT_BYTES = 2**30
CR, LF = b"\r\n"
"""As numbers, which `in` finds several times faster than one-byte strings."""


class Framing(Protocol):
    limit: int

    def cut(self, data: bytearray, start: int) -> int:
        """The length of the whole frames at the front of `data`. None ends before `start`."""

    def split(self, block: bytes) -> Batch:
        """The frames in a block that `cut` gave, or that the end of the input did."""

    def lines(self, block: bytes) -> list[int]:
        """The line, counted from 0, on which each of those frames begins."""

    def whole_at_end(self, rest: bytes) -> tuple[int, bool]:
        """How much of what is left at the end of the input can be read, and whether it is torn."""


def decode_origin(data: bytes | msgspec.Raw) -> Origin | None:
    """As our own recordings and SSE exports write it."""
    try:
        origin = msgspec.json.decode(data, type=Origin)
    except UNDECODABLE:
        return None
    return origin if origin != Origin() else None


def unix_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if CR in block else block


def is_json(data: bytes) -> bool:
    try:
        decode_repairing(skim, data)
    except UNDECODABLE:
        return False
    return True
