"""Remembers the secrets that have been met, and puts placeholders in their place.

A placeholder has as many bytes as its secret, and part of a secret becomes the same part of its
placeholder. So offsets still line up, drafts still only grow, and the findings stay the same.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, groupby

from replayscope.present.secrets import Finder

_CONTEXT, _LONG_ENOUGH, _SHORTEST_LITERAL = 12, 8, 6
_PADDING = re.compile(r"(\[[a-z-]*\d+)(?:\\?\*)+(\\?\])")


def without_padding(text: str) -> str:
    """Placeholders at their shortest, for documents that people read."""
    return _PADDING.sub(r"\1\2", text)


class Masker:
    """Must learn from all the text before it masks any: a secret may be cut off where first met."""

    def __init__(self) -> None:
        self._kinds: dict[bytes, str] = {}
        self._placeholders: dict[bytes, bytes] = {}
        self._by_context: set[bytes] = set()
        self._literals: re.Pattern[bytes] | None = None
        self._beginnings: dict[bytes, set[tuple[bytes, int, bytes]]] = {}
        self._endings: dict[bytes, tuple[bytes, int]] = {}
        self._contexts: set[tuple[bytes, bytes]] = set()

    @property
    def knows_any(self) -> bool:
        return bool(self._kinds)

    @property
    def count(self) -> int:
        """How many different secrets have been replaced."""
        return len(self._placeholders)

    def learn(self, text: bytes, finder: Finder) -> None:
        for start, end, kind, by_context in finder.find(text):
            before = text[max(0, start - _CONTEXT) : start]
            self.remember(before, text[start:end], kind, by_context=by_context)

    def remember(self, before: bytes, secret: bytes, kind: str, *, by_context: bool) -> None:
        self._kinds.setdefault(secret, kind)
        if by_context and len(secret) >= _SHORTEST_LITERAL and secret not in self._by_context:
            self._by_context.add(secret)
            self._literals = None
        if (before, secret) in self._contexts:
            return
        self._contexts.add((before, secret))
        # A draft or a preview may stop, or start, in the middle of a secret.
        for length in range(1, min(len(secret), 400)):
            start = secret[:length]
            # A short or wordlike start is suspect only after the words that the secret came after.
            is_telling = length >= _LONG_ENOUGH and not (
                start.isalpha() and length < 2 * _LONG_ENOUGH
            )
            if is_telling or before:
                seen = start if is_telling else before + start
                self._beginnings.setdefault(seen[-_LONG_ENOUGH:], set()).add((secret, length, seen))
            if len(secret) - length >= _LONG_ENOUGH and kind != "email":
                self._endings.setdefault(secret[length : length + _LONG_ENOUGH], (secret, length))

    def placeholder(self, secret: bytes) -> bytes:
        if secret not in self._placeholders:
            kind, number = self._kinds.get(secret, "secret"), len(self._placeholders) + 1
            labels = (f"[{kind}-{number}", f"[{number}")
            label = next((each for each in labels if len(each) < len(secret)), None)
            padded = label.ljust(len(secret) - 1, "*") + "]" if label else "*" * len(secret)
            self._placeholders[secret] = padded.encode()
        return self._placeholders[secret]

    def _literal_pattern(self) -> re.Pattern[bytes]:
        if self._literals is None:
            self._literals = re.compile(_any_of(sorted(self._by_context), _SHORTEST_LITERAL))
        return self._literals

    def suspects(self, texts: Sequence[bytes]) -> set[bytes]:
        """The texts that hold a known secret, or a piece of one, which no finder would see."""
        beginnings, endings = self._beginnings, self._endings
        found = {t for t in texts if t[-_LONG_ENOUGH:] in beginnings or t[:_LONG_ENOUGH] in endings}
        if self._by_context:
            found.update(compress(texts, map(self._literal_pattern().search, texts)))
        return found

    def _spans(self, text: bytes, finder: Finder) -> Iterator[tuple[int, int, bytes, int]]:
        """Each place to mask: where it is, its whole secret, and how far into that it starts."""
        cut_off = [
            (length, len(secret), secret)
            for secret, length, seen in self._beginnings.get(text[-_LONG_ENOUGH:], ())
            if text.endswith(seen)
        ]
        if cut_off:
            length, _, secret = max(cut_off)
            yield len(text) - length, len(text), secret, 0
        secret, skipped = self._endings.get(text[:_LONG_ENOUGH], (b"", 0))
        if secret and (text.startswith(secret[skipped:]) or secret[skipped:].startswith(text)):
            yield 0, min(len(text), len(secret) - skipped), secret, skipped
        spans = [(found.start, found.end) for found in finder.find(text)]
        if self._by_context:
            spans += (match.span() for match in self._literal_pattern().finditer(text))
        for start, end in spans:
            yield start, end, text[start:end], 0

    def mask(self, text: bytes, finder: Finder) -> bytes:
        pieces, done = [], 0
        spans = sorted(self._spans(text, finder), key=lambda span: (span[0], -span[1]))
        for start, end, secret, skipped in spans:
            if end > done:
                hidden = self.placeholder(secret)[skipped : skipped + end - start]
                pieces += [text[done:start], hidden[max(0, done - start) :]]
                done = end
        return b"".join([*pieces, text[done:]]) if pieces else text


def _any_of(words: list[bytes], depth: int) -> bytes:
    """Branches byte by byte, so that thousands of sorted words cost little more than a few."""
    if len(words) == 1 or not depth:
        return b"(?:%s)" % b"|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    branches = (
        re.escape(first) + _any_of([word[1:] for word in alike], depth - 1)
        for first, alike in groupby(words, lambda word: word[:1])
    )
    return b"(?:%s)" % b"|".join(branches)
