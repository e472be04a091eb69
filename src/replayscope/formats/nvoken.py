"""nvoken's streams, transcript pages and turn objects, in all three generations.

The generations differ in names far more than in meaning, so each struct takes every spelling,
and no frame needs to know which generation it is from.
"""

from collections.abc import Callable
from sys import intern
from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.blocks import string_field
from replayscope.core.events import (
    Change,
    Closing,
    Deltas,
    Event,
    Resync,
    Unknown,
    Update,
)
from replayscope.core.frames import Batch, Payload
from replayscope.core.values import UNDECODABLE, Object, objects_in, skim
from replayscope.formats import nvoken_rows
from replayscope.formats.dialect import Dialect
from replayscope.formats.nvoken_rows import Time

PAGE = "transcript.page"
TURN_READ = "turn.read"
SESSION_READ = "session.read"
LIST_PAGE = "list.page"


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


_decode_type = msgspec.json.Decoder(_Typed).decode
_DELTAS: dict[str, tuple[Callable[[Payload], _Delta], str]] = {
    "output_text.delta": (msgspec.json.Decoder(_TextDelta).decode, "text"),
    "thinking.delta": (msgspec.json.Decoder(_ThinkingDelta).decode, "thinking"),
    "message.delta": (msgspec.json.Decoder(_Delta).decode, "text"),
}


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
    return _decode_type(data).type or _shape_name(nvoken_rows.decode_keys(data).keys())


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
