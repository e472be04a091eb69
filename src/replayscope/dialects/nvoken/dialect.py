"""nvoken's streams, transcript pages and turn objects, in all three generations.

The generations differ in names far more than in meaning, so each struct takes every spelling,
and no frame needs to know which generation it is from.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import UNDECODABLE, Object, objects_in, skim
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import Change, Closing, Event, Resync, Unknown, Update
from replayscope.core.model.frames import Batch, Payload
from replayscope.core.model.traits import Traits
from replayscope.dialects.dialect import BLOCK_FIELDS, Dialect, paths, within
from replayscope.dialects.nvoken import rows as nvoken_rows
from replayscope.dialects.nvoken.deltas import DELTAS

PAGE = "transcript.page"
TURN_READ = "turn.read"
SESSION_READ = "session.read"
LIST_PAGE = "list.page"


_ROW_FIELDS = paths(
    "type id session_id conversation_id invocation_id turn_id message_id tool_call_id agent_id "
    "active_invocation_id active_turn_id active_invocation_status active_turn_status "
    "final_answer_message_id cursor resume_cursor next_cursor next_page_token role phase kind name "
    "status stop_reason reason usage provenance error.code tool_calls.id tool_calls.name "
    "tool_calls.status tool_calls.mode created_at updated_at occurred_at emitted_at ended_at "
    "deadline_at"
) + within("content", BLOCK_FIELDS)
_ROW_PLACES = (
    "messages new_messages invocation_changes turn_changes items compactions conversation "
    "invocation turn result.invocation result.turn result.messages"
)


class _SmallFrame(Struct):
    """The small frames: a resync, a closing, an admission."""

    session_id: str | None = None
    invocation_id: str | None = None
    turn_id: str | None = None
    reason: str | None = None
    status: str | None = None


class _Typed(Struct, gc=False):
    type: str = ""


_decode_type = msgspec.json.Decoder(_Typed).decode


def _accepted(data: Payload) -> Update:
    signal = msgspec.json.decode(data, type=_SmallFrame)
    if not signal.invocation_id or not signal.status:
        raise ValueError("it names no turn and status")
    change = Change(signal.invocation_id, signal.status)
    return Update((), [change], signal.session_id, only_turn=signal.invocation_id)


def _resync(data: Payload) -> Resync:
    signal = msgspec.json.decode(data, type=_SmallFrame)
    return Resync(signal.turn_id or signal.invocation_id)


def _closing(data: Payload) -> Closing:
    signal = msgspec.json.decode(data, type=_SmallFrame)
    return Closing(signal.reason or "rotate", signal.invocation_id)


_READERS: dict[str, Callable[[Payload], Event]] = {
    "transcript.update": nvoken_rows.read_update,
    "invocation.accepted": _accepted,
    "invocation.update": nvoken_rows.read_turn_frame,
    "invocation.result": nvoken_rows.read_turn_frame,
    "stream.resync": _resync,
    "stream.end": _closing,
    "connection.closing": _closing,
    PAGE: nvoken_rows.read_page,
    TURN_READ: nvoken_rows.read_turn,
    SESSION_READ: nvoken_rows.read_session,
    LIST_PAGE: nvoken_rows.read_list,
    "row": lambda data: nvoken_rows.read_items([skim(data)]),
}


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
    return _decode_type(data).type or _shape_name(nvoken_rows.decode_keys(data).keys())


class Nvoken(Dialect):
    name = "nvoken"
    structure = _ROW_FIELDS + within(_ROW_PLACES, _ROW_FIELDS)
    fragments = paths("text thinking delta")

    def __init__(self) -> None:
        self._session_by_turn: dict[str, str] = {}

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        names = (event, string_field(payload, "type") or _shape_name(payload.keys()))
        if names[1] == LIST_PAGE:
            items = payload["items"]
            first = items[0] if isinstance(items, list) and items else None
            return isinstance(first, dict) and _shape_name(first.keys()) == "row"
        return any(name in _READERS or name in DELTAS for name in names)

    def traits(self) -> Traits:
        return Traits(self.name, self.name, carries_tool_results=True, has_server=True)

    def decode(self, batch: Batch) -> list[Event]:
        if len(batch) > 1 and not any(batch.events):
            try:
                batch = Batch(list(map(_name_of, batch.payloads)), batch.payloads)
            except UNDECODABLE:
                return super().decode(batch)
        return super().decode(batch)

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        try:
            if event in DELTAS:
                out += DELTAS[event].runs(payloads)
                return
            if event == "transcript.update":
                out += list(map(nvoken_rows.update_from, map(nvoken_rows.decode_rows, payloads)))
                return
        except UNDECODABLE:
            pass  # One at a time, to find the bad one.
        super().read_many(event, payloads, out)

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        if event in ("", "message"):
            event = _name_of(data)
            if not event:
                raise ValueError("it has no `type`, and is not a page, a turn or a message")
        if event in DELTAS:
            out += DELTAS[event].runs([data])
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
            "source",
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
