"""nvoken's streams, transcript pages and turn objects, in all three generations.

The generations differ in names far more than in meaning, so each struct takes every spelling,
and no frame needs to know which generation it is from.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from sys import intern
from typing import Annotated, Any

import msgspec
from msgspec import Raw, Struct

from replayscope.core.blocks import string_field
from replayscope.core.events import (
    Change,
    Closing,
    Compaction,
    Deltas,
    Event,
    Message,
    Resync,
    Unknown,
    Update,
)
from replayscope.core.frames import Batch, Payload
from replayscope.core.values import UNDECODABLE, Object, loads, objects_in, skim
from replayscope.formats.dialect import Dialect

PAGE = "transcript.page"
TURN_READ = "turn.read"
SESSION_READ = "session.read"
LIST_PAGE = "list.page"

Time = Annotated[datetime, msgspec.Meta(tz=True)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _Message(Struct, gc=False, kw_only=True):
    id: str
    session_id: str | None = None
    conversation_id: str | None = None
    agent_id: str | None = None
    invocation_id: str | None = None
    turn_id: str | None = None
    sequence: Count
    role: str
    content: Raw
    created_at: Time | None = None


class _Change(Struct, gc=False, kw_only=True):
    invocation_id: str | None = None
    turn_id: str | None = None
    revision: Count
    status: str
    through_message_sequence: Count | None = None
    error: Object | None = None
    usage: Object | None = None
    provenance: Object | None = None
    occurred_at: Time | None = None
    conversation_id: str | None = None
    stop_reason: str | None = None


class _Turn(Struct):
    id: str
    status: str
    session_id: str | None = None
    conversation_id: str | None = None
    attempt: Count | None = None
    stop_reason: str | None = None
    error: Object | None = None
    usage: Object | None = None
    provenance: Object | None = None
    updated_at: Time | None = None


class _Compaction(Struct):
    id: str
    covers_through: Count | None = None
    through_sequence: Count | None = None
    summary: str | None = None
    status: str | None = None


class _Rows(Struct, gc=False, kw_only=True):
    """A `transcript.update`, or a page of the transcript."""

    session_id: str | None = None
    messages: list[_Message] | None
    invocation_changes: list[_Change] | None = None
    turn_changes: list[_Change] | None = None
    resume_cursor: str | None = None
    cursor: str | None = None
    has_more: bool = False
    conversation: Object | None = None
    compactions: list[_Compaction] | None = None


class _Result(Struct):
    """A turn with messages: its result, or generation 1's `invocation.update`."""

    invocation: _Turn | None = None
    turn: _Turn | None = None
    messages: list[_Message] | None = None
    new_messages: list[_Message] | None = None
    result: "_Result | None" = None


class _Delta(Struct, gc=False, kw_only=True):
    session_id: str | None = None
    invocation_id: str | None = None
    turn_id: str | None = None
    attempt: int | None = None
    iteration: int = 1
    message_id: str | None = None
    content_index: int = 0
    kind: str | None = None
    delta: str
    offset: int | None = None
    emitted_at: Time | None = None
    tool_call_id: str | None = None
    name: str | None = None


class _TextDelta(_Delta, kw_only=True):
    delta: str = msgspec.field(name="text")


class _ThinkingDelta(_Delta, kw_only=True):
    delta: str = msgspec.field(name="thinking")


class _Signal(Struct):
    """The small frames: a resync, a closing, an admission."""

    session_id: str | None = None
    invocation_id: str | None = None
    turn_id: str | None = None
    reason: str | None = None
    status: str | None = None


class _Typed(Struct, gc=False):
    type: str = ""


class _List(Struct):
    items: list[Raw]
    has_more: bool = False


_decode_rows = msgspec.json.Decoder(_Rows).decode
_decode_type = msgspec.json.Decoder(_Typed).decode
_decode_keys = msgspec.json.Decoder(dict[str, Raw]).decode
_DELTAS: dict[str, tuple[Callable[[Payload], _Delta], str]] = {
    "output_text.delta": (msgspec.json.Decoder(_TextDelta).decode, "text"),
    "thinking.delta": (msgspec.json.Decoder(_ThinkingDelta).decode, "thinking"),
    "message.delta": (msgspec.json.Decoder(_Delta).decode, "text"),
}


def _messages(rows: list[_Message]) -> list[Message]:
    messages = []
    for row in rows:
        content, agent = bytes(row.content), row.agent_id
        if content[0] != 91:  # An opening bracket: the content is not decoded until it is read.
            raise ValueError(f"the content of message {row.sequence} is not a list of blocks")
        messages.append(
            Message(
                row.id,
                row.sequence,
                intern(row.role),
                content,
                row.turn_id or row.invocation_id,
                row.created_at,
                agent and intern(agent),
            )
        )
    return messages


def _update(data: Payload) -> Update:
    return _saved(_decode_rows(data))


