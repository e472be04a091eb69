"""Claude Code session logs. A turn runs from one person's prompt to the next."""

import re
from datetime import datetime
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from replayscope.core.json_values import Object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import (
    NOTHING,
    Change,
    Compaction,
    Event,
    Message,
    Several,
    Unknown,
    Update,
)
from replayscope.core.model.frames import Payload
from replayscope.core.times import parse_time
from replayscope.core.wording import clip
from replayscope.dialects.dialect import BLOCK_FIELDS, Dialect, paths, within

_ECHOES = (b'"<command-', b'"<local-command-', b'"<bash-', b'"<task-notification')
_INTERRUPTION = b'"[Request interrupted by user'
_RESULT_OPENING = re.compile(rb'\[\{(?:"tool_use_id":"[\w-]*",)?"type":"tool_result"').match
"""How Claude Code itself writes a result, which spares most of a log a second decoding."""
_BRACKET = ord("[")
_TALK = ("user", "assistant")
_TURN_ENDS = ("turn_duration", "stop_hook_summary")


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class _Said(Struct, gc=False, kw_only=True):
    model: str | None = None
    id: str | None = None
    content: Raw
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Line(Struct, gc=False, rename="camel", kw_only=True):
    parent_uuid: str | None = None
    is_sidechain: bool | None = None
    session_id: str | None = None
    message: _Said | None = None
    type: str
    uuid: str | None = None
    timestamp: Any = None
    subtype: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    agent_id: str | None = None


class _OddLine(_Line, kw_only=True):
    """Lines that are not talk may hold anything under `message`."""

    message: Any = None


