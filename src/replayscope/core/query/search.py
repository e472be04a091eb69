"""The filter language, and the search that uses it. See `docs/terminal.md`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple
lazy from difflib import get_close_matches

from msgspec import Struct

from replayscope.core.errors import ReplayscopeError
from replayscope.core.model import blocks
from replayscope.core.model.blocks import Body, Outline
from replayscope.core.model.events import Message
from replayscope.core.model.facts import Draft, PreviewLog, frame_of
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.wording import clip

FIELDS = ("role", "tool", "status", "turn", "type")
_USUAL_VALUES = {
    "role": "user assistant tool system",
    "status": "completed failed incomplete cancelled running queued waiting finished unanswered",
    "type": "text thinking tool_use tool_result message preview discarded withdrawn draft",
}
_TERM = re.compile(rf"""([-!](?=\S))?(?:({"|".join(FIELDS)}):)?(?:"([^"]*)"?|(\S*))""")


class Term(NamedTuple):
    field: str
    value: str
    negated: bool


class Hit(Struct, gc=False):
    """A block of a message, a preview or a draft that matches."""

    item: Message | PreviewLog | Draft
    position: int = 0
    piece: Message | None = None
    """The addition that brought the block, if it came after its message."""

    @property
    def turn_id(self) -> str | None:
        return self.item.turn_id

    @property
    def frame(self) -> int:
        """The frame at which all of it was in view."""
        if isinstance(self.item, PreviewLog):
            first, _, length = self.item.runs[-1]
            return first + length - 1
        return (self.piece or self.item).frame

    @property
    def text(self) -> str:
        if isinstance(self.item, PreviewLog):
            return self.item.text_at()
        return blocks.bodies(self.item.raw_content)[self.position].text

    def moment(self, history: History) -> Moment:
        if isinstance(self.item, Message):
            return history.moments.of_row(self.piece or self.item)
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

    @property
    def hint(self) -> str:
        """For a query with no hits. Any word may be meant, so a likely slip is no error."""
        for field, value, _ in self.terms:
            name, colon, rest = value.partition(":")
            if not field and colon and (near := get_close_matches(name, FIELDS, 1)):
                return f" Did you mean {near[0]}:{rest}?"
            usual = _USUAL_VALUES.get(field, "").split()
            if usual and not set(value.split(",")) <= set(usual):
                return f" The usual values of {field}: are {', '.join(usual)}."
        return ""


def _contains(word: str) -> Callable[[bytes], bool]:
    """A quick test of undecoded content, for a word of ASCII letters and digits."""
    needle = word.encode()
    return lambda content: needle in content or needle in content.lower()


def _searchable(body: Body) -> str:
    outline = body.outline
    text = body.text.replace("\\n", " ") if body.is_json else body.text
    if outline.type == "text":
        return text
    if "\\u" in text and text.startswith(("{", "[")):  # JSON inside a string, with letters escaped.
        text = blocks.indented(text) + text
    return f"{outline.name or ''} {outline.id or outline.tool_use_id or ''} {text}"


class _Matcher:
    def __init__(self, history: History, snapshot: Snapshot, query: Query) -> None:
        self._tools, self._snapshot = history.tools, snapshot
        self._words = [(t.value, t.negated) for t in query.terms if not t.field]
        self._has_phrase = any(" " in word for word, _ in self._words)
        self._fields = [term for term in query.terms if term.field]
        self._status_of = cache(self._turn_status)
        # Letters and digits are never escaped, so most messages can be passed over unread.
        plain = re.findall("[a-z0-9]+", " ".join(query.words))
        self.may_match = _contains(max(plain, key=len, default=""))

    def _turn_status(self, turn_id: str | None) -> str | None:
        log = self._snapshot.ledger.turn_by_id.get(turn_id or "")
        return self._snapshot.turn(log).status if log else None

    def has_words(self, text: str) -> bool:
        lowered = text.lower() if self._words else ""
        # A phrase is typed as it reads, without the marks of Markdown or line breaks inside it.
        bare = " ".join(_unmarked(lowered).split()) if self._has_phrase else ""
        return all((word in lowered or word in bare) != negated for word, negated in self._words)

    def has_fields(self, item: Message | PreviewLog | Draft, outline: Outline, *types: str) -> bool:
        return not self._fields or all(
            any(self._has(term.field, v, item, outline, types) for v in term.value.split(","))
            != term.negated
            for term in self._fields
        )

    def _has(
        self,
        field: str,
        value: str,
        item: Message | PreviewLog | Draft,
        outline: Outline,
        types: tuple[str, ...],
    ) -> bool:
        turn_id, message = item.turn_id, item if isinstance(item, Message) else None
        if field == "role":
            return value == (message.role.lower() if message else "assistant")
        if field == "type":
            return value in (outline.type.lower(), *types)
        if field == "turn":
            if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", value):
                number = self._snapshot.turn_number(turn_id) or 0
                return int(span[1]) <= number <= int(span[2] or span[1])
            return value == (turn_id or "").lower()
        call_id = outline.id if blocks.is_call(outline.type) else outline.tool_use_id
        call = self._tools.call(call_id, message, self._snapshot) if call_id and message else None
        if field == "tool":
            name = outline.name or (call and call.name)
            return bool(name) and (value == "*" or value in str(name).lower())
        if call and call_id:
            result = self._tools.result(call_id, call.message, self._snapshot)
            if value == self._tools.state(self._snapshot, call, result):
                return True
        return value == self._status_of(turn_id)


