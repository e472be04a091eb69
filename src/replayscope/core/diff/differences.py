"""One difference, and the comparisons of blocks, messages and turns that every diff shares."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, to_builtins

from replayscope.core.diff.align import Words, word_changes
from replayscope.core.json_values import FieldChange, Object, field_changes
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.turns import Turn
from replayscope.core.wording import clip

Subject = Literal["message", "turn", "preview", "draft", "state"]
Verb = Literal["added", "removed", "changed", "grew", "saved", "discarded"]
_IDS = ("id", "tool_use_id", "signature", "encrypted_content")


class Difference(Struct, frozen=True):
    """`before` and `after` are the text on each side, where the difference has any."""

    subject: Subject
    change: Verb
    summary: str
    turn_id: str | None = None
    before: str = ""
    after: str = ""
    fields: Sequence[FieldChange] = ()
    sequence: int | None = None

    @property
    def words(self) -> list[Words]:
        return word_changes(self.before, self.after)

    def to_json(self) -> Object:
        return {
            "subject": self.subject,
            "change": self.change,
            "summary": self.summary,
            "turn_id": self.turn_id,
            "sequence": self.sequence,
            "words": [{"op": op, "text": text} for op, text in self.words],
            "fields": to_builtins(self.fields),
        }


def block_name(block: Object) -> str:
    name = blocks.string_field(block, "name")
    return f"{blocks.type_of(block)} {clip(name)}" if name else blocks.type_of(block)


def without_ids(block: Object) -> Object:
    return {key: value for key, value in block.items() if key not in _IDS}


def _block_text(body: blocks.Body) -> str:
    block, text = body.outline, blocks.indented(body.text) if body.is_json else body.text
    return (
        text if block.type == "text" else f"{block.type} {block.name or ''}".strip() + f": {text}"
    )


def one_sided(message: Message, change: Literal["added", "removed"], how: str) -> Difference:
    text = "\n".join(map(_block_text, blocks.bodies(message.raw_content)))
    before, after = ("", text) if change == "added" else (text, "")
    summary = f"message {message.sequence} ({clip(message.role)}) {how}"
    return Difference(
        "message", change, summary, message.turn_id, before, after, (), message.sequence
    )


def _keyed(content: list[Any], *, by_id: bool) -> dict[tuple[Any, int], Object]:
    """Blocks by identity where they have one, otherwise by their order within their type."""
    keyed, seen = {}, dict[Any, int]()
    for block in blocks.objects(content):
        kind = (by_id and blocks.identity(block)) or block_name(block)
        seen[kind] = seen.get(kind, 0) + 1
        keyed[kind, seen[kind]] = block if by_id else without_ids(block)
    return keyed


def block_differences(
    before: list[Any],
    after: list[Any],
    *,
    subject: Subject,
    where: str,
    turn_id: str | None,
    sequence: int | None = None,
    by_id: bool = True,
) -> Iterator[Difference]:
    def difference(change: Verb, what: str, *detail: Any) -> Difference:
        summary = f"{where}: {what} {change}"
        return Difference(subject, change, summary, turn_id, *detail, sequence=sequence)  # type: ignore[misc]

    old, new = _keyed(before, by_id=by_id), _keyed(after, by_id=by_id)
    for key in old | new:
        name = block_name(new.get(key) or old.get(key, {}))
        if key not in new:
            yield difference("removed", name, blocks.body_of(old[key]))
        elif key not in old:
            yield difference("added", name, "", blocks.body_of(new[key]))
        elif fields := list(field_changes(old[key], new[key])):
            prose = next((field for field in fields if _is_prose(field)), None)
            was, now = (prose.before, prose.after) if prose else ("", "")
            rest = [field for field in fields if field is not prose]
            grew = not rest and now.startswith(was)
            yield difference("grew" if grew else "changed", name, was, now, rest)
    if [key for key in old if key in new] != [key for key in new if key in old]:
        yield difference("changed", "order of blocks")


def _is_prose(field: FieldChange) -> bool:
    if not isinstance(field.before, str) or not isinstance(field.after, str):
        return False
    return field.path in ("text", "thinking", "content") or len(field.before + field.after) > 120


def turn_difference(before: Turn, after: Turn, name: str, *, lenient: bool) -> Difference | None:
    """With `lenient`, a detail that one side never learnt is no difference."""
    fields: list[FieldChange] = []
    for detail in ("status", "attempt", "stop_reason", "error", "usage"):
        was, now = getattr(before, detail), getattr(after, detail)
        if not lenient or detail == "status" or (was is not None and now is not None):
            fields += field_changes(was, now, detail)
    if not fields:
        return None
    summary = f"{name} changed"
    if before.status != after.status:
        summary = f"{name}: {before.status or 'no status'} → {after.status or 'no status'}"
    return Difference("turn", "changed", summary, after.id, fields=fields)


def state_differences(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    if a.ledger is b.ledger and a.state_version == b.state_version:
        return
    was, now = (dict[str, Any]() if side.state is None else side.state for side in (a, b))
    if fields := list(field_changes(was, now)):
        yield Difference("state", "changed", "state changed", fields=fields)
