"""Compares two different runs: ids and times are ignored, and content does the aligning."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec

from replayscope.core.diff.align import gaps, shared_runs
from replayscope.core.diff.differences import (
    Difference,
    block_differences,
    block_name,
    one_sided,
    state_differences,
    turn_difference,
    without_ids,
)
from replayscope.core.json_values import FieldChange
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.turns import Turn

_canonical = msgspec.json.Encoder(order="sorted").encode


class _Said(NamedTuple):
    message: Message
    content: list[Any]
    key: Hashable
    shape: Hashable


class _TurnMessages(NamedTuple):
    """A turn with its messages. Imported messages belong to no turn."""

    number: int | None
    turn: Turn | None
    said: list[_Said]


def _parts(snapshot: Snapshot) -> list[_TurnMessages]:
    parts: dict[str | None, _TurnMessages] = {None: _TurnMessages(None, None, [])}
    parts |= {
        turn.id: _TurnMessages(snapshot.turn_number(turn.id), turn, []) for turn in snapshot.turns
    }
    for message in snapshot.messages:
        content = [without_ids(block) for block in blocks.objects(message.content)]
        key = (message.role, _canonical(content))
        shape = (message.role, *map(block_name, content))
        parts[message.turn_id].said.append(_Said(message, content, key, shape))
    return [part for part in parts.values() if part.turn or part.said]


def _pair[T](
    left: Sequence[T], right: Sequence[T], keys: Sequence[Callable[[T], Hashable]]
) -> Iterator[tuple[T | None, T | None]]:
    """Align by the strictest key, then what is left over by each looser one."""
    if not keys or not left or not right:
        yield from ((item, None) for item in left)
        yield from ((None, item) for item in right)
        return
    a, b = list(map(keys[0], left)), list(map(keys[0], right))
    if a == b:
        yield from zip_longest(left, right)
        return
    for one, other, run in gaps(shared_runs(a, b), len(a), len(b)):
        yield from _pair(left[one.start : one.stop], right[other.start : other.stop], keys[1:])
        for step in range(run.length):
            yield left[run.left + step], right[run.right + step]


_TURN_KEYS: list[Callable[[_TurnMessages], Hashable]] = [
    lambda part: tuple(said.key for said in part.said),
    lambda part: part.said[0].key if part.said else None,
    lambda part: part.turn is None,
]
_MESSAGE_KEYS: list[Callable[[_Said], Hashable]] = [
    lambda said: said.key,
    lambda said: said.shape,
    lambda said: said.message.role,
]


def counterparts(a: Snapshot, b: Snapshot, turn_ids: set[str]) -> set[str]:
    """The turns of `b` that align with these turns of `a`, or stand between those that do."""
    pairs = [
        [side.turn.id if side and side.turn else None for side in pair]
        for pair in _pair(_parts(a), _parts(b), _TURN_KEYS)
    ]
    places = [place for place, (own, _) in enumerate(pairs) if own in turn_ids]
    inside = pairs[places[0] : places[-1] + 1] if places else []
    return {other for own, other in inside if other and (own is None or own in turn_ids)}


def run_differences(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    """In order of the conversation, so the first one is the first divergence."""
    for was, now in _pair(_parts(a), _parts(b), _TURN_KEYS):
        if was and now:
            yield from _messages(was.said, now.said)
            yield from _outcome(was, now)
        elif part := was or now:
            if part.turn:
                summary = f"turn {part.number} is only in the {'second' if now else 'first'}"
                yield Difference("turn", "added" if now else "removed", summary, part.turn.id)
            yield from _messages(was.said if was else [], now.said if now else [])
    unsaved = [
        [{"type": p.kind, p.kind: p.text} for p in side.previews]
        + [block for draft in side.drafts for block in draft.content]
        for side in (a, b)
    ]
    yield from block_differences(
        *unsaved,
        subject="draft" if a.drafts or b.drafts else "preview",
        where="not yet saved",
        turn_id=None,
        by_id=False,
    )
    yield from state_differences(a, b)


def _messages(left: list[_Said], right: list[_Said]) -> Iterator[Difference]:
    for was, now in _pair(left, right, _MESSAGE_KEYS):
        if was and now:
            if was.key != now.key:
                numbers = _both(was.message.sequence, now.message.sequence)
                yield from block_differences(
                    was.content,
                    now.content,
                    subject="message",
                    where=f"message {numbers} ({now.message.role})",
                    turn_id=now.message.turn_id,
                    sequence=now.message.sequence,
                    by_id=False,
                )
        elif now:
            yield one_sided(now.message, "added", "is only in the second")
        elif was:
            yield one_sided(was.message, "removed", "is only in the first")


def _both(first: int | None, second: int | None) -> str:
    return str(first) if first == second else f"{first}/{second}"


def _outcome(was: _TurnMessages, now: _TurnMessages) -> Iterator[Difference]:
    if not was.turn or not now.turn:
        return
    found = turn_difference(
        was.turn, now.turn, f"turn {_both(was.number, now.number)}", lenient=True
    )
    if found is None:
        return
    # No two runs take the same time, so time alone does not make them unequal.
    if was.turn.duration and now.turn.duration and was.turn.duration != now.turn.duration:
        seconds = (
            round(took.total_seconds(), 3) for took in (was.turn.duration, now.turn.duration)
        )
        timed = [*found.fields, FieldChange("seconds", *seconds)]
        found = msgspec.structs.replace(found, fields=timed)
    yield found
