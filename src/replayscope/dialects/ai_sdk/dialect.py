"""The AI SDK's UI message stream. Each response is a turn, and each step of it a message."""

from collections.abc import Callable
from typing import Any, ClassVar

import msgspec

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import Event, Notice, RequestChange, Unknown
from replayscope.core.model.frames import Payload
from replayscope.core.wording import clip
from replayscope.dialects.ai_sdk.history import (
    Call,
    ChatHistory,
    UiMessage,
    input_block,
    whole_block,
)
from replayscope.dialects.ai_sdk.metadata import merged, spending_in
from replayscope.dialects.ai_sdk.rules import FINISH_REASONS, REQUIRED, WHOLE_PARTS, shape_of
from replayscope.dialects.browser.chat import Chat, Held
from replayscope.dialects.browser.fields import lacking, misfit
from replayscope.dialects.browser.stream import BrowserStream, Growing, event_in
from replayscope.dialects.dialect import paths, within

_PART_FIELDS = paths("type id state toolCallId toolName mediaType approval.id")
_ENDINGS = ("finish-step", "finish", "message-metadata", "error", "abort")
_TOO_COMMON = ("file", "custom", "abort", "finish", "start")


class _Fragment(msgspec.Struct, gc=False):
    type: str
    id: str | None = None
    delta: str | None = None
    timestamp: Any = None
    call_id: str | None = msgspec.field(default=None, name="toolCallId")
    arguments: str | None = msgspec.field(default=None, name="inputTextDelta")


_decode_fragment = msgspec.json.Decoder(_Fragment).decode


def _decode(data: Payload) -> _Fragment:
    frame = _decode_fragment(data)
    if frame.call_id is not None:
        frame.delta, frame.arguments = frame.arguments, None
    return frame


