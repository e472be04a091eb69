"""The shape of a Chat Completions chunk or whole reply, with the fields that imitators add."""

from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object


class Function(Struct, gc=False):
    name: str | None = None
    arguments: str | Object | None = None
    input: str | None = None
    """A custom tool's, which is free text."""


class ToolCall(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    custom: Function | None = None


class Audio(Struct, gc=False):
    transcript: str | None = None


class ChoiceDelta(Struct, gc=False):
    role: str | None = None
    content: str | list[Object] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[Object] | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    audio: Audio | None = None
    annotations: list[Object] | None = None
    images: list[Object] | None = None


class ChatChoice(Struct, gc=False):
    index: int | None = None
    delta: ChoiceDelta | None = None
    message: ChoiceDelta | None = None
    finish_reason: str | None = None
    usage: Object | None = None
    error: Any = None


class Chunk(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[ChatChoice] | None = None
    usage: Object | None = None
    error: Any = None
    x_groq: Object | None = None
    base_resp: Object | None = None
    timings: Object | None = None
    citations: list[Any] | None = None
    custom_id: str | None = None
    type: Any = None
    object: Any = None

    def told_usage(self) -> Object | None:
        inner = next((choice.usage for choice in self.choices or () if choice.usage), None)
        usage = self.usage or inner or (self.x_groq or {}).get("usage")
        if not usage and self.timings:  # llama.cpp
            fresh, cached = (self.timings.get(name, 0) for name in ("prompt_n", "cache_n"))
            if type(fresh) is type(cached) is int and fresh + cached:
                output = self.timings.get("predicted_n")
                return {
                    "prompt_tokens": fresh + cached,
                    "cached_tokens": cached,
                    "completion_tokens": output,
                }
        return usage if isinstance(usage, dict) else None

    def told_error(self) -> Any:
        if self.base_resp and (code := self.base_resp.get("status_code")):  # MiniMax
            return {"code": code, "message": self.base_resp.get("status_msg")}
        inner = next((choice.error for choice in self.choices or () if choice.error), None)
        return self.error or inner or (self.x_groq or {}).get("error")


decode_chunk = msgspec.json.Decoder(Chunk).decode
