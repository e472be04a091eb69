"""Anthropic Messages: streams, whole replies and batch results."""

from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Notice, Several, Unknown
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import BLOCK_FIELDS, paths, within
from replayscope.dialects.provider import OpenBlock, Prompt, Provider, Setting, as_blocks, failure
from replayscope.dialects.usage import anthropic_spending

CLEAN_STOPS = ("end_turn", "stop_sequence", "tool_use", "pause_turn", "compaction")
"""Any other reason, known or not, leaves the answer incomplete."""
_GROWING_DELTAS = ("", "text_delta", "thinking_delta", "input_json_delta")
_REPLY_FIELDS = paths("id type role model stop_reason usage") + within("content", BLOCK_FIELDS)


class _BlockDelta(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: Any = None
    content: Any = None
    encrypted_content: Any = None
    stop_reason: str | None = None


class _WholeReply(Struct):
    id: str | None = None
    model: str | None = None
    content: list[Object] | None = None
    stop_reason: str | None = None
    usage: Object | None = None


class _BatchResult(Struct):
    type: str
    message: _WholeReply | None = None
    error: Any = None


class _BatchRow(Struct):
    custom_id: str
    result: _BatchResult


class _StreamEvent(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _BlockDelta | None = None
    content_block: Object | None = None
    message: _WholeReply | None = None
    usage: Object | None = None
    error: Any = None
    incomplete: bool | None = None


_decode = msgspec.json.Decoder(_StreamEvent).decode


class Anthropic(Provider):
    name = "anthropic"
    request_event = "anthropic.request"
    structure = (
        paths("custom_id result.type error.type delta.type delta.stop_reason delta.signature")
        + paths("messages.role content_block.to content_block.from")
        + _REPLY_FIELDS
        + within("message result.message", _REPLY_FIELDS)
        + within("content_block messages.content", BLOCK_FIELDS)
    )
    fragments = paths(
        "delta.text delta.thinking delta.partial_json content_block.text content_block.thinking"
    )

    def __init__(self, setting: Setting | None = None) -> None:
        super().__init__(setting)
        self._usage: Object = {}

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind, result = string_field(payload, "type") or "", payload.get("result")
        return (
            kind.startswith(("message_st", "message_delta", "content_block_"))
            or (kind == "error" and isinstance(payload.get("error"), dict))
            or (kind == "message" and {"content", "stop_reason"} <= payload.keys())
            or ("custom_id" in payload and isinstance(result, dict) and "type" in result)
        )

    def status(self) -> str:
        return "completed" if self.stop_reason in (None, *CLEAN_STOPS) else "incomplete"

    @classmethod
    def prompts_in(cls, request: Object) -> list[Prompt]:
        system = as_blocks(request.get("system"))
        said = objects_in(request.get("messages"))
        first = [("system", system)] if system else []
        return first + [(str(row.get("role")), as_blocks(row.get("content"))) for row in said]

    def fragments_in(self, payloads: list[Payload]) -> tuple[OpenBlock, list[str]] | None:
        frames = list(map(_decode, payloads))
        index = frames[0].index
        deltas = [f.delta for f in frames if f.index == index and f.type == "content_block_delta"]
        texts = [t for d in deltas if d and (t := d.text or d.thinking or d.partial_json)]
        block = self.blocks.get(index)
        return (block, texts) if block and len(texts) == len(frames) else None

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        frame = _decode(data)
        delta = frame.delta
        if frame.type == "content_block_delta" and delta:
            block = self.blocks.get(frame.index)
            text = delta.text or delta.thinking or delta.partial_json
            if block and text:
                self.grow(block, text, out)
                return
        if frame.type == "message":
            events = self._whole(msgspec.json.decode(data, type=_WholeReply))
        elif not frame.type:
            events = self._batch_row(msgspec.json.decode(data, type=_BatchRow))
        else:
            events = self._apply(frame)
        out.append(NOTHING if not events else Several(events))

    def _start(self, reply: _WholeReply) -> list[Event]:
        events = self.begin(reply.id, reply.model)
        for index, value in enumerate(reply.content or ()):
            self.open(index, value).whole = True
        self.stop_reason, self._usage = reply.stop_reason, {}
        return events + self._count(reply.usage)

    def _whole(self, reply: _WholeReply) -> list[Event]:
        return self._start(reply) + self.end()

    def _batch_row(self, row: _BatchRow) -> list[Event]:
        if row.result.message:
            return self.batch_result(row.custom_id, self._whole(row.result.message))
        kind = row.result.type
        error = failure(row.result.error or {"code": kind, "message": "it was not run"})
        events = self.begin() + self.end(error, "cancelled" if kind == "canceled" else None)
        return self.batch_result(row.custom_id, events)

    def _count(self, usage: Object | None) -> list[Event]:
        if not usage:
            return []
        # The counts are running totals: adding them up would double them.
        self._usage |= {name: value for name, value in usage.items() if value is not None}
        return self.spend(anthropic_spending(self._usage, self.call.model))

    def _apply(self, frame: _StreamEvent) -> list[Event]:
        match frame.type:
            case "message_start" if frame.message:
                return self._start(frame.message)
            case "content_block_start" if frame.content_block:
                return self.ensure_begun() + self._open_block(frame.index, frame.content_block)
            case "content_block_delta" if frame.delta:
                return self._detail(frame.index, frame.delta)
            case "content_block_stop" if frame.incomplete:
                return self.abandon(frame.index)
            case "content_block_stop":
                if frame.index in self.blocks:
                    self.blocks[frame.index].whole = True
                return []
            case "message_delta" if frame.delta:
                events = self.ensure_begun() if not self.call.key else []
                self.stop_reason = frame.delta.stop_reason or self.stop_reason
                return events + self._count(frame.usage)
            case "message_stop":
                return self.end() if self.turn_id else self._interleaved()
            case "error":
                return self.end(failure(frame.error))
            case "ping":
                return []
            case "message_start" | "content_block_start" | "content_block_delta" | "message_delta":
                raise ValueError(f"`{frame.type}` lacks its body")
        return [Unknown(frame.type)]

    def _interleaved(self) -> list[Event]:
        if self.final is None or self.final.error:
            return []
        said = "A reply ends twice. Replies that were streamed at once cannot be told apart here."
        return [Notice("streams-interleaved", said, self.final.turn_id)]

    def _open_block(self, index: int, value: Object) -> list[Event]:
        if index in self.blocks:  # Keep the earlier block of that index.
            self.blocks = {(k, id(b)) if k == index else k: b for k, b in self.blocks.items()}
        if value.get("type") == "fallback" and isinstance(value.get("to"), dict):
            self.call.model = string_field(value["to"], "model") or self.call.model
        block = self.open(index, value)
        opening = string_field(value, "text") or string_field(value, "thinking")
        return [self.preview(block, opening)] if opening else []

    def _detail(self, index: int, delta: _BlockDelta) -> list[Event]:
        block = self.blocks.get(index)
        if block is None:
            if not (text := delta.text or delta.thinking):
                return self.unshown(index, delta.partial_json)
            events = self.ensure_begun()  # The capture began in the middle of this block.
            block = self.open(index, {"type": "text" if delta.text else "thinking"})
            return [*events, self.preview(block, text)]
        if delta.signature is not None:
            block.value["signature"] = delta.signature
        elif delta.citation:
            block.value["citations"] = [*objects_in(block.value.get("citations")), delta.citation]
        elif delta.type == "compaction_delta":
            block.value |= {"content": delta.content, "encrypted_content": delta.encrypted_content}
        elif delta.type not in _GROWING_DELTAS:
            return [Unknown(delta.type)]
        return []
