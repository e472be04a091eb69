"""Claude Code session logs. A turn runs from one person's prompt to the next."""

from datetime import datetime
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw, Struct

from replayscope.core.blocks import string_field
from replayscope.core.events import (
    NOTHING,
    Change,
    Compaction,
    Continuation,
    Event,
    Message,
    Several,
    Unknown,
    Update,
)
from replayscope.core.frames import Payload
from replayscope.core.moments import parse_time
from replayscope.core.values import Object, clip
from replayscope.formats.dialect import Dialect

_ECHOES = (b'"<command-', b'"<local-command-', b'"<bash-', b'"<task-notification')
_INTERRUPTION = b'"[Request interrupted by user'
_TURN_ENDS = ("turn_duration", "stop_hook_summary")


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class _Said(Struct, gc=False):
    content: Raw
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Line(Struct, gc=False, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    timestamp: Any = None
    message: Raw = Raw()
    subtype: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    agent_id: str | None = None


class _Opening(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_said = msgspec.json.Decoder(_Said).decode
_decode_openings = msgspec.json.Decoder(list[_Opening]).decode


class ClaudeCode(Dialect):
    name = "claude-code"
    carries_tool_results = True

    def __init__(self) -> None:
        self._session_by_uuid: dict[str, str] = {}
        self._origins: dict[str, str] = {}
        self._written: set[tuple[str | None, int]] = set()
        self._sequence_by_id: dict[str, int] = {}
        self._sequence = 0
        self._has_main_line = False
        self._last_time: datetime | None = None
        self._state: Change | None = None
        """The current turn, as last told to the fold."""
        self._usage_by_id: dict[str, _Usage] = {}

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        is_talk = payload.get("type") in ("user", "assistant") and "message" in payload
        return "uuid" in payload and (is_talk or {"sessionId", "parentUuid"} <= payload.keys())

    def session_of(self, payload: Object) -> str | None:
        return self._origin(
            *(string_field(payload, k) for k in ("sessionId", "uuid", "parentUuid"))
        )

    def _origin(self, session: str | None, uuid: str | None, parent: str | None) -> str | None:
        """A resumed session gets a new id but carries on the chain, so it keeps the first id."""
        if session is None or uuid is None:
            return self._origins.get(session or "")
        if session not in self._origins:
            earlier = self._session_by_uuid.get(parent or "")
            if parent == uuid:  # A broken chain says nothing about where the line belongs.
                earlier = next(reversed(self._origins.values()), None)
            self._origins[session] = earlier or session
        origin = self._session_by_uuid[uuid] = self._origins[session]
        if parent and parent not in self._session_by_uuid:
            self.starts_midway = True
        return origin

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        line = _decode_line(data)
        said = _decode_said(line.message) if line.type in ("user", "assistant") else None
        content = _blocks(said) if said else b""
        openings = _decode_openings(content) if line.type == "user" else []
        time = parse_time(line.timestamp) if type(line.timestamp) is str else None
        session = self._origin(line.session_id, line.uuid, line.parent_uuid)
        events: list[Event] = []
        if said and (line.uuid, hash(content)) not in self._written:
            self._written.add((line.uuid or str(self._sequence), hash(content)))
            events = self._talk(line, said, content, openings, time)
            self._last_time = time
        elif said is None and bytes(line.message).startswith(b"{") and line.type != "system":
            events = [Unknown(line.type)]
        elif line.subtype == "compact_boundary":
            compaction = Compaction(line.uuid or str(self._sequence), self._sequence)
            events = [Update(source="read", compactions=[compaction])]
        elif line.subtype in _TURN_ENDS and self._state and not line.is_sidechain:
            events = [Update((), self._end("completed", None, time))]
        out.append(Several(events, session, time) if events or time else NOTHING)

    def _talk(
        self,
        line: _Line,
        said: _Said,
        content: bytes,
        openings: list[_Opening],
        time: datetime | None,
    ) -> list[Event]:
        self._has_main_line |= not line.is_sidechain
        leads = not (line.is_sidechain and self._has_main_line)
        role, label = _speaker(line, openings)
        changes: list[Change] = []
        if self._state is None or (leads and role == "user" and label is None):
            changes += self._end("completed", None, self._last_time)
            turn_id = line.uuid or f"turn-{self._sequence + 1}"
            if self._state and turn_id == self._state.turn_id:
                turn_id = f"{turn_id}#{self._sequence + 1}"
            self._state = Change(turn_id, "running", None, time)
            self._usage_by_id = {}
            changes.append(self._state)
        if line.is_sidechain:
            label = f"sub-agent {line.agent_id}" if line.agent_id else "sub-agent"
        elif (
            line.session_id
            and self._origins.get(line.session_id, line.session_id) != line.session_id
        ):
            label = label or f"resumed as {clip(line.session_id)}"

        message_id = said.id or line.uuid or str(self._sequence + 1)
        sequence = self._sequence_by_id.get(said.id or "")
        message = Message(
            message_id, sequence or 0, role, content, self._state.turn_id, time, None, label
        )
        if sequence is None:
            message.sequence = self._sequence = self._sequence + 1
            if said.id:
                self._sequence_by_id[said.id] = self._sequence
        if said.usage and (sequence is None or message_id in self._usage_by_id):
            changes += self._count(message_id, said.usage, said.model if leads else None, time)
        if leads and label == "interruption":
            changes += self._end("completed", "interrupted", time)
        elif leads and line.is_api_error_message:
            changes += self._end(
                "failed", None, time, {"code": "api_error", "message": message.text}
            )
        elif leads and said.stop_reason == "end_turn":
            changes += self._end("completed", "end_turn", time)
        if sequence is None:
            return [Update([message], changes)]
        return [Continuation(message), Update((), changes)] if changes else [Continuation(message)]

    def _count(
        self, message_id: str, usage: _Usage, model: str | None, time: datetime | None
    ) -> list[Change]:
        """Every line of a message repeats its usage: it counts once, at its last value."""
        earlier, state = self._usage_by_id.get(message_id), self._state
        if usage == earlier or state is None:
            return []
        self._usage_by_id[message_id] = usage
        totals = dict(state.usage or ())
        for name in _Usage.__struct_fields__:
            if (value := getattr(usage, name)) is not None:
                replaced = (earlier and getattr(earlier, name)) or 0
                totals[name] = totals.get(name, 0) + value - replaced
        state = self._state = msgspec.structs.replace(state, usage=totals)
        if state.status == "running":
            state.occurred_at = time
        if model and model != "<synthetic>":
            state.provenance = {"served_model": intern(model)}
        return [state]

    def _end(
        self, status: str, reason: str | None, time: datetime | None, error: Object | None = None
    ) -> list[Change]:
        state = self._state
        if state is None or state.status != "running":
            return []
        self._state = Change(
            state.turn_id, status, None, time, self._sequence, reason, error, state.usage
        )
        return [self._state]


def _blocks(said: _Said) -> bytes:
    content = bytes(said.content)
    if content.startswith(b'"'):
        return b'[{"type":"text","text":%s}]' % content
    if not content.startswith(b"["):
        raise ValueError("its content is neither text nor a list of blocks")
    return content


def _speaker(line: _Line, openings: list[_Opening]) -> tuple[str, str | None]:
    """The role, and what a `user` line is if it is not a person's prompt."""
    if line.type == "assistant":
        return "assistant", None
    if any(opening.type == "tool_result" for opening in openings):
        return "tool", None
    text = bytes(openings[0].text) if openings else b""
    if line.is_compact_summary:
        return "user", "compaction summary"
    if text.startswith(_INTERRUPTION):
        return "user", "interruption"
    return "user", "command" if text.startswith(_ECHOES) else "note" if line.is_meta else None