class AiSdk(BrowserStream):
    name = "ai-sdk"
    structure = (
        _PART_FIELDS
        + paths("messageId approvalId finishReason trigger inputEncoding")
        + within("messageMetadata", paths("model modelId usage totalUsage"))
        + within("messages message", paths("id role") + within("parts", _PART_FIELDS))
    )
    fragments = paths("delta inputTextDelta")
    chat: ChatHistory
    chat_type = ChatHistory
    decode_fragment = _decode

    def __init__(self, chat: Chat | None = None) -> None:
        super().__init__(chat)
        self._message = UiMessage(None, "assistant")
        self._held: Held | None = None
        """The message that the next part may join."""
        self._open: dict[tuple[str, str], Growing] = {}
        self._unended: list[Growing] = []
        """Parts whose id has been given to another."""
        self._left_by_step: set[Growing] = set()
        self._started: set[str] = set()
        """The calls that may have deltas."""
        self._metadata: Object = {}
        self._is_over = self._has_stopped_reading = self._has_told_of_rest = False
        self._may_continue_unseen = False

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind = string_field(payload, "type") or ""
        if kind in _TOO_COMMON:
            return payload.keys() <= {"type", "messageId", "messageMetadata", "finishReason"}
        if kind.startswith("data-"):
            return "data" in payload
        return kind in REQUIRED and not lacking(payload, REQUIRED[kind])

    @classmethod
    def input_in(cls, request: Object) -> Object | None:
        rows = objects_in(request.get("messages")) or objects_in([request.get("message")])
        has_parts = any(objects_in(row.get("parts")) and "role" in row for row in rows)
        return request if has_parts or "-message" in str(request.get("trigger")) else None

    @classmethod
    def session_in(cls, request: Object) -> str | None:
        return string_field(request, "id") or string_field(request, "chatId")

    def take_history(self, request: Object, name: str) -> None:
        chat, turn_id = self.chat, self.begin_turn(name)
        rows = objects_in(request.get("messages")) or objects_in([request.get("message")])
        if not rows and (
            said := string_field(request, "prompt") or string_field(request, "message")
        ):
            rows = [{"role": "user", "content": said}]
        self.events += chat.replace_with(rows, request, turn_id)
        self.call.request_changes = tuple(
            RequestChange("settings", each, "", "") for each in chat.decisions
        )
        self.has_request = bool(rows)
        if rows and rows[-1].get("role") == "assistant":
            self._message = chat.messages[-1]
        else:
            chat.messages.append(self._message)

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        told = event_in(data)
        if told is None:
            self._close()
        else:
            is_next = told["type"] == "start" and self.status != "running" and not self.is_exchange
            if self.turn_id is None or is_next or (self._is_over and not self.is_exchange):
                self._begin_response(told)
            self._apply(told)
        out.append(self.as_one())

    def _begin_response(self, first: Object) -> None:
        """With no request, only its id says that a response goes on with an earlier message."""
        self.keep_unended()
        name, messages = string_field(first, "messageId"), self.chat.messages
        self._may_continue_unseen = bool(name) and not messages
        calls = self._message.calls.values()
        is_awaited = name is None and any(call.approval_id and not call.result for call in calls)
        if not (messages and (is_awaited or (name and name == self._message.id))):
            self._message = UiMessage(name, "assistant")
            messages[:] = [self._message]  # No request will come that repeats the others.
        self._held, self._open, self._started, self._metadata = None, {}, set(), {}
        self._is_over = self._has_stopped_reading = self._has_told_of_rest = False
        self.begin_turn(name or "response")

    def _apply(self, event: Object) -> None:
        kind = event["type"]
        if isinstance(event.get("messageMetadata"), dict):
            self._take_metadata(event["messageMetadata"])
        if self._has_stopped_reading:
            self._skip(event)
        elif kind not in REQUIRED and not kind.startswith("data-"):
            self.events.insert(0, Unknown(kind))
            said = f"The client knows no event of type `{clip(kind)}`."
            self.complain(f"{said} Send your own data as `data-NAME`.")
            self.unshown(kind, event.get("delta"))
        elif faults := lacking(event, REQUIRED.get(kind, {})):
            for fault in faults:
                self.complain_once(fault)
            self.unshown(kind, event.get("delta") or event.get("inputTextDelta"))
            if kind == "error":
                self._stop(event)
        else:
            self.complain_once(misfit(event, shape_of(kind), f"this `{clip(kind)}`"))
            if self.status != "running" and kind not in _ENDINGS:
                self.become("running")
            self._HANDLERS.get(kind, AiSdk._data)(self, event)

    def _skip(self, event: Object) -> None:
        kind = event["type"]
        if kind not in _ENDINGS and not kind.endswith("-end") and not self._has_told_of_rest:
            self._has_told_of_rest = True
            said = f"The client stops reading at `error`, so it never shows this `{clip(kind)}`."
            self.events.append(Notice("preview-discarded", said, self.turn_id))
        self.unshown(kind, event.get("delta") or event.get("inputTextDelta"))

    def _take_metadata(self, told: Object) -> None:
        self._metadata = merged(self._metadata, told)
        if (spending := spending_in(self._metadata)).usage or spending.model:
            self.spend([spending])

    def _start(self, event: Object) -> None:
        name, own = string_field(event, "messageId"), self._message
        if name and self.is_exchange and not self.has_request:  # A resumed stream starts again.
            for each in [m for m in self.chat.messages if m.id == name and m is not own]:
                self.events += self.chat.withdraw(each.pieces, None)
                self.chat.messages.remove(each)
        own.id = name or own.id

    def _step(self, event: Object) -> None:
        kind, message = event["type"], self._message
        self._held, self._may_continue_unseen = None, False
        if kind == "start-step":
            message.step = len(message.pieces)
        elif kind == "finish-step":
            self._left_by_step = {part for part in self._open.values() if part.call_id is None}
        else:
            gone = set(message.pieces[message.step :])
            for part in (*self._unended, *self._open.values()):
                if part.held in gone:
                    self.abandon(part)
                elif part.call_id is None:
                    self.save_text(part)
            self._open, self._unended, self._started = {}, [], set()
            # A result is part of its call, so it stays if the call does.
            message.calls = {k: call for k, call in message.calls.items() if call.held not in gone}
            gone -= {call.result for call in message.calls.values()}
            self.events += self.chat.withdraw(
                filter(gone.__contains__, message.pieces), "a reset step"
            )
            message.pieces = [each for each in message.pieces if each not in gone]

    def _holder(self) -> Held:
        """A part that begins while another is open gets a message of its own, to keep its place."""
        if self._held is None or any(part.held is self._held for part in self._open.values()):
            self._held = self.chat.piece(self._message, "assistant", self.turn_id)
        self._may_continue_unseen = False
        return self._held

    def _begin_part(self, key: tuple[str, str], kind: str, held: Held | None = None) -> Growing:
        held = held or self._holder()
        self._unended += [self._open[key]] if key in self._open else []
        slot = f"{held.id}/{len(held.blocks)}"
        part = self._open[key] = Growing(held, kind, str(self.turn_id), slot)
        return part

    def _text(self, event: Object) -> None:
        stem, _, stage = event["type"].partition("-")
        key, kind = (stem, event["id"]), "text" if stem == "text" else "thinking"
        part = self._open.get(key)
        if stage != "start" and part is None:
            said = f"`{event['type']}` names part “{clip(key[1])}”, which is not open."
            self.complain(f"{said} Send it between `{stem}-start` and `{stem}-end`.")
        elif stage != "start" and part in self._left_by_step:
            self._left_by_step.remove(part)
            said = f"`{event['type']}` comes after the `finish-step` of its part “{clip(key[1])}”."
            self.events.append(Notice("older-client-rejects", said, self.turn_id))
        if stage == "end":
            if part:
                cited = {"citations": event["citations"]} if event.get("citations") else {}
                self.save_text(self._open.pop(key), **cited)
            return
        if stage == "start" or part is None:
            part = self._begin_part(key, kind)
        if stage == "delta":
            self.grow(part, event["delta"])

    def _begin_call(self, call_id: str, name: str) -> Growing:
        """Another step may use an id again, for another call."""
        message, known = self._message, self._message.calls.get(call_id)
        if known and known.step != message.step:
            known = None
        part = self._begin_part(("call", call_id), "tool_arguments", known.held if known else None)
        part.name, part.call_id = name, call_id
        message.calls[call_id] = known or Call(part.held, name, message.step)
        return part

    def _input_delta(self, event: Object) -> None:
        call_id, text = event["toolCallId"], event["inputTextDelta"]
        if call_id not in self._started:
            self._started.add(call_id)
            said = f"`tool-input-delta` names call “{clip(call_id)}”, which has not started."
            self.complain(f"{said} Send `tool-input-start` first.")
        part = self._open.get(("call", call_id))
        if part is None and call_id in self._message.calls:  # Its whole input has come, and wins.
            self.unshown(call_id, text)
        else:
            self.grow(part or self._begin_call(call_id, "unnamed"), text)

    def _input(self, event: Object) -> None:
        kind, call_id = event["type"], event["toolCallId"]
        part = self._open.get(("call", call_id))
        part = part or self._begin_call(call_id, event["toolName"])
        self._message.calls[call_id].name = part.name = event["toolName"]
        if kind == "tool-input-start":
            self._started.add(call_id)
            return
        del self._open["call", call_id]
        self.save_call(part, input_block(call_id, part.name, event.get("input")))
        if kind == "tool-input-error":
            self.events += self.chat.answer(self._message, event, kind, self.turn_id)

    def _called(self, event: Object) -> Call | None:
        call_id = event["toolCallId"]
        if part := self._open.pop(("call", call_id), None):
            self.save_call(part, self.call_from_text(part, takes_json=False))
        call = self._message.calls.get(call_id)
        if call is None and not self._may_continue_unseen:
            said = f"`{event['type']}` names call “{clip(call_id)}”, which this message lacks."
            more = "" if self.has_request else " If an earlier response made it, capture that too."
            self.complain(f"{said} Send its `tool-input-available` first.{more}")
        return call

    def _output(self, event: Object) -> None:
        self._called(event)
        self.events += self.chat.answer(self._message, event, event["type"], self.turn_id)

    def _approval(self, event: Object) -> None:
        name = event["approvalId"]
        if event["type"] == "tool-approval-request":
            if call := self._called(event):
                call.approval_id, call.is_approved = name, None
        elif asked := [c for c in self._message.calls.values() if c.approval_id == name]:
            asked[0].is_approved = event["approved"]
        elif not self._may_continue_unseen:
            said = f"`tool-approval-response` names “{clip(name)}”, which nothing requested."
            self.complain(f"{said} Send a `tool-approval-request` with that `approvalId` first.")

    def _whole_part(self, event: Object) -> None:
        self.events.append(self.chat.add(self._holder(), [whole_block(event)]))

    def _data(self, event: Object) -> None:
        if not event.get("transient"):
            before = len(self._message.pieces)
            self.events += self.chat.put_data(self._message, event, self.turn_id)
            self._held = self._held if len(self._message.pieces) == before else None

    def _steering(self, event: Object) -> None:
        self._held, held = None, self.chat.piece(self._message, "user", self.turn_id)
        self.events.append(self.chat.add(held, list(map(whole_block, objects_in(event["parts"])))))

    def _stop(self, event: Object) -> None:
        self.keep_unended()
        if event["type"] == "abort":
            why = string_field(event, "reason")
            self.become("cancelled", None, {"code": "abort", "message": why} if why else None)
        else:
            self._has_stopped_reading = True
            self.become("failed", None, {"code": "error", "message": event.get("errorText")})

    def _finish(self, event: Object) -> None:
        reason = event.get("finishReason")
        if reason is not None and str(reason) not in FINISH_REASONS:
            known = ", ".join(FINISH_REASONS)
            self.complain(f"`finish` gives the reason “{clip(str(reason))}”. Use one of {known}.")
        self.keep_unended()
        calls = self._message.calls.values()
        is_asking = any(call.approval_id and call.is_approved is None for call in calls)
        status = FINISH_REASONS.get(str(reason), "completed")
        if self.status == "running":
            self.become(status, "approval" if is_asking else string_field(event, "finishReason"))

    def _close(self) -> None:
        """The client needs no `finish`."""
        if self.status == "running":
            self._finish({})
        self._is_over = True

    def cut_off(self, *, is_whole: bool) -> bool:
        if is_whole and not self._open and self._message.pieces:
            self._close()
        return super().cut_off(is_whole=is_whole)

    def keep_unended(self) -> None:
        """Text stays open, since the client takes more of it even after `finish`."""
        for part in (*self._unended, *self._open.values()):
            if part.call_id is None:
                self.save_text(part)
            else:
                self.save_call(part, self.call_from_text(part, takes_json=False))
        self._unended = []
        self._open = {key: part for key, part in self._open.items() if part.call_id is None}

    _HANDLERS: ClassVar[dict[str, Callable[[Any, Object], None]]] = {
        **dict.fromkeys(("start", "message-metadata"), _start),
        **dict.fromkeys(("start-step", "finish-step", "reset-step"), _step),
        **dict.fromkeys(("text-start", "text-delta", "text-end"), _text),
        **dict.fromkeys(("reasoning-start", "reasoning-delta", "reasoning-end"), _text),
        **dict.fromkeys(("tool-input-start", "tool-input-available", "tool-input-error"), _input),
        **dict.fromkeys(("tool-output-available", "tool-output-error"), _output),
        **dict.fromkeys(("tool-approval-request", "tool-approval-response"), _approval),
        **dict.fromkeys(WHOLE_PARTS, _whole_part),
        **dict.fromkeys(("error", "abort"), _stop),
        "tool-input-delta": _input_delta,
        "tool-output-denied": _output,
        "steering-message": _steering,
        "finish": _finish,
    }
