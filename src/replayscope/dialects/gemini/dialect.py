"""Gemini replies, streamed or whole. Each is a turn, with a message for each candidate."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from replayscope.core.json_values import MAX_DEPTH, Object, compact, loads, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import NOTHING, Event, Notice, Several
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.gemini import parts
from replayscope.dialects.gemini.arguments import Arguments
from replayscope.dialects.provider import OpenBlock, Prompt, Provider, Setting, failure
from replayscope.dialects.usage import GeminiUsage, gemini_spending
from replayscope.framing.sse import DONE

_FAILURES = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE")
_CONTENT_FIELDS = paths("role") + within(
    "parts",
    paths(
        "thoughtSignature functionCall.id functionCall.name "
        "functionResponse.id functionResponse.name inlineData.mimeType codeExecutionResult.outcome"
    ),
)
_REPLY_FIELDS = paths(
    "responseId modelVersion createTime usageMetadata promptFeedback.blockReason error.code "
    "error.status candidates.finishReason"
) + within("candidates.content", _CONTENT_FIELDS)


class _Content(Struct, gc=False):
    parts: list[Object] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    content: _Content | None = None
    index: int | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    grounding_metadata: Object | None = None
    citation_metadata: Object | None = None


class _Chunk(Struct, gc=False, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: GeminiUsage | None = None
    prompt_feedback: Object | None = None
    response_id: str | None = None
    model_version: str | None = None
    error: Any = None
    response: _Chunk | None = None
    """The Code Assist API wraps each chunk."""


_decode = msgspec.json.Decoder(_Chunk, strict=False).decode


def _chunks_in(data: Payload) -> list[_Chunk]:
    """A recording holds a stream that was one JSON array as one frame."""
    if len(data) < 12 and bytes(data).strip(b'" \n') == DONE:  # A gateway may add it.
        return []
    try:
        chunks = [_decode(data) if len(data) < 8 * MAX_DEPTH else _from(loads(data))]
    except msgspec.ValidationError:
        if not isinstance(listed := loads(data), list):
            raise
        chunks = list(map(_from, listed))
    chunks = [each.response or each for each in chunks]
    if _Chunk() in chunks:
        raise ValueError("it has no `candidates`")
    return chunks


def _from(value: Any) -> _Chunk:
    return msgspec.convert(value, _Chunk, strict=False)


class Gemini(Provider):
    name = "gemini"
    request_event = "gemini.request"
    history_field = "contents"
    structure = (
        _REPLY_FIELDS + within("response", _REPLY_FIELDS) + within("contents", _CONTENT_FIELDS)
    )
    fragments = within(
        "candidates.content.parts response.candidates.content.parts",
        paths("text functionCall.partialArgs.stringValue"),
    )
    echoes = paths("candidates.logprobsResult")

    def __init__(self, setting: Setting | None = None) -> None:
        super().__init__(setting)
        self._reply_id: str | None = None
        self._unfinished: set[str | None] = set()
        self._reasons: dict[int, str | None] = {}
        self._last: dict[int, OpenBlock] = {}
        """By candidate, as are the calls whose arguments are on their way."""
        self._calls: dict[int, tuple[OpenBlock, Arguments]] = {}
        self._usage: GeminiUsage | None = None
        self._told_usage: GeminiUsage | None = None

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        payload = objects_in([payload.get("response"), payload])[0]
        if "type" in payload or "expireTime" in payload:  # The latter is a cache, and no reply.
            return False
        errors = objects_in([payload.get("error")]) if len(payload) == 1 else []
        has_failed = any(string_field(each, "status") and "type" not in each for each in errors)
        return has_failed or bool(
            {"candidates", "usageMetadata", "promptFeedback"} & payload.keys()
        )

    @classmethod
    def prompts_in(cls, request: Object) -> list[Prompt]:
        return parts.prompts_in(objects_in([request.get("request"), request])[0])

    def as_repeated(self, content: list[Any]) -> list[Any]:
        return parts.keyed(content)

    def with_ids(
        self, new: Sequence[Prompt], history: Sequence[Prompt], calls: Sequence[Object]
    ) -> Sequence[Prompt]:
        return parts.paired(new, history, calls, self.setting.names)

    def status(self) -> str:
        reasons = set(self._reasons.values())
        return (
            "failed"
            if reasons & {*_FAILURES}
            else "completed"
            if reasons == {"STOP"}
            else "incomplete"
        )

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        chunks = _chunks_in(data)
        if len(chunks) == 1 and self._is_more_words(chunks[0], out):
            return
        events = [event for chunk in chunks for event in self._take(chunk)]
        out.append(Several(events) if events else NOTHING)

    def _is_more_words(self, chunk: _Chunk, out: list[Event]) -> bool:
        """Nearly every chunk is. Its counts are told when the reply ends."""
        if chunk.response_id != self._reply_id or not self.turn_id or self.stop_reason:
            return False
        if not chunk.candidates or len(chunk.candidates) > 1 or chunk.error:
            return False
        only = chunk.candidates[0]
        block, said = self._last.get(only.index or 0), only.content and only.content.parts
        has_more = only.finish_reason or only.grounding_metadata or only.citation_metadata
        if has_more or not block or not said or len(said) > 1:
            return False
        text, kind = said[0].get("text"), "thinking" if said[0].get("thought") else "text"
        if type(text) is not str or block.value["type"] != kind:
            return False
        self._note_usage(chunk)
        self.grow(block, text, out)
        return True

    def _note_usage(self, chunk: _Chunk) -> None:
        if chunk.usage_metadata and chunk.usage_metadata.has_counts:
            self._usage = chunk.usage_metadata

    def _tell_usage(self) -> list[Event]:
        is_news, self._told_usage = self._usage != self._told_usage, self._usage
        return self.spend(gemini_spending(self._usage)) if self._usage and is_news else []

    def _take(self, chunk: _Chunk) -> list[Event]:
        events = self._begin(chunk) if self._starts_another(chunk) else []
        self._note_usage(chunk)
        error = failure(chunk.error) if chunk.error else None
        for candidate in chunk.candidates or ():
            number, reason = candidate.index or 0, candidate.finish_reason
            for part in (candidate.content and candidate.content.parts) or ():
                events += self._part(number, part)
            self._cite(number, candidate)
            self._reasons[number] = reason or self._reasons.get(number)
            if reason in _FAILURES:
                error = {"code": reason, "message": candidate.finish_message}
        if not self._reasons and (
            blocked := string_field(chunk.prompt_feedback or {}, "blockReason")
        ):
            self._reasons[0] = blocked
        if self.turn_id and self._reasons and all(self._reasons.values()):
            self.stop_reason = next((r for r in self._reasons.values() if r != "STOP"), "STOP")
        events += self._tell_usage()
        # Some servers say `STOP` in every chunk. They give no id, or no counts until the last.
        if error or (self.stop_reason and chunk.response_id and self._usage):
            events += self.end(error and error | {"code": error.get("status") or error["code"]})
        return events

    def _starts_another(self, chunk: _Chunk) -> bool:
        if not self._name or (chunk.response_id or self._reply_id) != self._reply_id:
            return True
        if not (chunk.candidates or chunk.error or chunk.prompt_feedback):
            return False  # Counts may come late.
        if self.turn_id is None:
            return not chunk.response_id or any(
                c.content and c.content.parts for c in chunk.candidates or ()
            )
        if chunk.response_id or not self.stop_reason or chunk.error:
            return False
        old, new = self._usage, chunk.usage_metadata
        is_same_prompt = not (old and new) or old.prompt_token_count == new.prompt_token_count
        return not (is_same_prompt and any(each.finish_reason for each in chunk.candidates or ()))

    def _begin(self, chunk: _Chunk) -> list[Event]:
        events = self._settle()
        if self.turn_id:
            self._unfinished.add(self._reply_id)
            events += self.cut_off()
        if chunk.response_id in self._unfinished:
            said = "A reply goes on after another began, so it is shown as several."
            events.append(Notice("streams-interleaved", said))
        self._reply_id, self._reasons, self._last, self._calls = chunk.response_id, {}, {}, {}
        self._usage = self._told_usage = None
        asked = self.setting.call and self.setting.call.model
        return events + self.begin(chunk.response_id, chunk.model_version or asked or None)

    def _add(self, number: int, value: Object) -> OpenBlock:
        block = self._last[number] = self.open(len(self.blocks), value, choice=number)
        block.whole = True
        return block

    def _part(self, number: int, part: Object) -> list[Event]:
        for call in objects_in([part.get("functionCall")]):
            return self._call(number, call)
        value, last = parts.block_of(part), self._last.get(number)
        if value is None or self.turn_id is None:
            return []
        kind = value["type"]
        if kind in ("text", "thinking") and isinstance(value.get(kind), str):
            if last is None or last.value["type"] != kind:
                last = self._add(number, {"type": kind})
            return [self.preview(last, value[kind])]
        if kind == "server_tool_use":
            value["id"] = self._new_id()
        elif kind == "code_execution_tool_result" and last:
            value["tool_use_id"] = last.value.get("id")
        self._add(number, value)
        return []

    def _new_id(self) -> str:
        return f"{self._name}-{len(self.blocks) + 1}"

    def _call(self, number: int, call: Object) -> list[Event]:
        events: list[Event] = []
        if call.get("name") and self.turn_id:
            self._close_call(number)
            value = parts.block_of({"functionCall": call}) or {}
            block = self._add(number, value | {"id": value["id"] or self._new_id()})
            block.whole, self._calls[number] = False, (block, Arguments())
        for partial in objects_in(call.get("partialArgs")):
            try:
                if number not in self._calls:
                    raise ValueError(
                        "A fragment of arguments names no call that it could belong to."
                    )
                block, arguments = self._calls[number]
                events += (self.preview(block, text) for text in arguments.add(partial))
            except ValueError as error:
                events.append(Notice("tool-input-invalid", str(error), self.turn_id))
                events += self.unshown("arguments", string_field(partial, "stringValue"))
        if not call.get("willContinue"):
            self._close_call(number)
        return events

    def _close_call(self, number: int) -> None:
        if number in self._calls:
            block, arguments = self._calls.pop(number)
            block.whole = True
            block.fragments = [compact(arguments.whole())] if block.fragments else []

    def _cite(self, number: int, candidate: _Candidate) -> None:
        grounding, quoted = candidate.grounding_metadata or {}, candidate.citation_metadata or {}
        found = objects_in(grounding.get("groundingChunks"))
        sources = [each for holder in found for each in objects_in(list(holder.values()))]
        sources += objects_in(quoted.get("citationSources") or quoted.get("citations"))
        block = self._last.get(number)
        if sources and self.turn_id:
            if block is None or block.value["type"] != "text":
                block = self._add(number, {"type": "text"})
            cited = ({"url": each.get("uri"), "title": each.get("title")} for each in sources)
            block.value.setdefault("citations", []).extend(cited)

    def _settle(self) -> list[Event]:
        return self._tell_usage() + (self.end() if self.turn_id and self.stop_reason else [])

    def finish(self) -> Event:
        return Several(events) if (events := self._settle()) else NOTHING
