"""Masks a key that a model spells out over several deltas.

No frame is held back, so the key's start is already written by the time that it is known.
"""

import re
from functools import cache

from replayscope.dialects.dialect import Paths
from replayscope.net.settings import Secret


@cache
def _pieces(fragments: Paths) -> re.Pattern[bytes]:
    names = "|".join(sorted({path.rpartition(".")[2] for path in fragments}))
    return re.compile(rb'("(%s)": ?")((?:[^"\\]++|\\.)++)' % names.encode())


class StreamedKey:
    """Takes the lines of one stream, in order. `fragments` says where its text comes in pieces."""

    def __init__(self, secret: Secret, fragments: Paths) -> None:
        self._secret, self._pieces = secret, _pieces(fragments)
        self._tails: dict[bytes, bytes] = {}

    def hidden_in(self, lines: bytes) -> bytes:
        lines = self._secret.hidden_in(lines)
        return self._pieces.sub(self._hidden, lines) if self._secret.start else lines

    def _hidden(self, found: re.Match[bytes]) -> bytes:
        opening, name, piece = found.groups()
        tail, start, size = self._tails.get(name, b""), self._secret.start, len(self._secret.value)
        text = tail + piece
        self._tails[name] = text[1 - size :]
        if start not in text:
            return found[0]
        hidden = bytearray(text)
        for place in (each.start() for each in re.finditer(re.escape(start), text)):
            if self._secret.value.encode().startswith(so_far := text[place : place + size]):
                hidden[place + len(start) : place + size] = b"*" * (len(so_far) - len(start))
        return opening + hidden[len(tail) :]
