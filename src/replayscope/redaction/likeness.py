"""Checks that redaction changed nothing but the words."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.query.history import History

Facts = Callable[[History, int], Sequence[Any]]
_block_outline = attrgetter("type", "id", "name", "tool_use_id", "is_error")


def _messages(history: History, count: int) -> list[Message]:
    return history.steps.messages(1, count) + history.steps.additions(1, count)


def _findings(history: History, count: int) -> Sequence[Any]:
    if len(history) == count and not history.may_grow:
        return history.findings
    # A live history's waits last until the present, and its copy's only until the last frame.
    return history.auditor.findings_at(history.moments.snapshot(history.moments.resolve(count)))


_FACTS: dict[str, tuple[Facts, str]] = {
    "a message": (_messages, "id sequence role turn_id thread_id created_at"),
    "a status or its usage": (
        lambda h, n: h.steps.changes(1, n),
        "turn_id status stop_reason usage",
    ),
    "a model call": (lambda h, n: h.steps.model_calls(1, n), "turn_id model usage"),
    "a preview": (lambda h, n: h.at(n).all_previews, "turn_id kind"),
    "a draft": (lambda h, n: h.at(n).all_drafts, "turn_id attempt seq"),
    "a finding": (_findings, "code turn_id"),
}


def first_difference(original: History, clean: History) -> str | None:
    """The original may have grown since, so only the frames that both have are compared."""
    count = len(clean)
    for what, (facts, fields) in _FACTS.items():
        key = attrgetter("frame", *fields.split())
        for was, now in zip_longest(*(map(key, facts(each, count)) for each in (original, clean))):
            if was != now:
                return f"{what} at frame {min(each[0] for each in (was, now) if each)}"
    for one, other in zip(_messages(original, count), _messages(clean, count), strict=True):
        if one.raw_content != other.raw_content and _outline(one) != _outline(other):
            return f"the blocks of message {one.sequence}"
    return None


def _outline(message: Message) -> list[object]:
    return list(map(_block_outline, blocks.outlines(message.raw_content)))
