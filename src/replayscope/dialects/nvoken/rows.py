"""nvoken's saved rows, wherever they come: messages, changes, turns and compactions."""

from collections.abc import Iterator
from datetime import datetime
from sys import intern
from typing import Annotated, Any

import msgspec
from msgspec import Raw, Struct

from replayscope.core.json_values import Object, loads, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import Change, Compaction, Message, Update
from replayscope.core.model.frames import Payload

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
    terminal: bool | None = None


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
    ended_at: Time | None = None


class _Compaction(Struct):
    id: str
    covers_through: Count | None = None
    through_sequence: Count | None = None
    summary: str | None = None
    status: str | None = None


class _WireRows(Struct, gc=False, kw_only=True):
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
    result: _Result | None = None


class _List(Struct):
    items: list[Raw]
    has_more: bool = False


decode_rows = msgspec.json.Decoder(_WireRows).decode
decode_keys = msgspec.json.Decoder(dict[str, Raw]).decode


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


def read_update(data: Payload) -> Update:
    return update_from(decode_rows(data))


def update_from(rows: _WireRows) -> Update:
    # Only generation 1 gives turn streams frames of their own, so only there does the name tell.
    is_whole = rows.resume_cursor is not None
    cursor = rows.resume_cursor or rows.cursor
    update = Update((), (), rows.session_id, cursor, rows.has_more, "stream", is_whole)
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
                    None,
                    row.terminal is True,
                )
            )
        if row.conversation_id:
            update.session_id = row.conversation_id
    if rows.messages:
        update.messages = _messages(rows.messages)
        if update.session_id is None:
            update.session_id = rows.messages[0].conversation_id or rows.messages[0].session_id
    return update


def read_page(data: Payload) -> Update:
    rows = decode_rows(data)
    update = update_from(rows)
    update.source, update.is_whole_session = "page", True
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
    return Compaction(
        row.id, through, row.summary, row.status, row.status in ("failed", "fell_through")
    )


def _turn_change(turn: _Turn, through: int | None = None) -> Change:
    details = (turn.stop_reason, turn.error, turn.usage, turn.provenance, turn.attempt)
    has_ended = turn.ended_at is not None
    return Change(turn.id, turn.status, None, turn.updated_at, through, *details, has_ended)


def read_turn_frame(data: Payload) -> Update:
    outer = msgspec.json.decode(data, type=_Result)
    result = outer.result or outer
    turn = result.invocation or result.turn
    if turn is None:
        raise ValueError("it holds no turn")
    messages = _messages(result.messages or result.new_messages or [])
    is_result = outer.result is not None or result.messages is not None
    through = max((row.sequence for row in result.messages or ()), default=0) if is_result else None
    earlier = [_turn_change(outer.turn)] if outer.result and outer.turn else []
    changes = [*earlier, _turn_change(turn, through)]
    return Update(messages, changes, turn.session_id or turn.conversation_id, only_turn=turn.id)


def read_turn(data: Payload) -> Update:
    update = read_turn_frame(data)
    update.source = "read"
    return update


def read_session(data: Payload) -> Update:
    session = msgspec.convert(loads(data), Object)
    return Update(session_id=string_field(session, "id"), source="read", session=session)


def read_list(data: Payload) -> Update:
    page = msgspec.json.decode(data, type=_List)
    return read_items(page.items, more=page.has_more)


def read_items(items: list[Raw], *, more: bool = False) -> Update:
    """Messages, turns or compactions, as their own routes list them."""
    keys = decode_keys(items[0]) if items else {}
    if "sequence" in keys:
        rows = [msgspec.json.decode(item, type=_Message) for item in items]
        update = update_from(_WireRows(messages=rows, has_more=more))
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
