"""OpenAI Chat Completions streams, and the servers that imitate them."""

from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object, compact, load_object, objects_in
from replayscope.core.model.blocks import string_field, text_of
from replayscope.core.model.events import NOTHING, Event, Several
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.provider import (
    OpenBlock,
    Provider,
    as_blocks,
    call_block,
    disjoint_usage,
    failure,
    result_message,
)
from replayscope.framing.sse import DONE


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | Object | None = None


class _Call(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Audio(Struct, gc=False):
    transcript: str | None = None


class _Delta(Struct, gc=False):
    content: str | list[Object] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[Object] | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    audio: _Audio | None = None


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: Object | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


class OpenAIChat(Provider):
    name = "openai-chat"
    request_event = "openai-chat.request"
    structure = (
        paths("id object model usage error.code error.type")
        + within("choices", paths("finish_reason usage error.code error.type"))
        + within(
            "choices.delta messages",
            paths(
                "role tool_call_id content.type content.thinking.type reasoning_details.type "
                "tool_calls.id tool_calls.type tool_calls.function.name function_call.name"
            ),
        )
    )
    fragments = within(
        "choices.delta",
        paths(
            "content content.text content.thinking content.thinking.text refusal reasoning "
            "reasoning_content reasoning_details.text reasoning_details.summary audio.transcript "
            "tool_calls.function.arguments function_call.arguments"
        ),
    )
    echoes = paths("choices.logprobs")

    def __init__(self) -> None:
        super().__init__()
        self._chunk_id: str | None = None
        self._id_is_steady = False
        self._finishes: dict[int, str | None] = {}
        self._calls: dict[tuple[int, int | None], OpenBlock] = {}

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        streamed = any("delta" in choice for choice in objects_in(payload.get("choices")))
        failed = payload.keys() == {"error"} and "type" in objects_in([payload["error"], {}])[0]
        return streamed or failed or payload.get("object") == "chat.completion.chunk"

    def status(self) -> str:
        cut = {"length", "model_length", "content_filter"} & set(self._finishes.values())
        return "failed" if self.stop_reason == "error" else "incomplete" if cut else "completed"

    def prompts_in(self, request: Object) -> list[tuple[str, list[Any]]]:
        prompts = []
        for row in objects_in(request.get("messages")):
            if row.get("role") == "tool":
                prompts.append(result_message(row.get("tool_call_id"), row.get("content")))
                continue
            calls = [
                call_block(call.get("id"), function.get("name"), function.get("arguments"))
                for call in objects_in(row.get("tool_calls"))
                for function in objects_in([call.get("function")])
            ]
            prompts.append((str(row.get("role")), as_blocks(row.get("content")) + calls))
        return prompts

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        # The turn ends here and not at `finish_reason`: usage or an error may still follow that.
        if len(data) < 12 and bytes(data).strip(b'" \n') == DONE:
            out.append(self.finish())
            return
        chunk = _decode(data)
        if chunk.choices is None and not (chunk.usage or chunk.error):
            raise ValueError("it has no `choices`")
        events: list[Event] = []
        if chunk.id == self._chunk_id and self.turn_id:
            self._id_is_steady = True
        elif chunk.choices:
            # Some imitators give every chunk an id of its own.
            if not self.turn_id or (chunk.id and (self._id_is_steady or self.stop_reason)):
                events = self.begin(chunk.id, chunk.model)
                self._finishes, self._calls, self._id_is_steady = {}, {}, False
            self._chunk_id = chunk.id
        error = chunk.error
        fragments: list[tuple[OpenBlock, str]] = []
        for choice in chunk.choices or ():
            number = choice.index or 0
            if choice.delta:
                self._gather(number, choice.delta, fragments)
            if choice.finish_reason or number not in self._finishes:
                self._note_finish(number, choice.finish_reason)
            error = error or choice.error
        if chunk.usage:
            self.usage = disjoint_usage(chunk.usage, "prompt_tokens", "completion_tokens")
        if len(fragments) == 1 and not events and not error:
            self.grow(*fragments[0], out)
            return
        events += [self.preview(block, text) for block, text in fragments]
        if error:
            usage = self.usage if self.turn_id or chunk.usage else None
            events += [] if self.turn_id else self.begin(chunk.id, chunk.model)
            self.usage = usage
            events += self.end(failure(error))
        out.append(Several(events) if events else NOTHING)

    def _note_finish(self, choice: int, reason: str | None) -> None:
        self._finishes[choice] = reason or None
        self.stop_reason = next(iter(self._finishes.values()))
        if not all(self._finishes.values()):
            self.stop_reason = None
        if reason:
            for (owner, kind, *_), block in self.blocks.items():
                if owner == choice and (reason != "length" or (kind == "call" and block.fragments)):
                    block.whole = True

    def _gather(self, choice: int, delta: _Delta, fragments: list[tuple[OpenBlock, str]]) -> None:
        content = delta.content
        thought = delta.reasoning_content or delta.reasoning
        if not thought and delta.reasoning_details:
            thought = "".join(
                string_field(detail, "text") or string_field(detail, "summary") or ""
                for detail in delta.reasoning_details
            )
        if isinstance(content, list):
            thoughts = [part for each in content for part in as_blocks(each.get("thinking"))]
            thought, content = thought or text_of(thoughts), text_of(content)
        if thought:
            fragments.append((self._prose(choice, "thinking"), thought))
        if content:
            fragments.append((self._prose(choice, "text"), content))
        if delta.audio and delta.audio.transcript:
            fragments.append((self._prose(choice, "text"), delta.audio.transcript))
        if delta.refusal:
            block = self._prose(choice, "text")
            block.value["refusal"] = True
            fragments.append((block, delta.refusal))
        older = [_Call(function=delta.function_call)] if delta.function_call else ()
        for call in delta.tool_calls or older:
            function = call.function or _Function()
            block = self._call(choice, call, function)
            if arguments := function.arguments:
                fragments.append(
                    (block, arguments if type(arguments) is str else compact(arguments))
                )

    def _prose(self, choice: int, kind: str) -> OpenBlock:
        return self.blocks.get((choice, kind)) or self._open((choice, kind), {"type": kind})

    def _open(self, key: tuple[Any, ...], value: Object) -> OpenBlock:
        if thinking := self.blocks.get((key[0], "thinking")):
            thinking.whole = True
        return self.open(key, value, choice=key[0])

    def _call(self, choice: int, call: _Call, function: _Function) -> OpenBlock:
        """Imitators omit or reuse `index`: a new id, or a name after whole JSON, is a new call."""
        block = self._calls.get((choice, call.index))
        if block and call.id and block.value["id"]:
            is_new = call.id != block.value["id"]
        else:
            is_new = bool(
                block
                and function.name
                and block.fragments
                and block.fragments[-1].rstrip().endswith("}")
                and load_object("".join(block.fragments).encode()) is not None
            )
        if block is None or is_new:
            key = (choice, "call", len(self.blocks))
            block = self._calls[choice, call.index] = self._open(key, call_block(None, None))
        block.value["id"] = block.value["id"] or call.id
        block.value["name"] = block.value["name"] or function.name
        return block
