"""Claude Code's `stream-json` and `json` output. A turn ends at its `result`."""

from datetime import datetime

from msgspec import Raw, structs

from replayscope.core.json_values import Object, dumps, load_object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import (
    MAIN,
    UNNUMBERED,
    Compaction,
    Deltas,
    Event,
    ModelCall,
    Notice,
    Several,
    Unknown,
    Update,
)
from replayscope.core.model.frames import Payload
from replayscope.core.model.traits import Traits
from replayscope.core.times import parse_time
from replayscope.dialects.anthropic import CLEAN_STOPS
from replayscope.dialects.claude_code import lines
from replayscope.dialects.claude_code.agents import SubAgents
from replayscope.dialects.claude_code.dialect import ASKS_A_PERSON, MESSAGE_FIELDS, ClaudeCode
from replayscope.dialects.claude_code.lines import LogLine, Spoken
from replayscope.dialects.claude_code.totals import topped_up
from replayscope.dialects.claude_code.transcript import Transcript, new_message
from replayscope.dialects.dialect import Dialect, paths, within
from replayscope.dialects.names import Names
from replayscope.dialects.turns import Turns

BOOKKEEPING = frozenset(
    [
        "system",
        "rate_limit_event",
        "tool_progress",
        "tool_use_summary",
        "auth_status",
        "prompt_suggestion",
        "command_lifecycle",
        "conversation_reset",
        "active_goal",
        "keep_alive",
        "control_request",
        "control_response",
        "control_cancel_request",
    ]
)
_PREVIEWS = {"text": "text", "thinking": "thinking", "partial_json": "tool_arguments"}


