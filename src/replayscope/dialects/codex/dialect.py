"""Codex rollouts: hands each line to the file that it is from."""

import re

from replayscope.core.json_values import Object, loads, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import MAIN, NOTHING, Event, Several, Unknown, Update
from replayscope.core.model.frames import Payload
from replayscope.core.model.traits import Traits
from replayscope.core.times import parse_time
from replayscope.dialects.codex.lines import Meta, decode_line, decode_told, meta_of
from replayscope.dialects.codex.rollout import Rollout, Shared
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.woven import Woven

_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_OTHER_LINES = ("turn_context", "compacted", "token_usage_record")
_BARE_ITEMS = ("message", "reasoning", "function_call", "function_call_output", "local_shell_call")
_ITEM_FIELDS = paths(
    "type id role name call_id status phase kind content.type summary.type output.type "
    "agent_thread_id encrypted_content"
)
ASKS_A_PERSON = frozenset({"request_user_input", "request_permissions", "wait_agent"})


def _is_old_header(payload: Object) -> bool:
    others = payload.keys() - {"id", "timestamp"}
    return len(others) == len(payload) - 2 and others <= {"instructions", "git"}


class Codex(Woven):
    name = "codex"
    structure = (
        _ITEM_FIELDS
        + paths("timestamp record_type metadata.compaction_output")
        + within("payload payload.item", _ITEM_FIELDS)
        + within(
            "payload",
            paths(
                "timestamp turn_id response_id model reason session_id forked_from_id info usage "
                "parent_thread_id new_thread_id history_base cli_version codex_error_info "
                "error.codex_error_info source.subagent.thread_spawn.parent_thread_id"
            ),
        )
    )
    fragments = ()
    heading = re.compile(
        rb"(?:(?:Chunk ID|Wall time): [\w. ]{1,20}\n)*"
        rb"(?:Exit code:|Process exited with code) -?\d{1,4}\n"
    )

    def __init__(self) -> None:
        self._shared = Shared()
        self._main = Rollout(MAIN, self._shared)
        self._rollouts = {MAIN: self._main}
        self._is_at_start = False
        """A fork's file begins with its own first line, and then has its parent's."""

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        if "payload" in payload:
            return payload.get("type") in _LINES or {"ordinal", "timestamp"} <= payload.keys()
        return _is_old_header(payload) or payload.get("record_type") == "state"

    def traits(self) -> Traits:
        meta = self._main.meta or Meta("")
        branch = string_field(objects_in([meta.git, {}])[0], "branch") or ""
        starts_midway = bool(meta.forked_from_id or meta.history_base)
        head = (self.name, self.name, True, False, starts_midway, ASKS_A_PERSON)
        return Traits(*head, folder=meta.cwd or "", branch=branch)

    def session_of(self, payload: Object) -> str | None:
        is_meta = payload.get("type") == "session_meta" or _is_old_header(payload)
        was_at_start, self._is_at_start = self._is_at_start, is_meta
        told = objects_in([payload.get("payload"), payload])[0]
        return string_field(told, "id") if is_meta and not was_at_start else None

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        line = decode_line(data)
        kind, told, session = line.type, line.payload, None
        rollout = self._main if self.told_thread is None else self._rollout(self.told_thread)
        if kind == "event_msg" and told and rollout.is_repeat(told):
            out.append(NOTHING)
            return
        time = parse_time(line.timestamp) if type(line.timestamp) is str else None
        rollout.meet(line.ordinal, time)
        if told is None:
            kind, told = _bare_kind(loads(data)), decode_told(data)
        if kind == "response_item":
            if not (line.metadata and line.metadata.compaction_output):
                rollout.item(told, data)
        elif kind == "event_msg":
            rollout.told(told.type, told, data)
        elif kind == "session_meta":
            meta = meta_of(data)
            session = None if self._is_at_start or rollout is not self._main else meta.id
            rollout.open(meta)
        elif kind in _OTHER_LINES:
            rollout.told(str(kind), told, data)
        elif kind is None:
            self._shared.events.append(Unknown(line.type or "with no type"))
        if rollout is self._main:
            self._is_at_start = kind == "session_meta"
        events = self._shared.events
        if len(events) == 1 and not session and type(events[0]) is Update:
            out.append(events.pop())
        else:
            out.append(
                Several(tuple(events), session, time) if events or time or session else NOTHING
            )
            events.clear()

    def _rollout(self, thread: str) -> Rollout:
        if thread not in self._rollouts:
            self._rollouts[thread] = Rollout(thread, self._shared)
        return self._rollouts[thread]

    def finish(self) -> Event:
        for rollout in self._rollouts.values():
            rollout.finish()
        events, self._shared.events = self._shared.events, []
        return Several(events) if events else NOTHING


def _bare_kind(line: Object) -> str | None:
    """The oldest logs have no envelopes."""
    if line.get("type") in _BARE_ITEMS:
        return "response_item"
    return "session_meta" if _is_old_header(line) else "state" if "record_type" in line else None
