"""Rewrites a history's frames without their secrets. Whatever is made from it is then clean.

A placeholder has as many bytes as its secret, and part of a secret becomes the same part of its
placeholder. So offsets still line up, drafts still only grow, and the findings stay the same.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import eq
from typing import Any

from msgspec import structs

from replayscope.core.events import Deltas, Several, frames_in
from replayscope.core.frames import Batch, Frame
from replayscope.core.history import History
from replayscope.core.ledger import Ledger
from replayscope.core.values import count_of, dumps
from replayscope.formats.dialects import DIALECTS
from replayscope.formats.files import collector_paused
from replayscope.formats.reader import Reader
from replayscope.formats.writers import as_recording
from replayscope.present.secrets import SECRET_FIELD, Finder, Found

_CONTEXT, _LONG_ENOUGH = 12, 8
_FRAGMENT_FIELDS = frozenset(
    [
        "delta",
        "text",
        "thinking",
        "partial_json",
        "content",
        "arguments",
        "refusal",
        "reasoning",
        "reasoning_content",
        "summary",
    ]
)
_STRUCTURE = re.compile(r"type|role|status|kind|event|object|timestamp|\w+_at")
_WORD = re.compile(r"[a-z_.]{1,40}|[0-9T:.+Z-]{19,40}")
_PADDING = re.compile(r"(\[[a-z-]*\d+)(?:\\?\*)+(\\?\])")
Change = Callable[[str, str, bool], str]
"""Given a string, its field's name, and whether a secret-named field holds it."""


def without_padding(text: str) -> str:
    """Placeholders at their shortest, for documents that people read."""
    return _PADDING.sub(r"\1\2", text)


def _rewrite(value: Any, change: Change, name: str = "", is_secret: bool = False) -> Any:
    if type(value) is str:
        return change(value, name, is_secret)
    if type(value) is dict:
        return {
            change(key, "", False): _rewrite(item, change, key, is_secret or _is_secret_name(key))
            for key, item in value.items()
        }
    if type(value) is list:
        return [_rewrite(item, change, name, is_secret) for item in value]
    return change(str(value), name, True) if is_secret and type(value) is int else value


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return SECRET_FIELD.search(name[-40:]) is not None