class Headless(Dialect):
    name = "claude-code-stream"
    structure = paths(
        "type subtype uuid session_id parent_tool_use_id timestamp model stop_reason usage "
        "modelUsage event.type event.usage event.delta.type event.delta.stop_reason"
    ) + within("message event.message", MESSAGE_FIELDS)
    fragments = within("event.delta", tuple(_PREVIEWS))

    def __init__(self) -> None:
        self._transcript, self._agents, self._turns = Transcript(), SubAgents(), Turns(Names())
        self._call_ids: list[str] = []
        """Of this turn."""
        self._folder = ""
        self._streaming: Spoken | None = None
        self._totals: Object = {}
        """The last result, whose cost and usage by model are running totals."""

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kinds = (*lines.TALK, "system", "result", "stream_event", "rate_limit_event")
        is_log = "sessionId" in payload or "parentUuid" in payload
        return "session_id" in payload and payload.get("type") in kinds and not is_log

    def traits(self) -> Traits:
        return Traits(
            ClaudeCode.name, self.name, True, False, True, ASKS_A_PERSON, folder=self._folder
        )

    def session_of(self, payload: Object) -> str | None:
        return string_field(payload, "session_id")

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        line = lines.decode_line(data)
        time = parse_time(line.timestamp) if type(line.timestamp) is str else None
        events: list[Event] = []
        if line.type in lines.TALK and line.message:
            events = self._talk(line, line.message, time)
        elif line.type == "stream_event":
            events = self._stream(line, objects_in([(load_object(data) or {}).get("event"), {}])[0])
        elif line.type == "result":
            events = self._result(line, load_object(data) or {}, time)
        elif line.subtype == "init":
            self._folder = self._folder or string_field(load_object(data) or {}, "cwd") or ""
        elif line.subtype == "compact_boundary":
            compaction = Compaction(line.uuid or self._transcript.name(None), UNNUMBERED)
            events = [Update(source="read", compactions=[compaction])]
        elif line.subtype == "api_retry":
            status = (load_object(data) or {}).get("error_status")
            what = f"HTTP {status}" if status else "no answer"
            events = [Notice("http-error", f"A request to the model got {what}.", self._turns.id)]
        elif line.type not in BOOKKEEPING:
            events = [Unknown(line.type)]
        out.append(Several(events, line.stream_session, time))

    def _ensure_turn(self, line: LogLine, time: datetime | None) -> Update:
        if not self._turns.is_running:
            self._turns.begin(line.uuid, time)
        return Update((), self._turns.take())

    def _talk(self, line: LogLine, said: Spoken, time: datetime | None) -> list[Event]:
        content, thread = lines.content_of(said.content), line.parent_call or MAIN
        kind = None if line.type == "assistant" else lines.kind_of(content, line)
        if self._transcript.is_copy(said, content, thread):
            return []
        role = "tool" if kind == "result" else line.type
        message = new_message(
            said.id or self._transcript.name(line.uuid), role, content, time, thread
        )
        message.label = None if kind in ("prompt", "result") else kind
        events: list[Event] = []
        if thread != MAIN and thread not in self._agents.turns:
            self._agents.tie(thread, thread)
            events.append(self._agents.begin(thread, message, self._turns.id))
        started_by = self._agents.turns.get(thread)
        update = Update() if started_by else self._ensure_turn(line, time)
        message.turn_id = started_by or self._turns.id
        self._transcript.add(message, update)
        if kind is None:
            self._agents.watch(message)
            self._transcript.count(said, message.id, update)
            self._call_ids += [message.id] if update.messages else []
        return [*events, update]

    def _stream(self, line: LogLine, event: Object) -> list[Event]:
        """With partial messages on, the provider's own events come between the lines."""
        start, delta = (objects_in([event.get(key), {}])[0] for key in ("message", "delta"))
        update, said = self._ensure_turn(line, None), self._streaming
        if start:
            names = (string_field(start, key) for key in ("model", "id"))
            self._streaming = Spoken(
                model=next(names),
                id=next(names),
                content=Raw(),
                usage=Raw(dumps(start.get("usage"))),
            )
        elif said and event.get("type") == "message_delta" and said.id in self._transcript.first:
            told = objects_in([event.get("usage"), {}])[0]
            usage = (load_object(said.usage) or {}) | {
                k: v for k, v in told.items() if v is not None
            }
            said = structs.replace(
                said, usage=Raw(dumps(usage)), stop_reason=string_field(delta, "stop_reason")
            )
            self._transcript.count(said, str(said.id), update)
        events: list[Event] = [update] if update.changes or update.model_calls else []
        index = event.get("index")
        for field, kind in _PREVIEWS.items():
            if (text := string_field(delta, field)) and type(index) is int:
                slot = (said and said.id) or "reply"
                events.append(
                    Deltas(
                        str(self._turns.id),
                        None,
                        slot,
                        index,
                        kind,
                        [text],
                        [None],
                        is_addition=True,
                    )
                )
        return events

    def _result(self, line: LogLine, result: Object, time: datetime | None) -> list[Event]:
        update, text = self._ensure_turn(line, time), string_field(result, "result")
        has_failed = result.get("is_error") is True or line.subtype == "error_during_execution"
        if text and not self._call_ids and not has_failed:  # The result is all that was printed.
            message = new_message(
                self._transcript.name(line.uuid),
                "assistant",
                lines.content_of(dumps(text)),
                time,
                MAIN,
            )
            message.turn_id = self._turns.id
            self._transcript.add(message, update)
        update.model_calls = self._topped_up(result)
        reason = string_field(result, "stop_reason")
        if (line.subtype or "").startswith("error_max_"):
            self._turns.end("incomplete", str(line.subtype).removeprefix("error_"), time)
        elif has_failed:
            errors = result.get("errors")
            said = text or "; ".join(map(str, errors if isinstance(errors, list) else ()))
            self._turns.end(
                "failed",
                None,
                time,
                {
                    "code": line.subtype if line.subtype != "success" else "api_error",
                    "message": said,
                },
            )
        else:
            self._turns.end(
                "completed" if reason in (None, *CLEAN_STOPS) else "incomplete", reason, time
            )
        update.changes = [*update.changes, *self._turns.take()]
        self._call_ids, self._totals = [], result
        return [update]

    def _topped_up(self, result: Object) -> list[ModelCall]:
        known = self._transcript.calls
        calls = [structs.replace(known[each]) for each in self._call_ids if each in known]
        return topped_up(calls, str(self._turns.id), result, self._totals)
