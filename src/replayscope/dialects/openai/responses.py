"""OpenAI Responses streams. Items are keyed by position, because gateways change their ids."""

from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Lost, Several, Unknown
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

_DELTA_BLOCKS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "tool_use",
}
_RESTATEMENTS = {name.replace(".delta", ".done"): kind for name, kind in _DELTA_BLOCKS.items()}
_ENDINGS = ("response.completed", "response.failed", "response.incomplete")


class _Response(Struct):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    output: list[Object] | None = None
    usage: Object | None = None
    error: Any = None
    incomplete_details: Object | None = None


class _Event(Struct, gc=False):
    type: str
    sequence_number: int | None = None
    output_index: int = 0
    content_index: int = 0
    summary_index: int = 0
    delta: Any = None
    text: str | None = None
    refusal: str | None = None
    arguments: str | None = None
    item: Object | None = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_decode = msgspec.json.Decoder(_Event).decode


def _blocks_of(item: Object) -> list[tuple[Object, str]]:
    """An output item as blocks, each with the text that its deltas spell."""
    kind = string_field(item, "type") or "message"
    if kind == "message":
        phase = {"phase": item["phase"]} if item.get("phase") else {}
        return [
            (
                {"type": "text", **phase}
                | ({"citations": part["annotations"]} if part.get("annotations") else {})
                | ({"refusal": True} if part.get("refusal") else {}),
                string_field(part, "text") or string_field(part, "refusal") or "",
            )
            for part in objects_in(item.get("content"))
        ]
    if kind == "reasoning":
        parts = objects_in(item.get("summary")) or objects_in(item.get("content"))
        return [({"type": "thinking"}, string_field(part, "text") or "") for part in parts]
    if kind == "function_call":
        call = call_block(item.get("call_id"), item.get("name"))
        return [(call, string_field(item, "arguments") or "")]
    if kind == "custom_tool_call":
        return [
            (call_block(item.get("call_id"), item.get("name")) | {"input": item.get("input")}, "")
        ]
    if kind.endswith("_call"):
        details = {k: v for k, v in item.items() if k not in ("id", "type", "status")}
        call = call_block(item.get("id"), kind.removesuffix("_call"), item.get("action") or details)
        return [(call | {"type": "server_tool_use"}, "")]
    return [(item, "")]


class OpenAIResponses(Provider):
    name = "openai-responses"
    request_event = "openai-responses.request"
    structure = (
        paths("type item_id code model part.type error.code error.type")
        + within("response", paths("id object model status usage incomplete_details error.code"))
        + within(
            "item response.output input",
            paths("type id call_id name role status phase content.type summary.type"),
        )
    )
    fragments = paths("delta delta.stdout delta.stderr")
    echoes = paths("logprobs part.logprobs item.content.logprobs response.output.content.logprobs")

    def __init__(self) -> None:
        super().__init__()
        self._expected_number: int | None = None
        self._error: Object | None = None
        self._status = "completed"

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind = string_field(payload, "type") or ""
        return kind.startswith("response.") or (kind == "error" and "sequence_number" in payload)

    def status(self) -> str:
        return self._status

    def prompts_in(self, request: Object) -> list[tuple[str, list[Any]]]:
        said = request.get("input")
        opening = (("system", request.get("instructions")), ("user", said))
        prompts = [(role, as_blocks(text)) for role, text in opening if isinstance(text, str)]
        for item in objects_in(said):
            if item.get("type") == "function_call_output":
                prompts.append(result_message(item.get("call_id"), item.get("output")))
            elif item.get("type") == "function_call":
                call = call_block(item.get("call_id"), item.get("name"), item.get("arguments"))
                prompts.append(("assistant", [call]))
            elif "role" in item:
                prompts.append((str(item["role"]), as_blocks(item.get("content"))))
        return prompts

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        if len(data) < 12 and bytes(data).strip() == DONE:
            out.append(NOTHING)
            return
        frame = _decode(data)
        kind = _DELTA_BLOCKS.get(frame.type)
        if kind and type(frame.delta) is not str:
            raise ValueError("its `delta` is not a string")
        number, expected = frame.sequence_number, self._expected_number
        self._expected_number = None if number is None else number + 1
        skipped = number is not None and expected is not None and number > expected
        if kind and self.turn_id and not skipped:
            self.grow(self._block(frame, kind), frame.delta, out)
            return
        events = ([Lost()] if skipped else []) + self._apply(frame)
        out.append(Several(events) if events else NOTHING)

    def _block(self, frame: _Event, kind: str) -> OpenBlock:
        key = (frame.output_index, frame.content_index or frame.summary_index)
        return self.blocks.get(key) or self.open(key, {"type": kind})

    def _apply(self, frame: _Event) -> list[Event]:
        if frame.type == "error":
            # `response.failed` should follow and tell the same failure again.
            self._error = failure(frame.error or {"code": frame.code, "message": frame.message})
            return [] if self.turn_id else self.begin(None, None)
        if not frame.type.startswith("response."):
            return [Unknown(frame.type)]
        events: list[Event] = []
        response = frame.response or _Response()
        if frame.type == "response.created" or not self.turn_id:
            events = [self.finish(), *self.begin(response.id, response.model)]
        if frame.type in _ENDINGS:
            return events + self._conclude(frame.type.removeprefix("response."), response)
        if frame.item is not None:
            self._restate(frame.output_index, frame.item, whole=frame.type.endswith(".done"))
        elif frame.type in _RESTATEMENTS:
            block = self._block(frame, _RESTATEMENTS[frame.type])
            block.fragments = [frame.text or frame.refusal or frame.arguments or ""]
            block.whole = True
        elif frame.type in _DELTA_BLOCKS and frame.delta:
            events.append(self.preview(self._block(frame, _DELTA_BLOCKS[frame.type]), frame.delta))
        elif frame.delta:
            streams = frame.delta if isinstance(frame.delta, dict) else {"": frame.delta}
            for name in streams:
                place = (frame.type, frame.output_index, name)
                events += self.unshown(place, string_field(streams, name))
        return events

    def _restate(self, output_index: int, item: Object, *, whole: bool) -> None:
        for part, (value, text) in enumerate(_blocks_of(item)):
            block = self.blocks.get((output_index, part)) or self.open((output_index, part), value)
            block.value = value
            if whole:
                block.fragments = [text] if text else block.fragments
                block.whole = item.get("status") != "incomplete"

    def _conclude(self, status: str, response: _Response) -> list[Event]:
        output = response.output or []
        streamed = sorted({output_index for output_index, _ in self.blocks})
        shown = [index for index, item in enumerate(output) if _blocks_of(item)]
        # Where the stream's indexes skip, the list's own positions do not match them.
        places = streamed if len(streamed) == len(shown) else shown
        for place, index in zip(places, shown, strict=True):
            self._restate(place, output[index], whole=True)
        self.blocks = dict(sorted(self.blocks.items(), key=lambda pair: pair[0]))
        if response.usage:
            self.usage = disjoint_usage(response.usage, "input_tokens", "output_tokens")
        self.stop_reason = string_field(response.incomplete_details or {}, "reason")
        self._status = "incomplete" if response.status == "incomplete" else status
        error, self._error = failure(response.error) if response.error else self._error, None
        return self.end(error)

    def finish(self) -> Event:
        error, self._error = self._error, None
        return Several(self.end(error)) if error else NOTHING
