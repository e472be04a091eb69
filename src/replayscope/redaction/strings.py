"""Searches a text through its colour codes and inside its quoted strings, however escaped."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Protocol

from replayscope.core.json_values import UNDECODABLE, loads
from replayscope.redaction.spans import Found, Search

DISGUISES = [rb"\\u00[1-7]", rb"\\/"]
"""Escapes that could hide any other hint."""
STRING = re.compile(rb'"((?:[^"\\\n]++|\\.)*+)')
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,40}[mK]")
_ESCAPE = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_OUTSIDE_STRINGS = re.compile(
    # After a word or a digit, a quote mark closes something, or means inches.
    rb'(?:[^"\\]++|\\.?|(?:(?<=[A-Za-z]{3})|(?<=\d))"|"(?:[^"\\\n]++|\\.)*+["\n])*+'
)
_DEEPEST = 8


class Rules(Protocol):
    @property
    def hint(self) -> Search: ...

    def at(self, text: bytes, start: int, end: int) -> Iterator[Found]:
        """The secrets at a hint."""

    def after_string(self, text: bytes, start: int, end: int, value: bytes) -> Iterator[Found]:
        """The secrets that a quoted string gives away by standing before them."""


def search(text: bytes, rules: Rules, depth: int = 0) -> Iterator[Found]:
    if b"\x1b" in text and (plain := _COLOUR.sub(b"", text)) != text:
        yield from _placed(list(search(plain, rules, depth + 1)), text, _COLOUR, lambda _: 0)
        return
    position = outside = 0
    while hint := rules.hint(text, position):
        start, end = hint.span()
        position = start + 1
        if start >= outside and depth < _DEEPEST:
            outside = max(outside, text.rfind(b"\n", outside, start) + 1)
            skipped = _OUTSIDE_STRINGS.match(text, outside, position)
            outside = skipped.end() if skipped else outside
            if outside < position and (string := STRING.match(text, outside)):
                yield from in_string(string, lambda value: search(value, rules, depth + 1))
                yield from rules.after_string(text, *string.span(1), unescaped(string[1][:200]))
                position = outside = string.end() + 1
                continue
        for found in rules.at(text, start, end):
            position = max(position, found.end)
            yield found


def unescaped(spelt: bytes) -> bytes:
    """A string's value. Code has escapes that JSON lacks, and then it is taken as it is."""
    try:
        value: str | None = loads(b'"%s"' % spelt) if b"\\" in spelt else None
    except UNDECODABLE:
        value = None
    return spelt if value is None else value.encode()


def in_string(string: re.Match[bytes], find: Callable[[bytes], Iterator[Found]]) -> Iterator[Found]:
    """What is found in a string's value, placed in the text that the string stands in."""
    spelt, offset = string[1].decode(errors="replace").encode(), string.start(1)
    spelt = spelt if len(spelt) == len(string[1]) else re.sub(rb"[\x80-\xff]", b"?", string[1])
    value = unescaped(spelt)
    found = list(find(value))
    if value is not spelt:
        found = _placed(found, spelt, _ESCAPE, lambda escape: len(unescaped(escape)))
    for start, end, kind, secret, is_named, _ in found:
        yield Found(offset + start, offset + end, kind, secret, is_named, True)


def _placed(
    found: list[Found], spelt: bytes, code: re.Pattern[bytes], size: Callable[[bytes], int]
) -> list[Found]:
    """Places in a text whose codes had each become `size` bytes, as places in the original."""
    ends, shifts = [0], [0]
    for match in code.finditer(spelt) if found else ():
        shifts.append(shifts[-1] + len(match[0]) - size(match[0]))
        ends.append(match.end() - shifts[-1])

    def place(position: int, *, is_end: bool) -> int:
        passed = bisect_right(ends, position) - 1
        while is_end and passed and ends[passed] == position and code is _COLOUR:
            passed -= 1  # A colour code straight after a secret is not part of it.
        return position + shifts[passed]

    return [
        each._replace(start=place(each.start, is_end=False), end=place(each.end, is_end=True))
        for each in found
    ]
