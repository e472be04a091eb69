"""AG-UI streams. Each run is a turn."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar

import msgspec

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import MAIN, Event, Notice, State, Thread, Unknown
from replayscope.core.model.frames import Payload
from replayscope.core.model.state import patched
from replayscope.core.wording import clip
from replayscope.dialects.ag_ui.fields import REQUIRED, ROWS, misfits
from replayscope.dialects.ag_ui.messages import Messages, activity_block
from replayscope.dialects.ag_ui.rules import Rules
from replayscope.dialects.ag_ui.shorthand import CHUNKS, OLDER_NAMES, Shorthand
from replayscope.dialects.browser.chat import Chat
from replayscope.dialects.browser.fields import lacking
from replayscope.dialects.browser.stream import BrowserStream, Growing, event_in
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.usage import by_model

_KNOWN = frozenset({*REQUIRED, *CHUNKS, *OLDER_NAMES})
_ROW_FIELDS = paths(
    "id role toolCallId subagentRunId activityType encryptedValue toolCalls.id toolCalls.type "
    "toolCalls.function.name"
)
_INPUT_FIELDS = paths("threadId runId parentRunId") + within("messages", _ROW_FIELDS)


class _Fragment(msgspec.Struct, gc=False, rename="camel"):
    type: str
    delta: str | None = None
    timestamp: int | None = None
    message_id: str | None = None
    tool_call_id: str | None = None
    subagent_run_id: str | None = None
    role: str | None = None
    name: str | None = None
    tool_call_name: str | None = None
    parent_message_id: str | None = None


class AgUi(BrowserStream):
    name = "ag-ui"
    structure = (
        paths(
            "type timestamp messageId role toolCallId toolCallName parentMessageId subagentRunId "
            "parentSubagentRunId parentToolCallId activityType entityId subtype encryptedValue "
            "usage code outcome.type outcome.pendingToolCallIds delta.op patch.op"
        )
        + _INPUT_FIELDS
        + within("input body", _INPUT_FIELDS)
    )
    fragments = paths("delta")
    echoes = paths("rawEvent")
    chat: Messages
    chat_type = Messages
    decode_fragment = msgspec.json.Decoder(_Fragment).decode

    def __init__(self, chat: Chat | None = None) -> None:
        super().__init__(chat)
        self._shorthand = Shorthand(self.complain, self.chat.names.unique)
        self._rules = Rules(self.complain)
        self._open: dict[tuple[str, str], Growing] = {}
        self._dropped: dict[tuple[str, str], bool] = {}
        """What a snapshot left out while it was open, and whether more of it has come."""
        self._is_turn_unstarted = False
        """Its request has begun the turn that the next `RUN_STARTED` would."""

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        return string_field(payload, "type") in _KNOWN

    @classmethod
    def input_in(cls, request: Object) -> Object | None:
        holders = objects_in([request, request.get("body")])
        return next((each for each in holders if {"threadId", "messages"} <= each.keys()), None)

    @classmethod
    def session_in(cls, request: Object) -> str | None:
        return string_field(request, "threadId")

    def session_of(self, payload: Object) -> str | None:
        return self.session_in(payload) if payload.get("type") == "RUN_STARTED" else None

    def begin_turn(self, name: str) -> str:
        if not self.chat.has_state:
            self.chat.has_state = True
            self.events.append(State({}))
        return super().begin_turn(name)

    def take_history(self, request: Object, name: str) -> None:
        turn_id = self.begin_turn(string_field(request, "runId") or name)
        self._is_turn_unstarted, rows = True, objects_in(request.get("messages"))
        # A client whose server remembers the conversation sends only what is new.
        if any(string_field(row, "id") in self.chat.by_id for row in rows):
            self.events += self.chat.replace_all(rows, turn_id, "the client's next request")
        else:
            self.events += self.chat.add_unknown(rows, turn_id)
        self._take_state(request)

    def _take_state(self, request: Object) -> None:
        if request.get("state") is not None:
            self.events.append(State(deepcopy(request["state"])))

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        told = event_in(data)
        if told is None:
            self.complain("The client cannot read `[DONE]`. Just close the stream.")
            out.append(self.as_one())
            return
        if told["type"] not in _KNOWN:
            out.append(Unknown(told["type"]))
            return
        self.tell_time(told.get("timestamp"))
        if told["type"] == "RUN_STARTED":
            self._start_run(told)
        elif self.turn_id is None:
            self.begin_turn(string_field(told, "runId") or "run")
        for fault in misfits(told):
            self.complain_once(fault)
        for each in self._shorthand.expand(told):
            self._apply(each)
        out.append(self.as_one(None if self.is_exchange else self.session_of(told)))

    def _apply(self, event: Object) -> None:
        kind = event["type"]
        self._rules.check(event)
        faults = lacking(event, REQUIRED[kind])
        for fault in faults:
            self.complain_once(fault)
        if faults and not kind.startswith("RUN_"):
            self.unshown(kind, event.get("delta"))
        elif handler := self._HANDLERS.get(kind):
            handler(self, event)

    def _start_run(self, event: Object) -> None:
        if not self._is_turn_unstarted:
            self.cut_off(is_whole=False)
            self.begin_turn(string_field(event, "runId") or "run")
        self._is_turn_unstarted = False
        for echoed in objects_in([event.get("input")]):
            self.events += self.chat.add_unknown(echoed.get("messages"), self.turn_id)
            self._take_state(echoed)

    def _end_run(self, event: Object) -> None:
        self.keep_unended()
        self._is_turn_unstarted = False
        if spending := by_model(objects_in(event.get("usage"))):
            self.spend(spending)
        outcome = event.get("outcome")
        how = outcome.get("type") if isinstance(outcome, dict) else outcome
        if event["type"] == "RUN_ERROR" and self.status != "failed":
            error = {"code": event.get("code") or "error", "message": event.get("message")}
            self.become("failed", None, error)
        elif self.status == "running" and how == "cancelled":
            self.become("cancelled")
        elif self.status == "running":
            self.become("completed", "interrupt" if how == "interrupt" else None)

    def keep_unended(self) -> None:
        for part in self._open.values():
            if part.call_id is None:
                self.save_text(part)
            else:
                self._save_call(part, is_whole=False)
        self._open = {}

    def _text(self, event: Object) -> None:
        stage, name = event["type"], event["messageId"]
        kind = "text" if stage[0] == "T" else "thinking"
        part = self._open.get((kind, name))
        if self._dropped and self._is_dropped((kind, name), event):
            return
        if part is None:
            if stage.endswith("END"):
                return
            role = string_field(event, "role") or "assistant" if kind == "text" else "reasoning"
            held = self.chat.named(name, role, self.turn_id, self.chat.thread(event, self.events))
            part = self._open[kind, name] = Growing(held, kind, str(self.turn_id), f"{kind} {name}")
        if stage.endswith("CONTENT"):
            self.grow(part, event["delta"])
        elif stage.endswith("END"):
            self.save_text(self._open.pop((kind, name)))
            if part.held.saved is None and kind == "text":  # Calls may yet join it.
                self.events.append(self.chat.add(part.held, []))

    def _call(self, event: Object) -> None:
        stage, call_id = event["type"], event["toolCallId"]
        part = self._open.get(("call", call_id))
        if self._dropped and self._is_dropped(("call", call_id), event):
            return
        if part is None and stage != "TOOL_CALL_END":
            part = self._open["call", call_id] = self._begin_call(event, call_id)
        if part and stage == "TOOL_CALL_ARGS":
            self.grow(part, event["delta"])
        elif part and stage == "TOOL_CALL_END":
            self._save_call(self._open.pop(("call", call_id)), is_whole=True)

    def _begin_call(self, event: Object, call_id: str) -> Growing:
        chat, parent = self.chat, string_field(event, "parentMessageId") or call_id
        held = chat.by_call.get(call_id)
        if held is None:
            if parent in chat.by_id and chat.by_id[parent].role != "assistant":
                parent = call_id
            held = chat.named(parent, "assistant", self.turn_id, chat.thread(event, self.events))
            chat.by_call[call_id] = held
        known = (each.get("name") for each in held.blocks if each.get("id") == call_id)
        name = string_field(event, "toolCallName") or next(known, None) or "unnamed"
        return Growing(held, "tool_arguments", str(self.turn_id), f"call {call_id}", name, call_id)

    def _save_call(self, part: Growing, *, is_whole: bool) -> None:
        if text := self._open.get(("text", part.held.id)):  # What was said before it goes first.
            self.save_text(text)
        if part.runs or all(each.get("id") != part.call_id for each in part.held.blocks):
            self.save_call(part, self.call_from_text(part, takes_json=is_whole))

    def _result(self, event: Object) -> None:
        name, held = event["messageId"], self.chat.by_id.get(event["messageId"])
        if held and not any(b.get("tool_use_id") == event["toolCallId"] for b in held.blocks):
            name = f"{name}/{event['toolCallId']}"  # Some servers give it its call's message's id.
        self.events += self.chat.put(event | {"id": name, "role": "tool"}, self.turn_id, None)

    def _snapshot(self, event: Object) -> None:
        for part in self._open.values():
            if part.call_id is None:
                self.save_text(part)
        rows = objects_in(event["messages"])
        for role in {str(row.get("role")) for row in rows} - ROWS.keys():
            said = f"The client knows no role “{clip(role)}”, and leaves such messages out."
            self.events.append(Notice("unknown-frame", said, self.turn_id))
        known = [row for row in rows if str(row.get("role")) in ROWS]
        self.events += self.chat.replace_all(known, self.turn_id, "a snapshot")
        for key, part in list(self._open.items()):
            has_call = any(each.get("id") == part.call_id for each in part.held.blocks)
            if part.held.id not in self.chat.by_id or (part.call_id and not has_call):
                self.abandon(self._open.pop(key))
                self.chat.by_call.pop(part.call_id or "", None)
                self._dropped[key] = False

    def _is_dropped(self, key: tuple[str, str], event: Object) -> bool:
        if key not in self._dropped or event["type"].endswith("START"):
            self._dropped.pop(key, None)
            return False
        if event.get("delta") and not self._dropped[key]:
            self._dropped[key] = True
            said = (
                f"A snapshot left out “{clip(key[1])}”, so the client never shows the rest of it."
            )
            self.events.append(Notice("preview-discarded", said, self.turn_id))
        self.unshown(key, event.get("delta"))
        return True

    def _state(self, event: Object) -> None:
        is_patch = event["type"] == "STATE_DELTA"
        self.events.append(
            State(event["delta" if is_patch else "snapshot"], is_patch, self.turn_id)
        )

    def _activity(self, event: Object) -> None:
        name, held = event["messageId"], self.chat.by_id.get(event["messageId"])
        if event["type"] == "ACTIVITY_SNAPSHOT":
            if not held or event.get("replace") is not False:
                row = event | {"id": name, "role": "activity"}
                self.events += self.chat.put(row, self.turn_id, None)
            return
        try:
            if not (held and held.role == "activity" and held.blocks):
                raise ValueError("no snapshot has made it")
            content = patched(deepcopy(held.blocks[0].get("data")), event["patch"])
        except ValueError as error:
            said = f"A patch to activity “{clip(name)}” fails, so the client drops it: {error}."
            self.events.append(Notice("patch-failed", said, self.turn_id))
        else:
            self.events += self.chat.rewrite(held, [activity_block(event["activityType"], content)])

    def _sub_agent(self, event: Object) -> None:
        thread = self.chat.thread(event, self.events)
        if event["type"] == "SUBAGENT_ERROR":
            said = f"A sub-agent stopped early: {clip(event['message'], 200)}"
            self.events.append(Notice("sub-agent-failed", said, self.turn_id))
        elif thread != MAIN:
            call_id = string_field(event, "parentToolCallId")
            self.events.append(Thread(thread, None, call_id, event["name"]))

    _HANDLERS: ClassVar[dict[str, Callable[[Any, Object], None]]] = {
        **dict.fromkeys(("RUN_FINISHED", "RUN_ERROR"), _end_run),
        **dict.fromkeys(("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"), _text),
        **dict.fromkeys(
            ("REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"), _text
        ),
        **dict.fromkeys(("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END"), _call),
        **dict.fromkeys(("STATE_SNAPSHOT", "STATE_DELTA"), _state),
        **dict.fromkeys(("ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA"), _activity),
        **dict.fromkeys(("SUBAGENT_STARTED", "SUBAGENT_ERROR"), _sub_agent),
        "TOOL_CALL_RESULT": _result,
        "MESSAGES_SNAPSHOT": _snapshot,
    }
    """The other events save nothing."""
