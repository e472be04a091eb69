"""Remembers the secrets that have been met, finds them again, and puts placeholders in their place.

A placeholder has as many bytes as what it hides, so that offsets still line up and drafts still
only grow.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import unquote_to_bytes

import re2

from replayscope.redaction import strings
from replayscope.redaction.finder import is_json
from replayscope.redaction.names import judge_name
from replayscope.redaction.spans import Found, Search, any_of

_PADDING = re.compile(r"(\[[a-z-]*\d+)(?:\\?\*)+(\\?\])")
_OPENING = 6
"""The bytes by which a remembered secret is looked up, and so the least that it may have."""
_LONGEST_PIECE = 4000
_WORDS = re.compile(rb"[A-Za-z]+(?:[ _./:-]+[A-Za-z]+)+")
_ENGLISH = re.compile(
    rb"(?:tions?|ments?|ings?|ators?|it(?:y|ies)|ness|[ai]ble|[ae]nces?|ive|[ai]al|ly|ed|ers?|ous|"
    rb"sql|search|script|netes|base|host|word|work)\Z"
)
_TERMS = re.compile(rb"(?i)(?:sha|base|utf-?|u?int|float|python|oauth|[hr]s|es)\d+|[\d.:/-]*")
_CAPITAL_ESCAPE = rb"\\u[0-9]{0,3}[A-F]"
_WORD_BYTE = re.compile(rb"\w")
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])\S")


def without_padding(text: str) -> str:
    """Placeholders at their shortest, for documents that people read."""
    return _PADDING.sub(r"\1\2", text)


def is_distinctive(value: bytes) -> bool:
    """Whether the same bytes elsewhere can only be the same secret, and no ordinary word."""
    if value.isdigit():
        return len(value) >= 8 and len(set(value)) > 3
    if value.isalpha():
        is_word = len(value) < 21 and value[1:].islower() and _ENGLISH.search(value)
        return len(value) >= 10 and not is_word
    if _WORDS.fullmatch(value):
        return len(value) >= 16 and not (b"_" in value and judge_name(value))
    return len(value) >= _OPENING and not _TERMS.fullmatch(value)


class Vault:
    """It must learn from all the text before it masks any: a secret may be named only later."""

    def __init__(self) -> None:
        self._kinds: dict[bytes, str] = {}
        self._numbers: dict[bytes, int] = {}
        self._spellings: dict[bytes, bytes] = {}
        """Each way of writing a secret that is looked for everywhere, and that secret."""
        self._lengths: dict[bytes, set[int]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._kinds

    @property
    def count(self) -> int:
        """How many different secrets have been replaced."""
        return len(self._numbers)

    def learn(self, found: Iterable[Found]) -> None:
        for each in found:
            secret = each.secret
            if secret not in self._kinds:
                self._kinds[secret] = each.kind
                vars(self).pop("_sorted", None)
            if each.is_named and secret not in self._spellings and is_distinctive(secret):
                vars(self).pop("hint", None)
                # Words after a password may have been a comment on it.
                for spelling in (secret, unquote_to_bytes(secret), secret.split(b" ")[0]):
                    if is_distinctive(spelling):
                        self._spellings.setdefault(spelling, secret)
                        self._lengths.setdefault(spelling[:_OPENING], set()).add(len(spelling))

    @property
    def looks_for_any(self) -> bool:
        return bool(self._spellings)

    @cached_property
    def hint(self) -> Search:
        openings = {spelling[:12] for spelling in self._spellings}
        for opening in list(openings):
            text = opening.decode(errors="ignore")
            if not opening.isalnum():
                openings |= {json.dumps(text, ensure_ascii=a)[1:-1].encode() for a in (False, True)}
        return any_of([*map(re2.escape, sorted(openings)), *strings.DISGUISES, _CAPITAL_ESCAPE])

    def find(self, text: bytes) -> Iterator[Found]:
        """The remembered secrets, where they are not part of a longer word."""
        return strings.search(text, self) if self._spellings else iter(())

    def at(self, text: bytes, start: int, end: int) -> Iterator[Found]:
        lengths = self._lengths.get(text[start : start + _OPENING], ())
        for length in sorted(lengths, reverse=True):
            stop = start + length
            secret = self._spellings.get(text[start:stop]) if stop <= len(text) else None
            if secret and not _is_inside_word(text, start) and not _is_inside_word(text, stop):
                yield Found(start, stop, self._kinds[secret], secret)
                return

    def after_string(self, text: bytes, start: int, end: int, value: bytes) -> Iterator[Found]:
        return iter(())

    @cached_property
    def _sorted(self) -> tuple[list[bytes], list[bytes]]:
        whole = list(self._kinds)
        # The end of an address is only its domain.
        return sorted(whole), sorted(each[::-1] for each in whole if self._kinds[each] != "email")

    def pieces_at(self, text: bytes, cut: int) -> Iterator[Found]:
        """The start of a known secret just before a cut in the text, and the end of one after."""
        forwards, backwards = self._sorted
        before = (text[max(0, cut - _LONGEST_PIECE) : cut].rsplit(None, 1) or [b""])[-1]
        if piece := _longest_piece(before, forwards) if text.endswith(before, 0, cut) else None:
            yield Found(cut - piece[0], cut, self._kinds[piece[1]], piece[1])
        after = (text[cut : cut + _LONGEST_PIECE].split(None, 1) or [b""])[0]
        if piece := _longest_piece(after[::-1], backwards) if text.startswith(after, cut) else None:
            yield Found(cut, cut + piece[0], self._kinds[piece[1][::-1]], piece[1][::-1])

    def mask(self, text: bytes, found: Iterable[Found]) -> bytes:
        pieces: list[bytes] = []
        done = 0
        for each in _merged(found):
            length = each.end - each.start
            number = self._numbers.setdefault(each.secret, len(self._numbers) + 1)
            kind = self._kinds.get(each.secret, each.kind)
            if not each.is_quoted and _is_json_number(text, each):
                hidden = b'"%s"' % _placeholder(kind, number, length - 2) if length > 1 else b"0"
            else:
                hidden = _placeholder(kind, number, length)
            pieces += (text[done : each.start], hidden)
            done = each.end
        return b"".join([*pieces, text[done:]]) if pieces else text


def _is_inside_word(text: bytes, position: int) -> bool:
    pair = text[max(0, position - 1) : position + 1]
    is_after_code = re.search(rb"(?:\\[nrt]|%[23]\w)\Z", text[max(0, position - 3) : position])
    return len(_WORD_BYTE.findall(pair)) == 2 and not is_after_code


def _longest_piece(word: bytes, secrets: list[bytes]) -> tuple[int, bytes] | None:
    """How much of the word's end is the start of one of these, and of which."""
    for start in _WORD_START.finditer(word, 0, max(0, len(word) - _OPENING + 1)):
        piece = word[start.start() :]
        secret = b"".join(secrets[(place := bisect_left(secrets, piece)) : place + 1])
        if secret != piece and secret.startswith(piece) and is_distinctive(piece):
            return len(piece), secret
    return None


def _merged(found: Iterable[Found]) -> list[Found]:
    """In order, with those that overlap made one."""
    merged: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not merged or each.start >= merged[-1].end:
            merged.append(each)
        elif each.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=each.end)
    return merged


def _is_json_number(text: bytes, found: Found) -> bool:
    is_number = re.fullmatch(rb"-?\d[\d.eE+-]*", text[found.start : found.end])
    return bool(is_number) and is_json(text) and text[found.start - 1] in b" \t\n:,["


def _placeholder(kind: str, number: int, length: int) -> bytes:
    label = next((each for each in (f"[{kind}-{number}", f"[{number}") if len(each) < length), None)
    return (label.ljust(length - 1, "*") + "]" if label else "*" * length).encode()