def _unmarked(text: str) -> str:
    return text.replace("*", "").replace("`", "")


def vocabulary(history: History) -> str:
    """Each different run of characters in it that a search looks at."""
    last, words = history.at(), set[str]()
    pieces = (p.raw_content for m in (*last.messages, *last.withdrawn) for p in last.pieces_of(m))
    drafted = {b"[" + raw + b"]" for draft in last.all_drafts for raw in draft.raw_blocks}
    texts = (_searchable(body) for raw in chain(pieces, drafted) for body in blocks.bodies(raw))
    for text in chain(texts, (log.text_at() for log in last.all_previews)):
        words.update(text.lower().split())
    return _unmarked(" ".join(words))


def may_match(query: Query, words: str) -> bool:
    """False only if a history with this `vocabulary` has no hit."""
    return all(piece in words for piece in _unmarked(" ".join(query.words)).split())


def search(history: History, snapshot: Snapshot, query: Query) -> list[Hit]:
    """Everything that had been said by this moment and matches, with what has gone since."""
    matcher = _Matcher(history, snapshot, query)
    hits = list(_in_messages(matcher, snapshot, snapshot.messages, "message"))
    unsaved = list(_in_unsaved(matcher, snapshot, {id(hit.item) for hit in hits}))
    unsaved += _in_messages(matcher, snapshot, snapshot.withdrawn, "withdrawn")
    return sorted(hits + unsaved, key=frame_of) if unsaved else hits


def _in_messages(
    matcher: _Matcher, snapshot: Snapshot, messages: Sequence[Message], kind: str
) -> Iterator[Hit]:
    for message in messages:
        if not matcher.may_match(message.raw_content):
            continue
        position = 0
        for number, piece in enumerate(snapshot.pieces_of(message)):
            for body in blocks.bodies(piece.raw_content):
                if matcher.has_words(_searchable(body)) and matcher.has_fields(
                    message, body.outline, kind
                ):
                    yield Hit(message, position, piece if number else None)
                position += 1


def _in_unsaved(matcher: _Matcher, snapshot: Snapshot, found: set[int]) -> Iterator[Hit]:
    frame = snapshot.moment.frame
    for log in snapshot.all_previews:
        is_open = log.ended > frame
        saved = None if is_open or log.is_discarded_by(frame) else log.saved_as
        # A preview that became its message would only repeat that message's hit.
        if saved and (id(saved) in found or log.kind == "tool_arguments"):
            continue
        text = log.text_at(frame)
        if matcher.has_words(text) and not (saved and log.kind == "text" and text in saved.text):
            state = "open" if is_open else "saved" if saved else "discarded"
            if matcher.has_fields(log, Outline(log.kind, name=log.tool_name), "preview", state):
                yield Hit(log)
    seen: set[tuple[str, int, int]] = set()
    for draft in snapshot.all_drafts:
        for position, raw in enumerate(draft.raw_blocks):
            key = (draft.turn_id, draft.attempt, position)
            if key not in seen and matcher.may_match(raw):
                (body,) = blocks.bodies(b"[" + raw + b"]")
                if matcher.has_words(_searchable(body)) and matcher.has_fields(
                    draft, body.outline, "draft"
                ):
                    seen.add(key)
                    yield Hit(draft, position)
