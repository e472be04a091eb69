"""Learns a history's secrets, folds it again from frames without them, and checks the result."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import structs
from xxhash import xxh3_128_intdigest as digest

from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.frames import Batch, Fetch
from replayscope.core.query.history import History
from replayscope.core.wording import count_of
from replayscope.core.writer import Writer
from replayscope.dialects.registry import dialect_named
from replayscope.ingest.sessions import Session
from replayscope.redaction.finder import Finder
from replayscope.redaction.frames import Rewrite, hinted, holding
from replayscope.redaction.growth import Growth
from replayscope.redaction.likeness import first_difference
from replayscope.redaction.spans import Found
from replayscope.redaction.vault import Vault


def redaction_statement(secrets: int | None) -> str:
    return (
        "not redacted" if secrets is None else f"redacted: {count_of(secrets, 'secret')} replaced"
    )


class Survey(NamedTuple):
    """What learning from a history's first `count` frames left for masking them."""

    history: History
    count: int  # type: ignore[assignment]
    growth: Growth
    edits: dict[int, dict[int, bytes]]
    """By batch and index. A frame with a fragment or a remembered secret must be done again."""


class Redactor:
    """One redactor gives a secret the same placeholder in all that it is given.

    Let it learn from everything first: a secret named in one history may stand bare in another.
    """

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._finder, self._vault = Finder(patterns), Vault()
        self._found: dict[int, list[Found]] = {}

    @property
    def count(self) -> int:
        """How many different secrets have been replaced."""
        return self._vault.count

    def redact_all(self, histories: Sequence[History]) -> Iterator[History]:
        return map(self._mask_history, [self.learn(history) for history in histories])

    def redact(self, history: History) -> History:
        return self._mask_history(self.learn(history))

    def learn_text(self, text: str) -> None:
        self._learn(text.encode(errors="replace"), 0)

    def text(self, text: str) -> str:
        self.learn_text(text)
        return self._mask(text.encode(errors="replace"), 0).decode(errors="replace")

    def _find(self, text: bytes) -> list[Found]:
        key = digest(text)
        found = self._found.get(key) or self._finder.find(text)
        if found:
            self._found[key] = found
        return found

    def _find_all(self, text: bytes) -> list[Found]:
        return [*self._find(text), *self._vault.find(text)]

    def _learn(self, text: bytes, start: int) -> bytes:
        """Also masks what the text itself gives away, which is mostly all that there is."""
        found = [each for each in self._find(text) if each.start >= start]
        self._vault.learn(found)
        return self._vault.mask(text, found) if found else text

    def _mask(self, text: bytes, start: int) -> bytes:
        found = [each for each in self._find_all(text) if each.start >= start]
        return self._vault.mask(text, found) if found else text

    def learn(self, history: History) -> Survey:
        finder = self._finder
        survey, dialect = (
            Survey(history, len(history), Growth(), {}),
            dialect_named(history.traits.dialect),
        )
        is_pieced = history.has_growing_text or history.at().state_version is not None
        decoder = dialect() if is_pieced else None
        for (before, _, _), batch in history.batches(survey.count):
            if decoder:
                survey.growth.add(decoder.decode(batch), before + 1)
            suspects = hinted(batch.payloads, finder.hint)
            if finder.has_own_patterns:
                suspects = sorted({*suspects, *holding(batch.payloads, finder.matches_own)})
            for index in suspects:
                rewrite = Rewrite(self._learn, survey.growth.pieces(before + index + 1))
                if payload := rewrite.payload(dialect, batch.events[index], batch.payloads[index]):
                    survey.edits.setdefault(before, {})[index] = payload
        survey.growth.learn(history, history.at(survey.count), self._find, self._vault)
        self.learn_text(history.source)
        return survey

    def _mask_history(self, survey: Survey) -> History:
        history, count, growth, early_edits = survey
        vault, source = self._vault, self.text(history.source)
        if vault.is_empty and not history.may_grow:
            return History(history, source)
        growth.mask(self._find_all, vault)
        waiting = sorted(growth.changed_frames(), reverse=True)
        dialect = dialect_named(history.traits.dialect)
        session = Session(writer := Writer(history.patience), dialect)
        writer.keeps_to_one_session = True
        writer.name_session(history.session_id)
        writer.mark_cut_short(history.is_cut_short)
        clean = History(writer.history, source)
        for (before, fetch, locate), batch in history.batches(count):
            indexes = set(hinted(batch.payloads, vault.hint) if vault.looks_for_any else ())
            while waiting and waiting[-1] <= before + len(batch):
                indexes.add(waiting.pop() - before - 1)
            edits = early_edits.get(before, {})
            for index in sorted(indexes):
                rewrite = Rewrite(self._mask, growth.pieces(before + index + 1))
                if payload := rewrite.payload(dialect, batch.events[index], batch.payloads[index]):
                    edits[index] = payload
                if rewrite.left_a_secret:
                    raise _refusal(source, f"leave part of a secret in frame {before + index + 1}")
            if dialect.opaque_event in batch.events:
                opaque = (
                    n for n, event in enumerate(batch.events) if event == dialect.opaque_event
                )
                edits |= dict.fromkeys(opaque, b"{}")
            session.add(_edited(batch, edits), partial(_fetch_edited, fetch, edits), locate)
        session.finish()
        if difference := first_difference(history, clean):
            raise _refusal(source, f"change {difference}")
        return clean


def _refusal(source: str, harm: str) -> ReplayscopeError:
    return ReplayscopeError(
        f"{source}: redaction would {harm}, so nothing was written. Narrow your --pattern if you "
        "gave one; otherwise use --no-redact, and take the secrets out by hand"
    )


def _edited(batch: Batch, edits: dict[int, bytes]) -> Batch:
    payloads = batch.payloads[:]
    for index, payload in edits.items():
        payloads[index] = payload
    return structs.replace(batch, payloads=payloads)


def _fetch_edited(fetch: Fetch, edits: dict[int, bytes]) -> Batch:
    """Only what differs is kept. The rest stays where it was, which may be on disk."""
    return _edited(fetch(), edits)
