"""Claude Code session logs: a main thread, with the lines of its sub-agents among its own."""

from datetime import datetime

from replayscope.core.json_values import Object, load_object, objects_in
from replayscope.core.model import blocks
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import (
    MAIN,
    NOTHING,
    UNNUMBERED,
    Compaction,
    Event,
    Message,
    Notice,
    Several,
    Thread,
    Unknown,
    Update,
    Withdrawal,
)
from replayscope.core.model.frames import Payload
from replayscope.core.model.traits import Traits
from replayscope.core.times import parse_time
from replayscope.core.wording import clip
from replayscope.dialects.anthropic import CLEAN_STOPS
from replayscope.dialects.claude_code import lines
from replayscope.dialects.claude_code.agents import SubAgents
from replayscope.dialects.claude_code.chain import Chain
from replayscope.dialects.claude_code.lines import MADE_UP, TALK, LineKind, LogLine, Spoken
from replayscope.dialects.claude_code.queue import PromptQueue, as_content
from replayscope.dialects.claude_code.sessions import SessionNames
from replayscope.dialects.claude_code.transcript import Transcript, new_message
from replayscope.dialects.dialect import BLOCK_FIELDS, paths, within
from replayscope.dialects.names import Names
from replayscope.dialects.turns import Turns
from replayscope.dialects.woven import SIDECAR, Woven

ASKS_A_PERSON = frozenset({"AskUserQuestion", "ExitPlanMode"})
MESSAGE_FIELDS = paths("id type role model stop_reason usage") + within("content", BLOCK_FIELDS)
_TURN_ENDS = ("turn_duration", "stop_hook_summary")
_TITLES = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}


def _sub_agent_failure(line: LogLine, said: Spoken, message: Message) -> list[Event]:
    """It has no turn of its own whose status could tell of this."""
    if not line.is_api_error_message and said.stop_reason in (None, *CLEAN_STOPS):
        return []
    why = clip(message.text, 200) if line.is_api_error_message else said.stop_reason
    return [Notice("sub-agent-failed", f"A sub-agent stopped early: {why}", message.turn_id)]


