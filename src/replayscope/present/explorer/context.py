"""How large the prompt was at each model call, and what fills it."""

from bisect import bisect_right
from heapq import nlargest
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.model import blocks
from replayscope.core.model.events import MAIN, Message
from replayscope.core.model.usage import prompt_tokens
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip
from replayscope.present.conversation.saved import call_at
from replayscope.present.parts.content import plain_opening

_MESSAGES_WEIGHED = 5_000
"""The newest. A session with more has dropped some from its context, whether or not it says so."""
_REPORTS_SEARCHED = 50_000


class ContextSize(NamedTuple):
    frame: int
    tokens: int
    follows_compaction: bool = False
    has_missed_cache: bool = False


class LargeBlock(NamedTuple):
    message: Message
    size: int
    title: str


def context_sizes(
    history: History, snapshot: Snapshot, thread: str, most: int
) -> tuple[list[ContextSize], bool]:
    """Evenly picked if there are too many. Also whether they are sums for turns."""
    reports = history.threads.reports(snapshot, thread)
    if reports:
        picked = {
            call.key: call for call in reports[:: -max(1, -(-len(reports) // (4 * most)))][::-1]
        }
        sizes = [
            (call.frame, call.context_tokens or prompt_tokens(call.usage))
            for call in picked.values()
            if not call.is_aside
        ]
    else:
        logs = snapshot.turn_logs[:: -max(1, -(-len(snapshot.turn_logs) // most))][::-1]
        sizes = [(log.frame, prompt_tokens(snapshot.turn(log).usage)) for log in logs]
    known = [(frame, tokens) for frame, tokens in sizes if tokens]
    known = known[:: -max(1, -(-len(known) // most))][::-1]
    compacted = sorted(_compacted_at(history, snapshot)) if thread == MAIN else []
    passed = [bisect_right(compacted, frame) for frame, _ in known]
    marks = (now > before for before, now in zip([0, *passed], passed, strict=False))
    missed = [call.frame for call in reports[-_REPORTS_SEARCHED:] if call.has_missed_cache]
    since = pairwise([0, *(bisect_right(missed, frame) for frame, _ in known)])
    rows = zip(known, marks, since, strict=True)
    return [ContextSize(*size, mark, now > was) for size, mark, (was, now) in rows], not reports


def _compacted_at(history: History, snapshot: Snapshot) -> list[int]:
    """Just after the last message that each covers, which may be long before it was told."""
    messages = history.threads.messages(snapshot, MAIN)
    done = (each.through_sequence for each in snapshot.compactions if not each.has_failed)
    places = (bisect_right(messages, sequence, key=attrgetter("stands_at")) for sequence in done)
    return [messages[place - 1].frame + 1 for place in places if place]


def largest_blocks(
    history: History, snapshot: Snapshot, thread: str, most: int
) -> list[LargeBlock]:
    """Among the messages since the last compaction."""
    messages = history.threads.messages(snapshot, thread)
    done = [each.through_sequence for each in snapshot.compactions if not each.has_failed]
    since = max(done, default=0) if thread == MAIN else 0
    start = bisect_right(messages, since, key=attrgetter("stands_at"))
    recent = messages[max(start, len(messages) - _MESSAGES_WEIGHED) :]
    standing = filter(snapshot.holds, recent) if snapshot.withdrawn else recent
    sized = (
        (len(outline.body) or len(message.raw_content), message, position)
        for message in nlargest(most, standing, key=lambda message: len(message.raw_content))
        for position, outline in enumerate(blocks.outlines(message.raw_content))
    )
    return [
        LargeBlock(message, size, _title(history, snapshot, message, position))
        for size, message, position in nlargest(most, sized, key=lambda each: each[0])
    ]


def _title(history: History, snapshot: Snapshot, message: Message, position: int) -> str:
    outline, folder = blocks.outlines(message.raw_content)[position], history.traits.folder
    if blocks.is_call(outline.type):
        return f"{outline.name} {call_at(message.raw_content, position, folder).subject}"
    if call := outline.tool_use_id and history.tools.call(outline.tool_use_id, message, snapshot):
        shown = call_at(call.message.raw_content, call.position, folder)
        return f"result of {call.name} {shown.subject}"
    words = outline.type == "text" and clip(
        plain_opening(blocks.bodies(message.raw_content)[position].text)
    )
    return f"{message.role}: {words or outline.type}"
