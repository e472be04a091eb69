"""Folds a history again from frames without their secrets. Whatever is made of it is then clean."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from msgspec import structs

from replayscope.core.fold import Fold
from replayscope.core.frames import Batch, Fetch, Payload
from replayscope.core.history import History
from replayscope.core.values import UNDECODABLE, count_of, dumps, loads
from replayscope.formats.dialects import DIALECTS
from replayscope.formats.files import collector_paused
from replayscope.formats.sessions import Session
from replayscope.present.masking import Masker
from replayscope.present.secrets import SECRET_FIELD, Finder
from replayscope.present.sifting import Streams, Strings

_FRAGMENT_FIELDS = frozenset({
    "delta", "text", "thinking", "partial_json", "content", "arguments", "refusal", "reasoning",
    "reasoning_content", "summary",
})  # fmt: skip
_STRUCTURE = re.compile(r"type|role|status|kind|event|object|timestamp|\w+_at")
"""Fields that the fold needs, which a user's broad pattern must not break."""
_WORD = re.compile(r"[a-z_.]{1,40}|[0-9T:.+Z-]{19,40}")
Change = Callable[[bytes, Finder, bool], bytes]
"""Given a string, a finder for it, and whether a secret-named field holds it."""


def redaction_statement(secrets: int | None) -> str:
    return (
        "not redacted" if secrets is None else f"redacted: {count_of(secrets, 'secret')} replaced"
    )


class Redactor:
    """One redactor gives a secret the same placeholder in every history that it is given."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._finder, self._masker = Finder(patterns), Masker()

    @property
    def count(self) -> int:
        """How many different secrets have been replaced."""
        return self._masker.count

    def text(self, text: str) -> str:
        data = text.encode(errors="replace")
        self._masker.learn(data, self._finder)
        return self._masker.mask(data, self._finder).decode(errors="replace")

    def redact(self, history: History) -> History:
        ledger, source, count = history.ledger, self.text(history.source), len(history)
        session_id = ledger.session_id and self.text(ledger.session_id)
        with collector_paused():
            streams = Streams(ledger, count)
            _, finder = self._finder.sift(streams.texts())
            streams.change(lambda text: self._learn(text, finder, False))
            finders = [
                self._visit(batch, stored.frames_before, streams, None).finder
                for stored, batch in ledger.frames.batches(count)
            ]
            if not self._masker.knows_any:
                return History(ledger, source)

            streams.change(lambda text: self._mask(text, finder, False))
            session = Session(Fold(ledger.stall_after), DIALECTS[ledger.format])
            clean = session.fold.ledger
            clean.session_id, clean.truncation = session_id, ledger.truncation
            batches = zip(ledger.frames.batches(count), finders, strict=True)
            for ((before, fetch, locate), batch), narrowed in batches:
                edits = self._visit(batch, before, streams, narrowed).edits
                session.add(edits.on(batch), partial(edits.on_fetched, fetch), locate)
            session.finish()
        return History(clean, source)

    def _learn(self, text: bytes, finder: Finder, is_secret: bool) -> bytes:
        if is_secret and text:
            self._masker.remember(b"", text, "secret", by_context=True)
        self._masker.learn(text, finder)
        return text

    def _mask(self, text: bytes, finder: Finder, is_secret: bool) -> bytes:
        if is_secret and text:
            return self._masker.placeholder(text)
        return self._masker.mask(text, finder)

    def _visit(self, batch: Batch, before: int, streams: Streams, known: Finder | None) -> "_Visit":
        """Learn from a batch or, given the finder that learning left, mask it.

        Only strings that may hold a secret are looked at, so most frames are never decoded.
        """
        change = self._mask if known else self._learn
        strings = Strings(batch.payloads)
        suspects, finder = (known or self._finder).sift(strings.texts)
        if known:
            suspects |= self._masker.suspects(strings.texts)
        edits = _Edits({}, {})
        grown = streams.changed_among(before + 1, before + len(batch))
        for index in sorted({*strings.holders(suspects), *(frame - before - 1 for frame in grown)}):
            is_sifted = index not in strings.unsifted
            walk = _Walk(
                change,
                finder if is_sifted else self._finder,
                streams.pieces(before + index + 1),
                suspects if is_sifted else None,
            )
            if (payload := walk.payload(batch.payloads[index])) is not None:
                edits.payloads[index] = payload
        ids = [each.encode() for each in batch.ids.values()]
        suspects, id_finder = self._finder.sift(ids)
        suspects |= self._masker.suspects(ids) if known else set()
        for index, data in zip(batch.ids, ids, strict=True):
            if data in suspects:
                edits.ids[index] = change(data, id_finder, False).decode(errors="replace")
        return _Visit(edits, finder)


class _Visit(NamedTuple):
    edits: "_Edits"
    finder: Finder
    """Narrowed to the kinds of secret that the batch hints at."""


class _Edits(NamedTuple):
    """What differs in a batch. The rest stays where it was, which may be on disk."""

    payloads: dict[int, bytes]
    ids: dict[int, str]

    def on(self, batch: Batch) -> Batch:
        payloads = batch.payloads[:]
        for index, payload in self.payloads.items():
            payloads[index] = payload
        return structs.replace(batch, payloads=payloads, ids=batch.ids | self.ids)

    def on_fetched(self, fetch: Fetch) -> Batch:
        return self.on(fetch())


class _Walk(NamedTuple):
    """A walk over one frame's strings."""

    change: Change
    finder: Finder
    pieces: dict[str, str]
    """What the frame's fragments become. They are judged with their whole text, never alone."""
    suspects: set[bytes] | None

    def payload(self, data: Payload) -> bytes | None:
        """The payload anew, if anything in it changes."""
        try:
            value = loads(data)
        except UNDECODABLE:
            text = bytes(data).decode(errors="replace").encode()
            changed = self.change(text, self.finder, False)
            return None if changed == text else changed
        rewritten = self._value(value, "", False)
        return None if rewritten == value else dumps(rewritten)

    def _value(self, value: Any, name: str, is_secret: bool) -> Any:
        if type(value) is str:
            return self._string(value, name, is_secret)
        if type(value) is dict:
            return {
                self._string(key, "", False): self._value(item, key, is_secret or _is_secret(key))
                for key, item in value.items()
            }
        if type(value) is list:
            return [self._value(item, name, is_secret) for item in value]
        return self._string(str(value), name, True) if is_secret and type(value) is int else value

    def _string(self, text: str, name: str, is_secret: bool) -> str:
        if name in _FRAGMENT_FIELDS and text in self.pieces:
            return self.pieces[text]
        data = text.encode()
        if not is_secret and (
            (self.suspects is not None and data not in self.suspects)
            or (_STRUCTURE.fullmatch(name) and _WORD.fullmatch(text))
        ):
            return text
        return self.change(data, self.finder, is_secret).decode(errors="replace")


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    return SECRET_FIELD.search(name[-40:]) is not None