class _Stream:
    """One preview's text put together again, with the place of each frame's fragment in it."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.places: list[tuple[int, int, str]] = []

    def add(self, frame: int, fragment: str, offset: int | None) -> None:
        data, held = fragment.encode(), len(self.text)
        is_repeat = offset is not None and self.text[offset : offset + len(data)] == data
        self.places.append((frame, offset if is_repeat and offset is not None else held, fragment))
        self.text += b"" if is_repeat else data


def _streams(ledger: Ledger) -> list[_Stream]:
    streams: dict[object, _Stream] = {}
    dialect, frame = DIALECTS[ledger.format](), 1
    for batch in ledger.frames.batches(ledger.count):
        for event in dialect.decode(batch):
            for run in event.events if isinstance(event, Several) else [event]:
                if isinstance(run, Deltas):
                    key = (run.turn_id, run.attempt, run.slot, run.index, run.kind)
                    stream = streams.get(key) or streams.setdefault(key, _Stream())
                    for at, fragment in enumerate(run.fragments):
                        stream.add(frame + at, fragment, run.offsets[at] if run.offsets else None)
            frame += frames_in(event)
    return list(streams.values())


def _pieces(streams: list[_Stream], change: Callable[[bytes], bytes]) -> dict[int, dict[str, str]]:
    """By frame, what each fragment becomes when its whole text is changed."""
    pieces: dict[int, dict[str, str]] = {}
    for stream in streams:
        changed = change(bytes(stream.text))
        is_same = changed == stream.text
        for frame, start, fragment in stream.places:
            piece = (
                fragment
                if is_same
                else changed[start : start + len(fragment.encode())].decode(errors="replace")
            )
            pieces.setdefault(frame, {})[fragment] = piece
    return pieces


def _visited(
    frame: Frame, pieces: dict[str, str] | None, change: Callable[[str, bool], str]
) -> Frame:
    def visit(text: str, name: str, is_secret: bool) -> str:
        if pieces and name in _FRAGMENT_FIELDS and text in pieces:
            return pieces[text]
        is_kept = not is_secret and _is_structure(name) and _WORD.fullmatch(text)
        return text if is_kept else change(text, is_secret)

    payload, data = frame.payload, frame.data
    rewritten = _rewrite(payload, visit)
    if rewritten != payload:
        data = rewritten.encode() if isinstance(rewritten, str) else dumps(rewritten)
    return structs.replace(frame, data=data, id=frame.id and change(frame.id, False))


class Redactor:
    """One redactor gives a secret the same placeholder in every history that it is given."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._whole_finder = self._finder = Finder(patterns)
        self._kinds: dict[bytes, str] = {}
        self._placeholders: dict[bytes, bytes] = {}
        self._by_context: set[bytes] = set()
        self._literals: re.Pattern[bytes] | None = None
        self._beginnings: dict[bytes, set[tuple[bytes, int, bytes]]] = {}
        self._endings: dict[bytes, tuple[bytes, int]] = {}
        self._contexts: set[tuple[bytes, bytes]] = set()

    @property
    def count(self) -> int:
        """How many different secrets have been replaced."""
        return len(self._placeholders)

    @property
    def summary(self) -> str:
        return f"{count_of(self.count, 'secret')} replaced"

    def redact(self, history: History) -> History:
        ledger, source = history.ledger, self.text(history.source)
        session_id = ledger.session_id and self.text(ledger.session_id)
        with collector_paused():
            streams = _streams(ledger)
            self._learn_all(ledger, streams)
            if not self._kinds:
                return History(ledger, source)
            reader = Reader(ledger.stall_after)
            lines = as_recording(ledger, self._masked_frames(ledger, streams), session_id)
            while chunk := b"".join(islice(lines, 1000)):
                reader.feed(chunk)
            reader.finish()
        return History(reader.ledgers[0], source)

    def text(self, text: str) -> str:
        self._finder = self._whole_finder
        self._learn(text.encode(errors="replace"))
        return self._mask(text.encode(errors="replace")).decode(errors="replace")

    def _batches(self, ledger: Ledger) -> Iterator[tuple[Batch, range, Finder]]:
        """Each batch, its frames' numbers, and a finder narrowed down to what it may hold."""
        count, before = ledger.count, 0
        for batch in ledger.frames.batches(count):
            raw = b"\n".join([*batch.payloads, *map(str.encode, batch.ids.values())])
            yield (
                batch,
                range(before + 1, min(count, before + len(batch)) + 1),
                self._whole_finder.within(raw),
            )
            before += len(batch)

    def _learn_all(self, ledger: Ledger, streams: list[_Stream]) -> None:
        self._finder = self._whole_finder.within(b"\n".join(stream.text for stream in streams))
        for stream in streams:
            self._learn(bytes(stream.text))
        pieces = _pieces(streams, bytes)
        for batch, numbers, finder in self._batches(ledger):
            for index, number in enumerate(numbers if finder else ()):
                self._finder = finder.within(bytes(batch.payloads[index]))
                if self._finder:
                    _visited(batch.frame(index, number), pieces.get(number), self._learn_string)

    def _masked_frames(self, ledger: Ledger, streams: list[_Stream]) -> Iterator[Frame]:
        self._finder = self._whole_finder.within(b"\n".join(stream.text for stream in streams))
        pieces = _pieces(streams, self._mask)
        for batch, numbers, finder in self._batches(ledger):
            for index, number in enumerate(numbers):
                frame, own = batch.frame(index, number), pieces.get(number)
                self._finder = finder.within(frame.data)
                is_plain_delta = own and not self._finder and all(map(eq, own, own.values()))
                yield frame if is_plain_delta else _visited(frame, own, self._mask_string)

    def _learn_string(self, text: str, is_secret: bool) -> str:
        data = text.encode()
        if is_secret and data:
            self._remember(b"", data, "secret", by_context=True)
        self._learn(data)
        return text

    def _mask_string(self, text: str, is_secret: bool) -> str:
        data = text.encode()
        may_hold_one = self._finder or self._by_context or is_secret
        if not (
            may_hold_one
            or data[-_LONG_ENOUGH:] in self._beginnings
            or data[:_LONG_ENOUGH] in self._endings
        ):
            return text
        masked = self._placeholder(data) if is_secret and data else self._mask(data)
        return masked.decode(errors="replace")

    def _learn(self, text: bytes) -> None:
        for start, end, kind, by_context in self._finder.find(text):
            self._remember(
                text[max(0, start - _CONTEXT) : start], text[start:end], kind, by_context=by_context
            )

    def _remember(self, before: bytes, secret: bytes, kind: str, *, by_context: bool) -> None:
        self._kinds.setdefault(secret, kind)
        if by_context and len(secret) >= 6 and secret not in self._by_context:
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

    def _placeholder(self, secret: bytes) -> bytes:
        if secret not in self._placeholders:
            kind, number = self._kinds.get(secret, "secret"), len(self._placeholders) + 1
            labels = (f"[{kind}-{number}", f"[{number}")
            label = next((each for each in labels if len(each) < len(secret)), None)
            padded = label.ljust(len(secret) - 1, "*") + "]" if label else "*" * len(secret)
            self._placeholders[secret] = padded.encode()
        return self._placeholders[secret]

    def _spans(self, text: bytes) -> Iterator[tuple[int, int, bytes, int]]:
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
        found = list(self._finder.find(text))
        if self._by_context:
            if self._literals is None:
                longest_first = sorted(self._by_context, key=len, reverse=True)
                self._literals = re.compile(b"|".join(map(re.escape, longest_first)))
            found += (Found(*match.span(), "", True) for match in self._literals.finditer(text))
        for start, end, _, _ in found:
            yield start, end, text[start:end], 0

    def _mask(self, text: bytes) -> bytes:
        pieces, done = [], 0
        for start, end, secret, skipped in sorted(self._spans(text), key=lambda s: (s[0], -s[1])):
            if end > done:
                hidden = self._placeholder(secret)[skipped : skipped + end - start]
                pieces += [text[done:start], hidden[max(0, done - start) :]]
                done = end
        return b"".join([*pieces, text[done:]]) if pieces else text


@lru_cache(maxsize=4096)
def _is_structure(name: str) -> bool:
    """Fields that the fold needs, which a user's broad pattern must not break."""
    return _STRUCTURE.fullmatch(name) is not None
