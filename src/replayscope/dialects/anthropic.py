"""Anthropic Messages streams."""

from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Several, Unknown
from replayscope.core.model.frames import Payload
from replayscope.core.query.turns import TOKEN_COUNTS
from replayscope.dialects.dialect import BLOCK_FIELDS, paths, within
from replayscope.dialects.provider import Provider, as_blocks, failure

TOKEN_LIMITS = ("max_tokens", "model_context_window_exceeded")


class _Delta(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: Any = None
    content: Any = None
    encrypted_content: Any = None
    stop_reason: str | None = None


class _Start(Struct):
    id: str | None = None
    model: str | None = None
    content: list[Object] | None = None
    stop_reason: str | None = None
    usage: Object | None = None


class _Event(Struct, gc=False):
    type: str
    index: int = 0
    delta: _Delta | None = None
    content_block: Object | None = None
    message: _Start | None = None
    usage: Object | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Event).decode


def token_counts(usage: Object | None) -> Object:
    return {name: usage[name] for name in TOKEN_COUNTS if usage and type(usage.get(name)) is int}


class Anthropic(Provider):
    name = "anthropic"
    request_event = "anthropic.request"
    structure = paths(
        "type model usage error.type delta.type delta.stop_reason delta.signature message.id "
        "message.type message.role message.model message.stop_reason message.usage messages.role"
    ) + within("content_block message.content messages.content", BLOCK_FIELDS)
    fragments = paths(
        "delta.text delta.thinking delta.partial_json content_block.text content_block.thinking"
    )

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind = string_field(payload, "type") or ""
        is_error = kind == "error" and isinstance(payload.get("error"), dict)
        return is_error or kind.startswith(("message_st", "message_delta", "content_block_"))

    def status(self) -> str:
        return "incomplete" if self.stop_reason in TOKEN_LIMITS else "completed"

    def prompts_in(self, request: Object) -> list[tuple[str, list[Any]]]:
        system = as_blocks(request.get("system"))
        said = objects_in(request.get("messages"))
        first = [("system", system)] if system else []
        return first + [(str(row.get("role")), as_blocks(row.get("content"))) for row in said]

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        frame = _decode(data)
        delta = frame.delta
        if frame.type == "content_block_delta" and delta:
            block = self.blocks.get(frame.index)
            text = delta.text or delta.thinking or delta.partial_json
            if block and text:
                self.grow(block, text, out)
                return
        events = self._apply(frame)
        out.append(NOTHING if not events else Several(events))

    def _apply(self, frame: _Event) -> list[Event]:
        match frame.type:
            case "message_start" if frame.message:
                events = self.begin(frame.message.id, frame.message.model)
                for index, value in enumerate(frame.message.content or ()):
                    self.open(index, value).whole = True
                self.stop_reason = frame.message.stop_reason
                self.usage = token_counts(frame.message.usage) or None
                return events
            case "content_block_start" if frame.content_block:
                events = [] if self.turn_id else self.begin(None, None)
                block = self.open(frame.index, frame.content_block)
                opening = string_field(block.value, "text") or string_field(block.value, "thinking")
                return [*events, self.preview(block, opening)] if opening else events
            case "content_block_delta" if frame.delta:
                return self._detail(frame.index, frame.delta)
            case "content_block_stop":
                if frame.index in self.blocks:
                    self.blocks[frame.index].whole = True
                return []
            case "message_delta" if frame.delta:
                # The counts are running totals: adding them up would double them.
                self.usage = (self.usage or {}) | token_counts(frame.usage) or None
                self.stop_reason = frame.delta.stop_reason or self.stop_reason
                return []
            case "message_stop":
                return self.end() if self.turn_id else []
            case "error":
                return self.end(failure(frame.error))
            case "ping":
                return []
            case "message_start" | "content_block_start" | "content_block_delta" | "message_delta":
                raise ValueError(f"`{frame.type}` lacks its body")
        return [Unknown(frame.type)]

    def _detail(self, index: int, delta: _Delta) -> list[Event]:
        block = self.blocks.get(index)
        if block is None:
            if not (text := delta.text or delta.thinking):
                return self.unshown(index, delta.partial_json)
            # The capture began in the middle of this block.
            events = [] if self.turn_id else self.begin(None, None)
            block = self.open(index, {"type": "text" if delta.text else "thinking"})
            return [*events, self.preview(block, text)]
        if delta.signature:
            block.value["signature"] = delta.signature
        if delta.citation:
            if not isinstance(block.value.get("citations"), list):
                block.value["citations"] = []
            block.value["citations"].append(delta.citation)
        if delta.type == "compaction_delta":
            block.value |= {"content": delta.content, "encrypted_content": delta.encrypted_content}
        return []
