"""OpenAI Responses. Items are keyed by position, because gateways change their ids."""

from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import Object, loads, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Lost, Notice, Several, Unknown
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.openai.batch import batch_body
from replayscope.dialects.openai.items import blocks_of, prompt_of
from replayscope.dialects.provider import OpenBlock, Prompt, Provider, Setting, as_blocks, failure
from replayscope.dialects.usage import openai_spending
from replayscope.framing.sse import DONE

_DELTA_BLOCKS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.audio.transcript.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "tool_use",
    "response.custom_tool_call_input.delta": "tool_use",
    "response.mcp_call_arguments.delta": "server_tool_use",
    "response.code_interpreter_call_code.delta": "server_tool_use",
}
_RESTATEMENTS = {name.replace(".delta", ".done"): kind for name, kind in _DELTA_BLOCKS.items()}
_ENDINGS = ("completed", "failed", "incomplete", "cancelled")
_TOLD_AGAIN = (
    "content_part", "reasoning_summary_part", "output_text.annotation", "output_item", "audio",
    "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call",
    "mcp_call", "mcp_list_tools", "shell_call_command", "shell_call_output_content", "compaction",
)  # fmt: skip
"""Events of progress, and of parts. The whole item follows them. Sound is not kept."""
_ITEM_FIELDS = paths("type id call_id name role status phase execution content.type summary.type")
_RESPONSE_FIELDS = paths(
    "id object model status usage incomplete_details previous_response_id conversation error.code "
    "error.type"
) + within("output", _ITEM_FIELDS)


class _Response(Struct):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    output: list[Object] | None = None
    usage: Object | None = None
    error: Any = None
    incomplete_details: Object | None = None


class _ResponseEvent(Struct, gc=False):
    type: str = ""
    sequence_number: int | None = None
    output_index: int = 0
    content_index: int = 0
    summary_index: int = 0
    delta: Any = None
    text: Any = None
    refusal: str | None = None
    arguments: str | None = None
    input: Any = None
    item: Object | None = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_decode = msgspec.json.Decoder(_ResponseEvent).decode
_place = attrgetter("type", "output_index", "content_index", "summary_index")