def _saved(rows: _Rows) -> Update:
    update = Update((), (), rows.session_id, rows.resume_cursor or rows.cursor, rows.has_more)
    if listed := rows.turn_changes or rows.invocation_changes:
        changes = update.changes = []
        for row in listed:
            turn_id = row.turn_id or row.invocation_id
            if turn_id is None:
                raise ValueError("a change names no turn")
            changes.append(
                Change(
                    turn_id,
                    intern(row.status),
                    row.revision,
                    row.occurred_at,
                    row.through_message_sequence,
                    row.stop_reason,
                    row.error,
                    row.usage,
                    row.provenance,
                )
            )
        if row.conversation_id:
            update.session_id = row.conversation_id
    if rows.messages:
        update.messages = _messages(rows.messages)
        if update.session_id is None:
            update.session_id = rows.messages[0].conversation_id or rows.messages[0].session_id
    return update


def _page(data: Payload) -> Update:
    rows = _decode_rows(data)
    update = _saved(rows)
    update.source = "page"
    has_changes = rows.invocation_changes is not None or rows.turn_changes is not None
    if rows.has_more or not has_changes:
        # Resuming from here would skip the rest of the cut, or its changes.
        update.cursor = None
    if rows.conversation:
        update.session = rows.conversation
        update.session_id = string_field(rows.conversation, "id")
    update.compactions = [_compaction(row) for row in rows.compactions or ()]
    return update


def _compaction(row: _Compaction) -> Compaction:
    through = row.covers_through or row.through_sequence or 0
    return Compaction(row.id, through, row.summary, row.status)


def _turn_change(turn: _Turn, through: int | None = None) -> Change:
    details = (turn.stop_reason, turn.error, turn.usage, turn.provenance, turn.attempt)
    return Change(turn.id, turn.status, None, turn.updated_at, through, *details)


def _turn_frame(data: Payload) -> Update:
    outer = msgspec.json.decode(data, type=_Result)
    result = outer.result or outer
    turn = result.invocation or result.turn
    if turn is None:
        raise ValueError("it holds no turn")
    messages = _messages(result.messages or result.new_messages or [])
    through = max((row.sequence for row in result.messages or ()), default=None)
    earlier = [_turn_change(outer.turn)] if outer.result and outer.turn else []
    changes = [*earlier, _turn_change(turn, through)]
    return Update(messages, changes, turn.session_id or turn.conversation_id, only_turn=turn.id)


def _turn_read(data: Payload) -> Update:
    update = _turn_frame(data)
    update.source = "read"
    return update


def _session(data: Payload) -> Update:
    session = msgspec.convert(loads(data), Object)
    return Update(session_id=string_field(session, "id"), source="read", session=session)


def _list(data: Payload) -> Update:
    page = msgspec.json.decode(data, type=_List)
    return _items(page.items, more=page.has_more)


def _items(items: list[Raw], *, more: bool = False) -> Update:
    """Messages, turns or compactions, as their own routes list them."""
    keys = _decode_keys(items[0]) if items else {}
    if "sequence" in keys:
        rows = [msgspec.json.decode(item, type=_Message) for item in items]
        update = _saved(_Rows(messages=rows, has_more=more))
        update.source = "page"
        return update
    if "summary" in keys:
        compactions = [_compaction(msgspec.json.decode(i, type=_Compaction)) for i in items]
        return Update(source="read", compactions=compactions)
    turns = [msgspec.json.decode(item, type=_Turn) for item in items]
    sessions = {turn.session_id or turn.conversation_id for turn in turns}
    if len(sessions) > 1:
        raise ValueError("it lists the turns of several sessions")
    changes = [_turn_change(turn) for turn in turns]
    return Update((), changes, next(iter(sessions), None), source="read")


def _accepted(data: Payload) -> Update:
    signal = msgspec.json.decode(data, type=_Signal)
    if not signal.invocation_id or not signal.status:
        raise ValueError("it names no turn and status")
    change = Change(signal.invocation_id, signal.status)
    return Update((), [change], signal.session_id, only_turn=signal.invocation_id)


def _resync(data: Payload) -> Resync:
    signal = msgspec.json.decode(data, type=_Signal)
    return Resync(signal.turn_id or signal.invocation_id)


def _closing(data: Payload) -> Closing:
    signal = msgspec.json.decode(data, type=_Signal)
    return Closing(signal.reason or "rotate", signal.invocation_id)


_READERS: dict[str, Callable[[Payload], Event]] = {
    "transcript.update": _update,
    "invocation.accepted": _accepted,
    "invocation.update": _turn_frame,
    "invocation.result": _turn_frame,
    "stream.resync": _resync,
    "stream.end": _closing,
    "connection.closing": _closing,
    PAGE: _page,
    TURN_READ: _turn_read,
    SESSION_READ: _session,
    LIST_PAGE: _list,
    "row": lambda data: _items([skim(data)]),
}


