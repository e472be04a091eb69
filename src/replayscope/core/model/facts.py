"""What the fold makes of events. Each fact is stamped with the frame at which it became true."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from replayscope.core.model.blocks import decode_blocks, text_in
from replayscope.core.model.events import Change, Closing, Message, ModelCall, Note, Resync

NEVER = 2**62
frame_of = attrgetter("frame")

EndReason = Literal["saved", "resync", "attempt", "gap", "final", "cut-off", "superseded"]
StepKind = Literal[
    "preview", "saved", "page", "read", "reply", "resync", "closing", "note", "other", "unreadable"
]


def stamped_by(facts: Sequence[Any], frame: int) -> int:
    """How many of these facts, in arrival order, were known after `frame`."""
    return bisect_right(facts, frame, key=frame_of)


class Attempt(NamedTuple):
    frame: int
    number: int
    time: datetime | None


class PreviewLog(Struct, gc=False, eq=False):
    """Everything that one preview ever said, and why it went."""

    turn_id: str
    attempt: int | None
    slot: str | int
    index: int
    kind: str
    frame: int
    emitted_at: datetime | None
    tool_name: str | None
    tool_call_id: str | None
    after_sequence: int
    """The newest message when it began, which is where it stood in the conversation."""
    last_emitted_at: datetime | None = None
    gap_frame: int = NEVER
    ended: int = NEVER
    end_reason: EndReason | None = None
    saved_as: Message | None = None
    buffer: bytearray = field(default_factory=bytearray)
    fragment_ends: array[int] = field(default_factory=partial(array, "I"))
    runs: list[tuple[int, int, int]] = field(default_factory=list)
    """Consecutive fragments: the first one's frame, the fragments before it, and how many."""

    def is_discarded_by(self, frame: int) -> bool:
        """Whether it had gone by then without its message being saved."""
        return self.ended <= frame and not (self.saved_as and self.saved_as.frame <= frame)

    def grow(self, text: bytes, ends: list[int], frame: int, emitted: datetime | None) -> None:
        """Add the fragments of consecutive frames, given where in the buffer each will end."""
        before = len(self.fragment_ends)
        self.buffer += text
        self.fragment_ends.fromlist(ends)
        self.last_emitted_at = emitted
        self.runs.append((frame, before, len(ends)))

    def fragments_by(self, frame: int) -> int:
        run = bisect_right(self.runs, (frame, NEVER)) - 1
        if run < 0:
            return 0
        first_frame, before, length = self.runs[run]
        return before + min(length, frame - first_frame + 1)

    def _bytes_by(self, frame: int) -> int:
        fragments = self.fragments_by(frame)
        return self.fragment_ends[fragments - 1] if fragments else 0

    def text_at(self, frame: int = NEVER) -> str:
        return self.buffer[: self._bytes_by(frame)].decode()

    def text_between(self, first: int, last: int, most_bytes: int = NEVER) -> str:
        """What these frames added."""
        start = self._bytes_by(first - 1)
        end = min(self._bytes_by(last), start + most_bytes)
        return self.buffer[start:end].decode(errors="ignore")


class Draft(Struct, gc=False, eq=False):
    """An accepted cumulative snapshot of a reply."""

    turn_id: str
    attempt: int
    seq: int
    raw_blocks: list[bytes]
    frame: int
    after_sequence: int
    ended: int = NEVER
    end_reason: EndReason | None = None

    def is_discarded_by(self, frame: int) -> bool:
        """Whether it had gone by then with no newer draft or final of its attempt in its place."""
        return self.ended <= frame and self.end_reason == "attempt"

    @property
    def raw_content(self) -> bytes:
        return b"[" + b",".join(self.raw_blocks) + b"]"

    @property
    def content(self) -> list[Any]:
        return decode_blocks(self.raw_content)

    @property
    def text(self) -> str:
        return text_in(self.raw_content)

    def __repr__(self) -> str:
        return f"<Draft {self.turn_id} attempt {self.attempt} seq {self.seq}>"


class TurnLog(Struct, gc=False, eq=False):
    id: str
    frame: int
    position: int
    messages: list[Message]
    changes: list[Change]
    after_sequence: int
    """The newest message when it began."""
    final: Change | None = None
    """As things stand at the last frame."""
    has_reopened: bool = False
    top_revision: int = 0
    attempts: tuple[Attempt, ...] = ()
    previews: list[PreviewLog] | None = None
    model_calls: list[ModelCall] | None = None


class Withdrawn(NamedTuple):
    frame: int
    reason: str
    messages: list[Message]
    is_update: bool = False

    @property
    def has_prompt(self) -> bool:
        """Then the person went back, and no answer was taken from them."""
        return any(each.role == "user" for each in self.messages)


class Mark(NamedTuple):
    """A frame about the connection rather than the conversation."""

    frame: int
    event: Note | Closing | Resync