class OpenAIResponses(Provider):
    name = "openai-responses"
    request_event = "openai-responses.request"
    history_field = "input"
    structure = (
        paths("type item_id custom_id part.type")
        + _RESPONSE_FIELDS
        + within("response response.body", _RESPONSE_FIELDS)
        + within("item input", _ITEM_FIELDS)
    )
    fragments = paths("delta delta.stdout delta.stderr")
    echoes = paths(
        "logprobs part.logprobs item.content.logprobs output.content.logprobs "
        "response.output.content.logprobs"
    )

    def __init__(self, setting: Setting | None = None) -> None:
        super().__init__(setting)
        self._expected_number: int | None = None
        self._error: Object | None = None
        self._status = "completed"
        self._is_in_background = False

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        kind = string_field(payload, "type") or ""
        return (
            kind.startswith("response.")
            or (kind == "error" and "sequence_number" in payload)
            or (batch_body(payload) or payload).get("object") == "response"
        )

    def status(self) -> str:
        return self._status

    @classmethod
    def prompts_in(cls, request: Object) -> list[Prompt]:
        said = request.get("input")
        opening = (("system", request.get("instructions")), ("user", said))
        prompts = [(role, as_blocks(text)) for role, text in opening if isinstance(text, str)]
        return prompts + [prompt for prompt in map(prompt_of, objects_in(said)) if prompt[1]]

    def fragments_in(self, payloads: list[Payload]) -> tuple[OpenBlock, list[str]] | None:
        frames = list(map(_decode, payloads))
        kind, start = _DELTA_BLOCKS.get(frames[0].type), self._expected_number
        if not (kind and self.turn_id and start) or len(set(map(_place, frames))) > 1:
            return None
        numbered = enumerate(frames, start)
        texts = [f.delta for n, f in numbered if f.sequence_number == n and type(f.delta) is str]
        if len(texts) < len(frames) or not all(texts):
            return None
        self._expected_number = start + len(frames)
        return self._block(frames[0], kind), texts

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        if len(data) < 12 and bytes(data).strip(b'" \n') == DONE:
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
        events = self._apply(frame) if frame.type else self._whole(loads(data))
        out.append(
            Several([Lost(), *events] if skipped else events) if events or skipped else NOTHING
        )

    def _whole(self, row: Object) -> list[Event]:
        body = batch_body(row) or row
        if body.get("object") != "response" and not body.get("error"):
            raise ValueError("it has no `type`, and is not a response")
        response = msgspec.convert(body, _Response)
        # A response in the background is asked for again and again, until it has ended.
        is_same = self.turn_id and response.id == self.call.id
        events = [] if is_same else [self.finish(), *self.begin(response.id, response.model)]
        self._is_in_background = response.status in ("queued", "in_progress")
        if not self._is_in_background:
            events += self._conclude("completed", response)
        return self.batch_result(string_field(row, "custom_id"), events)

    def _block(self, frame: _ResponseEvent, kind: str) -> OpenBlock:
        is_spoken = frame.type.startswith("response.audio")
        key = (frame.output_index - is_spoken, frame.content_index or frame.summary_index)
        return self.blocks.get(key) or self.open(key, {"type": kind})

    def _apply(self, frame: _ResponseEvent) -> list[Event]:
        if frame.type == "error":
            # `response.failed` should follow and tell the same failure again.
            self._error = failure(frame.error or {"code": frame.code, "message": frame.message})
            return self.ensure_begun()
        family, _, name = frame.type.partition(".")
        if family != "response":
            return [] if family in ("keepalive", "ping") else [Unknown(frame.type)]
        events: list[Event] = []
        response = frame.response or _Response()
        if name in _ENDINGS and not self.turn_id and self.final and response.id != self.call.id:
            said = "Two responses end in a row. Those streamed at once cannot be told apart here."
            events.append(Notice("streams-interleaved", said))
        if name == "created" or not self.turn_id:
            events += [self.finish(), *self.begin(response.id, response.model)]
        if name in _ENDINGS:
            return events + self._conclude(name, response)
        if frame.item is not None:
            self._restate(frame.output_index, frame.item, whole=name.endswith(".done"))
        elif frame.type in _RESTATEMENTS:
            block = self._block(frame, _RESTATEMENTS[frame.type])
            said = frame.text or frame.refusal or frame.arguments or frame.input or frame.code
            block.fragments = [said] if isinstance(said, str) else block.fragments
            block.whole = True
        elif frame.type in _DELTA_BLOCKS:
            events.append(self.preview(self._block(frame, _DELTA_BLOCKS[frame.type]), frame.delta))
        else:
            streams = frame.delta if isinstance(frame.delta, dict) else {"": frame.delta}
            for stream in streams if name != "audio.delta" else ():
                place = (frame.type, frame.output_index, stream)
                events += self.unshown(place, string_field(streams, stream))
            if (
                name not in ("created", "queued", "in_progress")
                and name.rpartition(".")[0] not in _TOLD_AGAIN
            ):
                events.append(Unknown(frame.type))
        return events

    def _restate(self, output_index: int, item: Object, *, whole: bool) -> None:
        for part, (value, text, takes_json) in enumerate(blocks_of(item)):
            block = self.blocks.get((output_index, part)) or self.open((output_index, part), value)
            block.value, block.takes_json = value, takes_json
            if whole:
                block.fragments = [text] if text else block.fragments
                block.whole = item.get("status") != "incomplete"

    def _conclude(self, status: str, response: _Response) -> list[Event]:
        output = response.output or []
        streamed = sorted({output_index for output_index, _ in self.blocks})
        shown = [index for index, item in enumerate(output) if blocks_of(item)]
        # Where the stream's indexes skip, the list's own positions do not match them.
        places = streamed if len(streamed) == len(shown) else shown
        for place, index in zip(places, shown, strict=True):
            self._restate(place, output[index], whole=True)
        self.blocks = dict(sorted(self.blocks.items(), key=lambda pair: pair[0]))
        self.call.model = response.model or self.call.model
        events = self.spend(openai_spending(response.usage)) if response.usage else []
        self.stop_reason = string_field(response.incomplete_details or {}, "reason")
        self._status = str(response.status) if response.status in _ENDINGS[1:] else status
        error, self._error = failure(response.error) if response.error else self._error, None
        return events + self.end(error)

    def cut_off(self) -> list[Event]:
        return [] if self._is_in_background else super().cut_off()

    def finish(self) -> Event:
        error, self._error = self._error, None
        return Several(self.end(error)) if error else NOTHING
