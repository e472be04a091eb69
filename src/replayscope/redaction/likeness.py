"""Checks that redaction changed nothing but the words."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from replayscope.core.findings.audit import findings_at
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import stamped_by
from replayscope.core.query.history import History

_MESSAGE = ("frame", "id", "sequence", "role", "turn_id", "created_at")
_FACTS = {
    "a message": ("messages", _MESSAGE),
    "part of a message": ("parts", _MESSAGE),
    "a status or its usage": ("changes", ("frame", "turn_id", "status", "stop_reason", "usage")),
    "a preview": ("previews.all", ("frame", "turn_id", "kind")),
    "a draft": ("drafts.all", ("frame", "turn_id", "attempt", "seq")),
}
_block_outline = attrgetter("type", "id", "name", "tool_use_id", "is_error")


def first_difference(original: History, clean: History) -> str | None:
    """The original may have grown since, so only the frames that both have are compared."""
    count = len(clean)
    for what, (place, fields) in _FACTS.items():
        was, now = (attrgetter(place)(history.ledger) for history in (original, clean))
        if frame := _first_unequal(was[: stamped_by(was, count)], now, fields):
            return f"{what} at frame {frame}"
    for was, now in _reworded(original, clean):
        if _outline(was) != _outline(now):
            return f"the blocks of message {was.sequence}"
    is_whole = len(original) == count
    findings = original.findings if is_whole else findings_at(original.at(count), original.tools)
    if frame := _first_unequal(findings, clean.findings, ("frame", "code", "turn_id")):
        return f"a finding at frame {frame}"
    return None


def _first_unequal(was: Sequence[Any], now: Sequence[Any], fields: Sequence[str]) -> int | None:
    key = attrgetter(*fields)
    for one, other in zip_longest(map(key, was), map(key, now)):
        if one != other:
            return max(1, int(min(each[0] for each in (one, other) if each)))
    return None


def _reworded(original: History, clean: History) -> Iterator[tuple[Message, Message]]:
    for place in ("messages", "parts"):
        pairs = zip(getattr(original.ledger, place), getattr(clean.ledger, place), strict=False)
        yield from ((was, now) for was, now in pairs if was.raw_content != now.raw_content)


def _outline(message: Message) -> list[object]:
    return list(map(_block_outline, blocks.outlines(message.raw_content)))
