"""The filter language, and the search that uses it. See `docs/terminal.md`."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE, dumps, loads
from replayscope.core.model import blocks
from replayscope.core.model.blocks import Outline
from replayscope.core.model.events import Message
from replayscope.core.model.facts import Draft, PreviewLog, frame_of, stamped_by
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.wording import clip

FIELDS = ("role", "tool", "status", "turn", "type")
_TERM = re.compile(rf"""([-!](?=\S))?(?:({"|".join(FIELDS)}):)?(?:"([^"]*)"?|(\S*))""")


class Term(NamedTuple):
    field: str
    value: str
    negated: bool


class Hit(Struct, gc=False):
    """A block of a message, a preview or a draft that matches."""

    item: Message | PreviewLog | Draft
    position: int = 0

    @property
    def turn_id(self) -> str | None:
        return self.item.turn_id

    @property
    def frame(self) -> int:
        """The frame at which all of it was in view."""
        if isinstance(self.item, PreviewLog):
            first, _, length = self.item.runs[-1]
            return first + length - 1
        return self.item.frame

    @property
    def text(self) -> str:
        if isinstance(self.item, PreviewLog):
            return self.item.text_at()
        return blocks.bodies(self.item.raw_content)[self.position][1]

    def moment(self, history: History) -> Moment:
        if isinstance(self.item, Message):
            return history.moments.of_row(self.item)
        return history.moments.of_frame(self.frame)

    def __repr__(self) -> str:
        return f"<Hit at frame {self.frame}: {clip(self.text)!r}>"


class Query:
    def __init__(self, text: str) -> None:
        self.terms = []
        for found in _TERM.finditer(text):
            negation, field, quoted, bare = found.groups()
            if field and not (quoted or bare):
                raise ReplayscopeError(f"`{field}:` needs a value straight after it")
            if quoted or bare:
                self.terms.append(Term(field or "", (quoted or bare).lower(), bool(negation)))
        self.words = [term.value for term in self.terms if not term.field and not term.negated]


def _contains(word: str) -> Callable[[bytes], bool]:
    if word.isascii():
        needle = word.encode()
        return lambda text: needle in text or needle in text.lower()
    return lambda text: word in text.decode(errors="replace").lower()


def _searchable(outline: Outline) -> bytes:
    body = bytes(outline.body)
    if b"\\" in body:
        try:
            value = loads(body)
            body = value.encode() if isinstance(value, str) else dumps(value).replace(b"\\n", b" ")
        except UNDECODABLE:
            pass
    if outline.type == "text":
        return body
    return f"{outline.name or ''} {outline.id or outline.tool_use_id or ''} ".encode() + body


class _Matcher:
    def __init__(self, history: History, snapshot: Snapshot, query: Query) -> None:
        self._tools, self._snapshot = history.tools, snapshot
        self._words = [(_contains(t.value), t.negated) for t in query.terms if not t.field]
        self._fields = [term for term in query.terms if term.field]
        self._status_of = cache(self._turn_status)
        # Letters and digits are never escaped, so most messages can be passed over unread.
        plain = re.findall("[a-z0-9]+", " ".join(query.words))
        self.may_match = _contains(max(plain, key=len, default=""))

    def _turn_status(self, turn_id: str | None) -> str | None:
        log = self._snapshot.ledger.turn_by_id.get(turn_id or "")
        return self._snapshot.turn(log).status if log else None

    def has_words(self, text: bytes) -> bool:
        return all(contains(text) != negated for contains, negated in self._words)

    def has_fields(self, turn_id: str | None, role: str, outline: Outline, *types: str) -> bool:
        return not self._fields or all(
            any(
                self._has(term.field, v, turn_id, role, outline, types)
                for v in term.value.split(",")
            )
            != term.negated
            for term in self._fields
        )

    def _has(
        self,
        field: str,
        value: str,
        turn_id: str | None,
        role: str,
        outline: Outline,
        types: tuple[str, ...],
    ) -> bool:
        if field == "role":
            return value == role.lower()
        if field == "type":
            return value in (outline.type.lower(), *types)
        if field == "turn":
            if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", value):
                number = self._snapshot.turn_number(turn_id) or 0
                return int(span[1]) <= number <= int(span[2] or span[1])
            return value == (turn_id or "").lower()
        call_id = outline.id if blocks.is_call(outline.type) else outline.tool_use_id
        call = self._tools.call(call_id, self._snapshot, turn_id) if call_id else None
        if field == "tool":
            name = outline.name or (call and call.name)
            return bool(name) and (value == "*" or value in str(name).lower())
        if call and call_id:
            result = self._tools.result(call_id, self._snapshot, turn_id)
            if value == self._tools.state(self._snapshot, call, result):
                return True
        return value == self._status_of(turn_id)


def search(history: History, snapshot: Snapshot, query: Query) -> list[Hit]:
    """Everything that had been said by this moment and matches, discarded previews included."""
    matcher = _Matcher(history, snapshot, query)
    hits = list(_in_messages(matcher, snapshot))
    unsaved = list(_in_unsaved(matcher, snapshot, {id(hit.item) for hit in hits}))
    return sorted(hits + unsaved, key=frame_of) if unsaved else hits


def _in_messages(matcher: _Matcher, snapshot: Snapshot) -> Iterator[Hit]:
    for message in snapshot.messages:
        if not matcher.may_match(message.raw_content):
            continue
        for position, outline in enumerate(blocks.outlines(message.raw_content)):
            if matcher.has_words(_searchable(outline)) and matcher.has_fields(
                message.turn_id, message.role, outline, "message"
            ):
                yield Hit(message, position)


def _in_unsaved(matcher: _Matcher, snapshot: Snapshot, found: set[int]) -> Iterator[Hit]:
    ledger, frame = snapshot.ledger, snapshot.moment.frame
    for log in ledger.previews.all[: stamped_by(ledger.previews.all, frame)]:
        is_open = log.ended > frame
        text = log.text_at(frame).encode() if is_open else bytes(log.buffer)
        is_saved = not is_open and log.end_reason == "saved"
        # A preview that became its message would only repeat that message's hit.
        if is_saved and (id(log.saved_as) in found or log.kind == "tool_arguments"):
            continue
        state = "open" if is_open else "saved" if is_saved else "discarded"
        if matcher.has_words(text):
            outline = Outline(log.kind, name=log.tool_name)
            if (
                is_saved
                and log.kind == "text"
                and log.saved_as
                and text.decode() in log.saved_as.text
            ):
                continue
            if matcher.has_fields(log.turn_id, "assistant", outline, "preview", state):
                yield Hit(log)
    seen: set[tuple[str, int, int]] = set()
    for draft in ledger.drafts.all[: stamped_by(ledger.drafts.all, frame)]:
        for position, raw in enumerate(draft.raw_blocks):
            key = (draft.turn_id, draft.attempt, position)
            if key not in seen and matcher.may_match(raw):
                (outline,) = blocks.outlines(b"[" + raw + b"]")
                if matcher.has_words(_searchable(outline)) and matcher.has_fields(
                    draft.turn_id, "assistant", outline, "draft"
                ):
                    seen.add(key)
                    yield Hit(draft, position)
