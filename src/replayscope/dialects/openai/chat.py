"""OpenAI Chat Completions and its imitators: streams, whole replies and batch results."""

from msgspec import structs

from replayscope.core.json_values import Object, dumps, loads, objects_in
from replayscope.core.model.events import NOTHING, Event, Several
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import paths, within
from replayscope.dialects.openai.batch import batch_body
from replayscope.dialects.openai.chat_frames import Chunk, decode_chunk
from replayscope.dialects.openai.chat_reply import ChatReply
from replayscope.dialects.provider import (
    Prompt,
    Provider,
    Setting,
    as_blocks,
    call_block,
    result_block,
)
from replayscope.framing.sse import DONE

_LOOKAHEAD = 200
_ENDED_KEPT = 50
_MESSAGE_FIELDS = paths(
    "role tool_call_id content.type content.thinking.type reasoning_details.type tool_calls.id "
    "tool_calls.type tool_calls.function.name tool_calls.custom.name function_call.name"
)
_REPLY_FIELDS = (
    paths("id object model usage timings x_groq.usage error.code error.type")
    + within("choices", paths("finish_reason usage error.code error.type"))
    + within("choices.delta choices.message", _MESSAGE_FIELDS)
)


class OpenAIChat(Provider):
    """Each chunk names its reply, so replies that were streamed at once are kept apart."""

    name = "openai-chat"
    request_event = "openai-chat.request"
    structure = (
        paths("custom_id")
        + _REPLY_FIELDS
        + within("response.body", _REPLY_FIELDS)
        + within("messages", _MESSAGE_FIELDS)
    )
    fragments = within(
        "choices.delta",
        paths(
            "content content.text content.thinking content.thinking.text content.summary.text "
            "refusal reasoning reasoning_content reasoning_text reasoning_details.text "
            "reasoning_details.summary audio.transcript tool_calls.function.arguments "
            "tool_calls.custom.input function_call.arguments"
        ),
    )
    echoes = paths(
        "choices.logprobs choices.delta.thinking_blocks choices.delta.provider_specific_fields"
    )

    def __init__(self, setting: Setting | None = None) -> None:
        super().__init__(setting)
        self._open: dict[str | None, ChatReply] = {}
        self._ended: dict[str | None, ChatReply] = {}
        self._latest: ChatReply | None = None
        self._upcoming: list[Payload] = []

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        payload = batch_body(payload) or payload
        said = any(
            {"delta", "message"} & choice.keys() for choice in objects_in(payload.get("choices"))
        )
        failed = (
            payload.keys() == {"error"}
            and {"type", "message"} & objects_in([payload["error"], {}])[0].keys()
        )
        return said or bool(failed) or payload.get("object") == "chat.completion.chunk"

    @classmethod
    def prompts_in(cls, request: Object) -> list[Prompt]:
        prompts: list[Prompt] = []
        for row in objects_in(request.get("messages")):
            if row.get("role") in ("tool", "function"):
                prompts.append(
                    (
                        "tool",
                        [
                            result_block(
                                row.get("tool_call_id") or row.get("name"), row.get("content")
                            )
                        ],
                    )
                )
                continue
            calls = [
                call_block(
                    call.get("id") or tool.get("name"),
                    tool.get("name"),
                    tool.get("arguments") or tool.get("input"),
                )
                for call in objects_in(
                    row.get("tool_calls") or [{"function": row.get("function_call")}]
                )
                for tool in objects_in([call.get("function") or call.get("custom")])
            ]
            prompts.append((str(row.get("role")), as_blocks(row.get("content")) + calls))
        return prompts

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        self._upcoming = payloads
        super().read_many(event, payloads, out)
        self._upcoming = []

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        # A reply ends here and not at `finish_reason`: usage or an error may still follow that.
        if len(data) < 12 and bytes(data).strip(b'" \n') == DONE:
            ended = self._end_finished()
            # With several streams in one file, it may have been any of theirs.
            out.append(Several(ended or (self.cut_off() if len(self._open) == 1 else ())))
            return
        chunk = decode_chunk(data)
        reply = self._open.get(chunk.id)
        if reply and reply.turn_id and chunk.id:
            reply.is_steady, self._latest = True, reply
            reply.take(chunk, [], out)
        else:
            self._read_unplaced(chunk, data, out)
        if self._latest and self._latest.final:
            self._collect(self._latest)

    def _read_unplaced(self, chunk: Chunk, data: Payload, out: list[Event]) -> None:
        custom_id = chunk.custom_id
        if custom_id is not None:
            chunk = decode_chunk(dumps(batch_body(loads(data)) or {}))
        is_foreign = chunk.type == "message" or chunk.object == "response"
        if chunk.choices is None and (is_foreign or not (chunk.told_usage() or chunk.told_error())):
            raise ValueError("it has no `choices`")
        reply, events = self._latest, list[Event]()
        has_words = any(choice.delta or choice.message for choice in chunk.choices or ())
        if not has_words and not chunk.told_error():
            reply = self._ended.get(chunk.id) or reply  # Usage may come late.
            if reply is None or (chunk.id and chunk.id not in self._ended and not reply.turn_id):
                if not chunk.told_usage():
                    out.append(NOTHING)  # Such as the verdict of a content filter.
                    return
                reply = None
        elif reply and (not reply.turn_id or custom_id or self._starts_another(reply, chunk, data)):
            reply = None
        if reply is None:
            events = self._end_finished()
            reply = self._latest = self._open[chunk.id] = ChatReply(
                self.setting if self.setting.turn_id else structs.replace(self.setting)
            )
            reply.continue_from(self)
            events += reply.begin(chunk.id, chunk.model)
        reply.take(chunk, events, out)
        if isinstance(out[-1], Several) and custom_id:
            self.batch_result(custom_id, list(out[-1].events))

    def _starts_another(self, reply: ChatReply, chunk: Chunk, data: Payload) -> bool:
        """Some imitators give every chunk an id of its own, and some give none."""
        delta = chunk.choices[0].delta if chunk.choices else None
        is_opening = bool(delta and delta.role and not (delta.content or delta.tool_calls))
        if not chunk.id:
            return bool(
                reply.stop_reason and not reply.call.id and delta and (delta.role or delta.content)
            )
        if reply.is_steady or reply.stop_reason or is_opening:
            return True
        if sum(len(block.fragments) for block in reply.blocks.values()) > 2:
            return False
        # Two chunks cannot tell a second reply from a changing id, but an id that comes again can.
        place = next(
            (n for n, each in enumerate(self._upcoming) if each is data), len(self._upcoming)
        )
        later = b"".join(self._upcoming[place + 1 : place + _LOOKAHEAD])
        ids = [chunk.id, *(name for name, each in self._open.items() if each is reply and name)]
        return any(dumps(each) in later for each in ids)

    def _collect(self, reply: ChatReply) -> None:
        for name in [name for name, each in self._open.items() if each is reply and name]:
            self._ended = dict([*list(self._ended.items())[-_ENDED_KEPT:], (name, reply)])
        self._open = {name: each for name, each in self._open.items() if each is not reply}
        self.final, self.call = reply.final, reply.call
        self.saved += reply.saved
        reply.saved = []

    def _end_finished(self) -> list[Event]:
        events: list[Event] = []
        for reply in [each for each in self._open.values() if each.stop_reason]:
            events += reply.end()
            self._collect(reply)
        return events

    def cut_off(self) -> list[Event]:
        events: list[Event] = []
        for reply in list(self._open.values()):
            events += reply.cut_off()
            self._collect(reply)
        return events

    def finish(self) -> Event:
        events = self._end_finished()
        return Several(events) if events else NOTHING