class _Opening(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()


_decode_line = msgspec.json.Decoder(_Line, strict=False).decode
_decode_odd_line = msgspec.json.Decoder(_OddLine, strict=False).decode
_decode_openings = msgspec.json.Decoder(list[_Opening]).decode


class ClaudeCode(Dialect):
    name = "claude-code"
    carries_tool_results = True
    structure = paths(
        "type subtype uuid parentUuid logicalParentUuid leafUuid sessionId agentId requestId "
        "timestamp version message.id message.type message.role message.model message.stop_reason "
        "message.usage toolUseResult.agentId"
    ) + within("message.content", BLOCK_FIELDS)
    fragments = ()

    def __init__(self) -> None:
        self._session_by_uuid: dict[str, str] = {}
        self._origins: dict[str, str] = {}
        self._content_by_uuid: dict[str | None, bytes] = {}
        self._reused_uuids: set[tuple[str, bytes]] = set()
        self._sequence_by_id: dict[str | None, int] = {}
        self._sequence = 0
        self._has_main_line = False
        self._last_time: datetime | None = None
        self._state: Change | None = None
        """The current turn, as last told to the fold."""
        self._usage_by_id: dict[str, _Usage] = {}
        self._model: str | None = None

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
        try:
            line = _decode_line(data)
        except msgspec.ValidationError:
            line = _decode_odd_line(data)
            if line.type in _TALK:
                raise
        time = parse_time(line.timestamp) if type(line.timestamp) is str else None
        said = line.message
        if line.type not in _TALK:
            out.append(self._bookkeeping(line, time))
            return
        if said is None:
            raise ValueError("it has no `message`")
        content = bytes(said.content)
        if content[0] != _BRACKET:
            content = _as_blocks(content)
        role, label = ("assistant", None) if line.type == "assistant" else _speaker(line, content)
        session = self._origin(line.session_id, line.uuid, line.parent_uuid)
        first = self._content_by_uuid.setdefault(line.uuid, content)
        if first is not content and line.uuid and self._is_copy(line.uuid, content, first):
            out.append(Several((), session, time))
            return
        message = Message("", 0, role, content, None, time, None, label)
        out.append(self._talk(line, said, message, session))
        self._last_time = time

    def _is_copy(self, uuid: str, content: bytes, first: bytes) -> bool:
        """A resumed session writes earlier lines again, but a trimmed log may reuse an id."""
        if content == first or (uuid, content) in self._reused_uuids:
            return True
        self._reused_uuids.add((uuid, content))
        return False

    def _bookkeeping(self, line: _Line, time: datetime | None) -> Event:
        session = self._origin(line.session_id, line.uuid, line.parent_uuid)
        events: list[Event] = []
        if isinstance(line.message, _Said | dict) and line.type != "system":
            events = [Unknown(line.type)]
        elif line.subtype == "compact_boundary":
            compaction = Compaction(line.uuid or str(self._sequence), self._sequence)
            events = [Update(source="read", compactions=[compaction])]
        elif line.subtype in _TURN_ENDS and self._state and not line.is_sidechain:
            events = [Update((), self._end("completed", None, time))]
        return Several(events, session, time) if events or time else NOTHING

    def _talk(self, line: _Line, said: _Said, message: Message, session: str | None) -> Update:
        """Give the message its place, and say what it does to the turn."""
        time, label, state = message.created_at, message.label, self._state
        if line.is_sidechain:
            leads = not self._has_main_line
            message.label = f"sub-agent {line.agent_id}" if line.agent_id else "sub-agent"
        else:
            leads = self._has_main_line = True
            if session and session != line.session_id:
                message.label = label or f"resumed as {clip(str(line.session_id))}"
        changes: list[Change] = []
        if state is None or (message.role == "user" and leads and label is None):
            changes += self._end("completed", None, self._last_time)
            state = self._begin(line.uuid, time)
            changes.append(state)

        message.turn_id = state.turn_id
        message.id = said.id or line.uuid or str(self._sequence + 1)
        sequence = self._sequence_by_id.get(said.id)
        if sequence is None:
            message.sequence = self._sequence = self._sequence + 1
            if said.id:
                self._sequence_by_id[said.id] = message.sequence
            update = Update((message,), changes, session)
        else:
            message.sequence = sequence
            update = Update((), changes, session)
            update.parts = (message,)

        if said.usage:
            earlier = self._usage_by_id.get(message.id)
            if sequence is None or (earlier and earlier != said.usage):
                self._usage_by_id[message.id] = said.usage
                changes.append(self._count(state, said.usage, earlier, time))
                if leads and said.model != self._model:
                    self._name_model(changes[-1], said.model)
        if not leads:
            return update
        if label == "interruption":
            changes += self._end("completed", "interrupted", time)
        elif line.is_api_error_message:
            error = {"code": "api_error", "message": message.text}
            changes += self._end("failed", None, time, error)
        elif said.stop_reason == "end_turn":
            changes += self._end("completed", "end_turn", time)
        return update

    def _begin(self, uuid: str | None, time: datetime | None) -> Change:
        turn_id = uuid or f"turn-{self._sequence + 1}"
        if self._state and turn_id == self._state.turn_id:
            turn_id = f"{turn_id}#{self._sequence + 1}"
        self._state, self._usage_by_id, self._model = (
            Change(turn_id, "running", None, time),
            {},
            None,
        )
        return self._state

    def _count(
        self, state: Change, usage: _Usage, earlier: _Usage | None, time: datetime | None
    ) -> Change:
        """Every line of a message repeats its usage: it counts once, at its last value."""
        totals = state.usage.copy() if state.usage else {}
        for name, count in asdict(usage).items():
            if count is not None:
                totals[name] = totals.get(name, 0) + count
        for name, count in asdict(earlier).items() if earlier else ():
            if count is not None:
                totals[name] -= count
        state = self._state = replace(state, usage=totals)
        if state.status == "running":
            state.occurred_at = time
        return state

    def _name_model(self, state: Change, model: str | None) -> None:
        if model and model != "<synthetic>":
            self._model, state.provenance = model, {"served_model": intern(model)}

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


def _as_blocks(content: bytes) -> bytes:
    if not content.startswith(b'"'):
        raise ValueError("its content is neither text nor a list of blocks")
    return b'[{"type":"text","text":%s}]' % content


def _speaker(line: _Line, content: bytes) -> tuple[str, str | None]:
    """The role of a `user` line, and what it is if it is not a person's prompt."""
    if _RESULT_OPENING(content):
        return "tool", None
    openings = _decode_openings(content)
    if any(opening.type == "tool_result" for opening in openings):
        return "tool", None
    text = bytes(openings[0].text) if openings else b""
    if line.is_compact_summary:
        return "user", "compaction summary"
    if text.startswith(_INTERRUPTION):
        return "user", "interruption"
    return "user", "command" if text.startswith(_ECHOES) else "note" if line.is_meta else None