def _runs(deltas: list[_Delta], default_kind: str) -> list[Deltas]:
    """Gather consecutive deltas for one preview, so that the fold takes them in one step."""
    starts, first = [0], deltas[0]
    for position, delta in enumerate(deltas):
        if (
            delta.content_index != first.content_index
            or delta.message_id != first.message_id
            or delta.turn_id != first.turn_id
            or delta.invocation_id != first.invocation_id
            or delta.attempt != first.attempt
            or delta.iteration != first.iteration
            or delta.kind != first.kind
        ):
            starts.append(position)
            first = delta
    runs = []
    for start, end in zip(starts, [*starts[1:], len(deltas)], strict=True):
        run, first = deltas[start:end], deltas[start]
        turn_id = first.turn_id or first.invocation_id
        offsets = None if first.offset is None else [delta.offset for delta in run]
        if turn_id is None:
            raise ValueError("it names no turn")
        runs.append(
            Deltas(
                turn_id,
                first.attempt,
                first.message_id or first.iteration,
                first.content_index,
                intern(first.kind or default_kind),
                [delta.delta for delta in run],
                [delta.emitted_at for delta in run],
                offsets,
                first.session_id,
                first.name,
                first.tool_call_id,
            )
        )
    return runs


def _shape_name(keys: Any) -> str:
    """What an answer with no `type` is."""
    if "messages" in keys and ("turn" in keys or "invocation" in keys):
        return TURN_READ
    if "messages" in keys and {"has_more", "invocation_changes", "resume_cursor"} & keys:
        return PAGE
    if "items" in keys and "has_more" in keys:
        return LIST_PAGE
    if "active_invocation_id" in keys or "active_turn_id" in keys:
        return SESSION_READ
    is_row = {"id", "sequence", "role"} <= keys or {"id", "status", "attempt"} <= keys
    return "row" if is_row else ""


def _name_of(data: Payload) -> str:
    return _decode_type(data).type or _shape_name(_decode_keys(data).keys())


def user_of(session: Object) -> str | None:
    return string_field(objects_in([session.get("owner"), session])[0], "user_key")


def rows_as_sent(payload: Any) -> Iterator[tuple[int | tuple[str, int], Object]]:
    """A frame's rows with all their fields: messages by sequence, changes by turn and revision."""
    if not isinstance(payload, dict):
        return
    for key in ("messages", "new_messages", "invocation_changes", "turn_changes"):
        for row in payload.get(key) or ():
            turn_id = row.get("turn_id") or row.get("invocation_id")
            yield row["sequence"] if "sequence" in row else (turn_id, row["revision"]), row


class Nvoken(Dialect):
    name = "nvoken"
    carries_tool_results = True

    def __init__(self) -> None:
        self._session_by_turn: dict[str, str] = {}

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        names = (event, string_field(payload, "type") or _shape_name(payload.keys()))
        if names[1] == LIST_PAGE:
            items = payload["items"]
            first = items[0] if isinstance(items, list) and items else None
            return isinstance(first, dict) and _shape_name(first.keys()) == "row"
        return any(name in _READERS or name in _DELTAS for name in names)

    def decode(self, batch: Batch) -> list[Event]:
        if len(batch) > 1 and not any(batch.events):
            try:
                batch = Batch(list(map(_name_of, batch.payloads)), batch.payloads)
            except UNDECODABLE:
                return super().decode(batch)
        return super().decode(batch)

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        try:
            if event in _DELTAS:
                decode, kind = _DELTAS[event]
                out += _runs(list(map(decode, payloads)), kind)
                return
            if event == "transcript.update":
                out += list(map(_saved, map(_decode_rows, payloads)))
                return
        except UNDECODABLE:
            pass  # One at a time, to find the bad one.
        super().read_many(event, payloads, out)

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        if event in ("", "message"):
            event = _name_of(data)
            if not event:
                raise ValueError("it has no `type`, and is not a page, a turn or a message")
        if event in _DELTAS:
            decode, kind = _DELTAS[event]
            out += _runs([decode(data)], kind)
        elif event in _READERS:
            out.append(_READERS[event](data))
        else:
            skim(data)
            out.append(Unknown(event))

    def session_of(self, payload: Object) -> str | None:
        found: list[Any] = [payload]
        for key in (
            "messages",
            "turn_changes",
            "invocation_changes",
            "items",
            "turn",
            "invocation",
        ):
            value = payload.get(key)
            found += value if isinstance(value, list) else [value]
        rows = objects_in(found)
        if isinstance(payload.get("conversation"), dict):
            rows.append({"session_id": payload["conversation"].get("id")})
        elif _shape_name(payload.keys()) == SESSION_READ:
            rows.append({"session_id": payload.get("id")})

        def named(*keys: str) -> list[str]:
            return [name for row in rows for key in keys if (name := string_field(row, key))]

        turns = named("turn_id", "invocation_id")
        known = [self._session_by_turn[turn] for turn in turns if turn in self._session_by_turn]
        session = next(iter(named("session_id", "conversation_id") + known), None)
        if session:
            self._session_by_turn |= dict.fromkeys(turns, session)
        return session
