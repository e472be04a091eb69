"""What frames mean. Decoders produce these, and no wire spelling gets past them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from replayscope.core.json_values import Object, same_json
from replayscope.core.model.blocks import decode_blocks, text_in
from replayscope.core.wording import clip

FINAL_STATUSES = frozenset({"completed", "incomplete", "failed", "cancelled"})
PARKED_STATUSES = frozenset({"waiting", "paused", "budget_hold"})
MAIN = "main"
"""The id of a session's first thread."""
UNNUMBERED = -1
"""The sequence of a message that the fold is to number."""
Order = tuple[int, float, int]
_OPEN_STATUSES = PARKED_STATUSES | {"queued", "running"}


class Place(NamedTuple):
    """Where a message stands that does not go last: behind another, among others of any rank."""

    after: Message | None
    rank: float = 0


class Message(Struct, gc=False, eq=False):
    """A saved, immutable list of blocks."""

    id: str
    sequence: int
    role: str
    raw_content: bytes
    turn_id: str | None = None
    created_at: datetime | None = None
    agent: str | None = None
    label: str | None = None
    """What sets it apart from others of its role, such as being a command."""
    thread_id: str = MAIN
    frame: int = 0
    place: Place | None = None

    @property
    def stands_at(self) -> int:
        """Its own sequence, or that of the message that it was put behind."""
        if self.place is None:
            return self.sequence
        return self.place.after.sequence if self.place.after else 0

    @property
    def order(self) -> Order:
        """What the conversation is sorted by."""
        return self.stands_at, self.place.rank if self.place else 0, self.sequence

    @property
    def content(self) -> list[Any]:
        return decode_blocks(self.raw_content)

    @property
    def text(self) -> str:
        return text_in(self.raw_content)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Message)
            and (self.id, self.sequence, self.role) == (other.id, other.sequence, other.role)
            and (self.raw_content == other.raw_content or same_json(self.content, other.content))
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.id, self.sequence))

    def __repr__(self) -> str:
        return f"<Message {self.sequence} {self.role}: {clip(self.text)!r}>"


class Change(Struct, gc=False, eq=False):
    """A turn's status. One read from a turn object has no revision."""

    turn_id: str
    status: str
    revision: int | None = None
    occurred_at: datetime | None = None
    through_sequence: int | None = None
    stop_reason: str | None = None
    error: Object | None = None
    usage: Object | None = None
    provenance: Object | None = None
    attempt: int | None = None
    is_terminal: bool = False
    """The server says that this ends the turn, which matters if its status is new to us."""
    reopens: bool = False
    """The turn goes on although it had ended, as when a failed request is sent again."""
    frame: int = 0

    @property
    def is_final(self) -> bool:
        is_said_to_be = self.is_terminal and self.status not in _OPEN_STATUSES
        return is_said_to_be or self.status in FINAL_STATUSES


CHANGE_DETAILS = ("stop_reason", "error", "usage", "provenance")


class Compaction(Struct):
    id: str
    through_sequence: int
    summary: str | None = None
    status: str | None = None
    has_failed: bool = False
    frame: int = 0


class RequestChange(Struct, frozen=True):
    """How a request differs from the one before it in its thread."""

    part: Literal["model", "tools", "system", "history", "settings"]
    what: str
    before: str | None
    """None in a thread's first request."""
    after: str


class ModelCall(Struct, gc=False, eq=False):
    """One request to a model, as far as it is known. A later one of the same key replaces it."""

    key: str
    turn_id: str
    thread_id: str = MAIN
    id: str | None = None
    """The provider's own, by which a copy in another file is known."""
    model: str | None = None
    usage: Object | None = None
    stop_reason: str | None = None
    context_tokens: int | None = None
    """The size of the prompt, where that is not what `usage` adds up to."""
    is_aside: bool = False
    """Whether its model only advised, or declined, and another gave the answer."""
    http_status: int | None = None
    sent_at: datetime | None = None
    first_byte_at: datetime | None = None
    ended_at: datetime | None = None
    request_changes: tuple[RequestChange, ...] = ()
    has_missed_cache: bool = False
    frame: int = 0


class Thread(Struct):
    """One line of messages. A later one of the same id fills in what this one lacks."""

    id: str
    parent_id: str | None = None
    call_id: str | None = None
    """The tool call that started it."""
    title: str | None = None
    frame: int = 0


class Withdrawal(Struct):
    message_ids: Sequence[str]
    reason: str
    is_update: bool = False
    """They only give way to newer versions, as a report of progress does, so nothing is lost."""


class Notice(Struct):
    """A finding that only the decoder could see."""

    code: str
    message: str
    turn_id: str | None = None


class Update(Struct, gc=False):
    """Saved rows: from a `stream`, a transcript `page`, or a `read` of turns or metadata."""

    messages: Sequence[Message] = ()
    changes: Sequence[Change] = ()
    session_id: str | None = None
    cursor: str | None = None
    more: bool = False
    """The cut or the catch-up that this belongs to has not ended."""
    source: Literal["stream", "page", "read"] = "stream"
    is_whole_session: bool = False
    """The frame is known to come from a read of the whole session."""
    only_turn: str | None = None
    """The turn that the frame, and so its cursor, is limited to."""
    session: Object | None = None
    compactions: Sequence[Compaction] = ()
    additions: Sequence[Message] = ()
    """More blocks for the earlier messages of the same ids."""
    model_calls: Sequence[ModelCall] = ()
    saves: tuple[str, str] | None = None
    """The turn and the slot of the previews that built its one message or addition."""


class Deltas(Struct, gc=False):
    """Consecutive frames that each add one fragment to the same preview."""

    turn_id: str
    attempt: int | None
    slot: str | int
    """The message being built: its future id, or the number of its iteration."""
    index: int
    kind: str
    fragments: list[str]
    emitted: list[datetime | None]
    offsets: list[int | None] | None = None
    session_id: str | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    is_addition: bool = False
    """Whether it may build a further block of a message that has been saved."""


class Resync(Struct):
    turn_id: str | None = None


class Lost(Struct):
    """The frames' own numbering shows that some are missing."""


class Abandon(Struct):
    """A block was cut off, so the message about to be saved will not hold it."""

    turn_id: str
    slot: str
    index: int


class Closing(Struct):
    reason: str
    only_turn: str | None = None


class Note(Struct):
    """What the recorder says about its own connection. See `docs/recording.md`."""

    kind: str
    reason: str | None = None
    turn_id: str | None = None
    cursor: str | None = None
    previews: bool = True
    attempts: int = 0
    details: Object = field(default_factory=dict)


class Reply(Struct):
    """A snapshot reply, unjudged. `dispatch_seq` and `seq` may be anything that was posted."""

    turn_id: str
    partial: bool
    blocks: list[bytes]
    dispatch_seq: Any = None
    seq: Any = None
    stop_reason: Any = None


class State(Struct):
    """The value that the agent shares with its client, or a JSON Patch to it."""

    value: Any
    is_patch: bool = False
    turn_id: str | None = None


class Several(Struct):
    """One frame that means several things, or nothing."""

    events: Sequence[Event] = ()
    session_id: str | None = None
    time: datetime | None = None


class Unknown(Struct):
    name: str


class Unreadable(Struct):
    reason: str


Event = (
    Update
    | Deltas
    | Thread
    | Withdrawal
    | Notice
    | Resync
    | Lost
    | Abandon
    | Closing
    | Note
    | Reply
    | State
    | Several
    | Unknown
    | Unreadable
)
NOTHING = Several()


def frames_in(event: Event) -> int:
    return len(event.fragments) if isinstance(event, Deltas) else 1