class ClaudeCode(Woven):
    name = "claude-code"
    structure = paths(
        "type subtype uuid parentUuid logicalParentUuid leafUuid sessionId agentId requestId "
        "timestamp version operation toolUseId parentToolUseID retractedMessageUuids origin.kind "
        "toolUseResult.agentId data.type data.agentId attachment.type attachment.commandMode "
        "attachment.origin"
    ) + within("message", MESSAGE_FIELDS)
    fragments = ()

    def __init__(self) -> None:
        self._sessions, self._transcript = SessionNames(), Transcript()
        self._chain, self._queue, self._agents = Chain(), PromptQueue(), SubAgents()
        self._turn_names = Names()
        self._main = Turns(self._turn_names)
        self._loners: dict[str, Turns] = {}
        """The turns of sub-agents that no turn started."""
        self._seen: dict[str | None, Message] = {}
        self._reused: set[tuple[str, bytes]] = set()
        self._thread_by_uuid: dict[str | None, str] = {}
        self._links_parents = False
        self._folder: str | None = None
        self._branch = ""

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind = string_field(payload, "type")
        if kind in TALK:
            return "uuid" in payload and "message" in payload
        return bool({"sessionId", "leafUuid", "messageId"} & payload.keys()) and (
            kind in lines.BOOKKEEPING or {"uuid", "parentUuid"} <= payload.keys()
        )

    def traits(self) -> Traits:
        starts_midway = self._sessions.lacks_a_parent
        return Traits(
            self.name,
            self.name,
            True,
            False,
            starts_midway,
            ASKS_A_PERSON,
            folder=self._folder or "",
            branch=self._branch,
        )

    def session_of(self, payload: Object) -> str | None:
        return self._sessions.of(
            *(string_field(payload, k) for k in ("sessionId", "uuid", "parentUuid"))
        )

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        if event == SIDECAR:
            told = load_object(data) or {}
            names = (string_field(told, key) for key in ("toolUseId", "description"))
            out.append(Several(self._agents.tie(self.told_thread or "", *names)))
            return
        line = lines.decode_line(data)
        time = parse_time(line.timestamp) if type(line.timestamp) is str else None
        if line.type in TALK and line.message:
            if self._folder is None:
                first = load_object(data) or {}
                self._folder = string_field(first, "cwd") or ""
                self._branch = string_field(first, "gitBranch") or ""
            out.append(self._talk(line, line.message, time))
        else:
            out.append(self._bookkeeping(line, data, time))

    def _session(self, line: LogLine) -> str | None:
        # A sub-agent's file is part of the session, whatever id its lines give.
        return (
            None
            if self.told_thread
            else self._sessions.of(line.session_id, line.uuid, line.parent_uuid)
        )

    def _thread_of(self, line: LogLine) -> str:
        if not (self.told_thread or line.is_sidechain):
            return MAIN
        # Before release 2, only the line of parents tells one sub-agent from another.
        inherited = self._thread_by_uuid.get(line.parent_uuid)
        thread = self.told_thread or line.agent_id or inherited or f"sidechain-{line.uuid}"
        self._thread_by_uuid[line.uuid] = thread
        return thread

    def _talk(self, line: LogLine, said: Spoken, time: datetime | None) -> Event:
        content = lines.content_of(said.content)
        kind = None if line.type == "assistant" else lines.kind_of(content, line)
        session, thread = self._session(line), self._thread_of(line)
        update = Update((), (), session)
        events: list[Event] = []
        is_known = said.id in self._transcript.first
        if line.uuid in self._seen and self._is_written_again(line.uuid, content):
            return Several((), session, time)
        if is_known and self._transcript.is_copy(said, content, thread):
            self._transcript.count(said, str(said.id), update)
            self._chain.note(line.uuid if thread == MAIN else None)
            return Several([update], session, time)
        role = "tool" if kind == "result" else line.type
        message = new_message(
            said.id or self._transcript.name(line.uuid), role, content, time, thread
        )
        if kind not in ("prompt", "result"):
            message.label = kind
        if thread == MAIN:
            turns: Turns | None = self._main
            if session and session != line.session_id:
                message.label = message.label or f"resumed as {clip(str(line.session_id))}"
            if kind != "result" and not is_known:
                self._before_main(line, kind, message, update, events)
        else:
            turns = self._before_sub_agent(message, events)
        if turns:
            self._advance(turns, line, kind, message, is_known=is_known)
            update.changes = turns.take() if turns.changes else ()
        self._transcript.add(message, update)
        self._seen.setdefault(line.uuid, message)
        if thread == MAIN:
            if not is_known:
                self._chain.add(message.id, is_prompt=kind in ("prompt", "command"))
            self._chain.note(line.uuid)
            self._links_parents = bool(line.parent_uuid)
        if kind is None:
            self._agents.watch(message)
            if message.turn_id:
                self._transcript.count(said, message.id, update)
            if turns is None and (said.stop_reason or not is_known):
                events += _sub_agent_failure(line, said, message)
        elif kind == "result" and self._agents.awaits_any and (agent := line.started_agent):
            if agent not in self._agents.turns and b'"completed"' in bytes(line.tool_use_result):
                lost = f"The log of sub-agent {clip(agent)} is not here, and so not its tokens."
                events.append(Notice("sub-agent-missing", lost, message.turn_id))
            call_ids = (block.tool_use_id for block in blocks.outlines(content))
            events += self._agents.tie(agent, next(filter(None, call_ids), None))
        return Several([*events, update], session) if events else update

    def _is_written_again(self, uuid: str | None, content: bytes) -> bool:
        """A resumed session repeats earlier lines, but a trimmed log may reuse an id."""
        if not uuid:
            return False
        if content == self._seen[uuid].raw_content or (uuid, content) in self._reused:
            return True
        self._reused.add((uuid, content))
        return False

    def _before_main(
        self,
        line: LogLine,
        kind: LineKind | None,
        message: Message,
        update: Update,
        events: list[Event],
    ) -> None:
        if kind is not None:
            self._queue.shown_as(message.raw_content)
        if self._queue.absorbed and kind in (None, "prompt"):
            update.messages = [
                self._queued(each, message.created_at) for each in self._queue.take_absorbed()
            ]
        # Only a real log that links its lines means anything by a prompt with no parent.
        is_placed = line.parent_uuid or (
            line.parent_uuid is None and self._links_parents and line.version
        )
        if (
            kind in ("prompt", "command")
            and is_placed
            and (gone := self._chain.rewind_to(line.parent_uuid))
        ):
            events.append(Withdrawal(gone, "a rewind"))

    def _queued(self, content: bytes, time: datetime | None, label: str | None = None) -> Message:
        message = new_message(self._transcript.name(None), "user", content, time, MAIN)
        kind = lines.kind_of(content)
        message.label = label or ("queued" if kind == "prompt" else kind)
        message.turn_id = self._main.id if self._main.is_running else None
        self._transcript.add(message, Update())
        self._chain.add(message.id, is_prompt=False)
        return message

    def _before_sub_agent(self, message: Message, events: list[Event]) -> Turns | None:
        """Returns its own turns, if it works for none of the main thread's."""
        thread, agents = message.thread_id, self._agents
        if thread not in agents.turns:
            events.append(agents.begin(thread, message, self._main.id))
        message.turn_id = agents.turns[thread]
        if message.turn_id is None:
            return self._loners.setdefault(thread, Turns(self._turn_names))
        return None

    @staticmethod
    def _advance(
        turns: Turns, line: LogLine, kind: LineKind | None, message: Message, *, is_known: bool
    ) -> None:
        """Give the message its turn, and say what it does to that."""
        said, time = line.message, message.created_at
        assert said is not None
        is_placeholder = said.model == MADE_UP and not line.is_api_error_message
        if kind == "prompt":
            turns.begin(line.uuid, time)
        elif is_placeholder:  # The session was resumed, so what was open had been cut off.
            turns.end("completed", "interrupted" if turns.open_calls else None, turns.worked_at)
            turns.cause = None
            return
        elif kind in ("command", "notification", "note", "compaction summary"):
            if kind in ("command", "notification") and not turns.open_calls:
                turns.end("completed", None, turns.worked_at)
            if not turns.is_running and (
                kind != "note" or not turns.cause or turns.cause[1] != time
            ):
                turns.cause = (line.uuid, time)
            message.turn_id = turns.id if turns.is_running else None
            return
        elif (kind is None and not is_known) or (kind == "result" and turns.id is None):
            turns.work(line.uuid, time)
        message.turn_id, turns.worked_at = turns.id, time or turns.worked_at
        turns.open_calls = kind is not None or b'"tool_use"' in message.raw_content
        turns.awaits_model = kind == "result"
        if kind == "interruption":
            turns.end("completed", "interrupted", time)
        elif line.is_api_error_message:
            turns.end("failed", None, time, {"code": "api_error", "message": message.text})
        elif said.stop_reason in ("end_turn", "stop_sequence"):
            turns.end("completed", said.stop_reason, time)
        elif said.stop_reason and said.stop_reason not in CLEAN_STOPS:
            turns.end("incomplete", said.stop_reason, time)

    def _bookkeeping(self, line: LogLine, data: Payload, time: datetime | None) -> Event:
        session, thread = self._session(line), self._thread_of(line)
        if thread == MAIN:
            self._chain.note_aside(line.uuid, line.parent_uuid)
        events: list[Event] = []
        if line.type not in lines.BOOKKEEPING:
            events = [Unknown(line.type)]
        elif line.type == "system":
            events = self._system(line, load_object(data) or {}, time, thread)
        elif line.type == "progress" and b'"agent_progress"' in bytes(data):
            told = load_object(data) or {}
            agent = string_field(objects_in([told.get("data"), {}])[0], "agentId")
            events = self._agents.tie(agent, string_field(told, "parentToolUseID")) if agent else []
        elif thread != MAIN:
            pass
        elif line.type == "queue-operation":
            self._queue.operate(load_object(data) or {})
        elif line.type == "attachment" and b'"queued_command"' in bytes(data):
            events = self._attached(
                objects_in([(load_object(data) or {}).get("attachment"), {}])[0], time
            )
        elif line.type in _TITLES:
            events = [Thread(MAIN, title=string_field(load_object(data) or {}, _TITLES[line.type]))]
        return Several(events, session, time) if events or time else NOTHING

    def _attached(self, attachment: Object, time: datetime | None) -> list[Event]:
        content = as_content(attachment.get("prompt"))
        if attachment.get("type") != "queued_command" or content is None:
            return []
        self._queue.shown_as(content)
        is_news = attachment.get("commandMode") == "task-notification" or lines.is_from_a_program(
            attachment
        )
        return [Update([self._queued(content, time, "notification" if is_news else None)])]

    def _system(
        self, line: LogLine, told: Object, time: datetime | None, thread: str
    ) -> list[Event]:
        events: list[Event] = []
        retracted = told.get("retractedMessageUuids")
        if isinstance(retracted, list):
            gone = [self._seen[uuid].id for uuid in map(str, retracted) if uuid in self._seen]
            events.append(Withdrawal(gone, "a refusal"))
        if line.subtype == "api_error":
            error = objects_in([told.get("error"), {}])[0]
            what = f"HTTP {error['status']}" if error.get("status") else "no answer"
            turn_id = self._main.id if thread == MAIN else self._agents.turns.get(thread)
            events.append(Notice("http-error", f"A request to the model got {what}.", turn_id))
        elif thread != MAIN:
            pass
        elif line.subtype == "compact_boundary":
            self._chain.compacted()
            compaction = Compaction(line.uuid or self._transcript.name(None), UNNUMBERED)
            events.append(Update(source="read", compactions=[compaction]))
        elif line.subtype in _TURN_ENDS and self._main.is_running:
            self._main.end("completed", None, time)
            events.append(Update((), self._main.take()))
        return events
