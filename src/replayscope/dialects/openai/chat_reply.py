"""One Chat Completions reply, put together from its chunks."""

from collections.abc import Callable
from typing import Any

from replayscope.core.json_values import Object, compact, load_object
from replayscope.core.model.blocks import string_field, text_of
from replayscope.core.model.events import NOTHING, Event, Notice, Several
from replayscope.dialects.openai.chat_frames import (
    ChatChoice,
    ChoiceDelta,
    Chunk,
    Function,
    ToolCall,
)
from replayscope.dialects.provider import (
    OpenBlock,
    Provider,
    Setting,
    as_blocks,
    call_block,
    failure,
)
from replayscope.dialects.usage import openai_spending

CUT_SHORT = frozenset({
    "length", "model_length", "max_tokens", "model_context_window_exceeded", "content_filter",
    "sensitive", "safety", "recitation", "refusal", "abort", "aborted",
})  # fmt: skip
FAILURES = frozenset(
    {"error", "network_error", "insufficient_system_resource", "malformed_function_call"}
)
Fragments = list[tuple[OpenBlock, str]]


class ChatReply(Provider):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.is_steady = False
        """Whether two of its chunks have had the same id."""
        self._finishes: dict[int, str | None] = {}
        self._calls: dict[tuple[int, int | None], OpenBlock] = {}
        self._notices: list[Event] = []

    def status(self) -> str:
        reasons = {reason.lower() for reason in self._finishes.values() if reason}
        return (
            "failed" if reasons & FAILURES else "incomplete" if reasons & CUT_SHORT else "completed"
        )

    def take(self, chunk: Chunk, events: list[Event], out: list[Event]) -> None:
        """Append the frame's event. `events` are those that it has led to so far."""
        has_more = chunk.usage or chunk.error or chunk.x_groq or chunk.base_resp or chunk.timings
        if not (events or has_more or chunk.citations) and chunk.choices:
            # Nearly every chunk is a few more words, and nothing else.
            first, block = chunk.choices[0], self.blocks.get((0, "text"))
            words = first.delta and first.delta.content
            if (
                block
                and type(words) is str
                and chunk.choices == [ChatChoice(0, ChoiceDelta(None, words))]
            ):
                self.grow(block, words, out)
                return
        fragments: Fragments = []
        is_whole = False
        for choice in chunk.choices or ():
            number = choice.index or 0
            if said := choice.delta or choice.message:
                is_whole = choice.delta is None
                self._gather(number, said, fragments, is_whole=is_whole)
            if choice.finish_reason or is_whole or number not in self._finishes:
                self._note_finish(number, choice.finish_reason or ("stop" if is_whole else None))
            has_more = has_more or choice.usage or choice.error
        if chunk.citations and (block := self.blocks.get((0, "text"))):
            block.value["citations"] = chunk.citations
        if len(fragments) == 1 and not (events or has_more or is_whole or self._notices):
            self.grow(*fragments[0], out)
            return
        previews = [self.preview(block, text) for block, text in fragments]
        events += [*self._notices] if is_whole else [*previews, *self._notices]
        self._notices = []
        if usage := chunk.told_usage():
            events += self.spend(openai_spending(usage))
        error = chunk.told_error()
        if error or is_whole:
            events += self.end(failure(error) if error else None)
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

    def _gather(
        self, choice: int, delta: ChoiceDelta, fragments: Fragments, *, is_whole: bool
    ) -> None:
        content = delta.content
        thought = delta.reasoning_content or delta.reasoning or delta.reasoning_text
        if not thought and delta.reasoning_details:
            thought = "".join(
                string_field(detail, "text") or string_field(detail, "summary") or ""
                for detail in delta.reasoning_details
            )
        if isinstance(content, list):
            thoughts = [
                {**part, "type": "text"}
                for each in content
                for part in as_blocks(each.get("thinking") or each.get("summary"))
            ]
            thought, content = thought or text_of(thoughts), text_of(content)
        if thought:
            fragments.append((self._prose(choice, "thinking"), thought))
        if content:
            fragments.append((self._prose(choice, "text"), content))
        elif delta.audio and delta.audio.transcript:
            fragments.append((self._prose(choice, "text"), delta.audio.transcript))
        if delta.refusal:
            block = self._prose(choice, "text")
            block.value["refusal"] = True
            fragments.append((block, delta.refusal))
        if delta.annotations:
            self._prose(choice, "text").value.setdefault("citations", []).extend(delta.annotations)
        for image in delta.images or ():
            self._open((choice, "image", len(self.blocks)), image).whole = True
        lone = delta.function_call  # The older form has no ids, and pairs by name.
        older = [ToolCall(None, lone.name, lone)] if lone else ()
        for place, call in enumerate(delta.tool_calls or older):
            function = call.function or call.custom or Function()
            block = self._call(
                choice, place if is_whole else call.index, call.id, function, fragments
            )
            block.takes_json = block.takes_json and call.custom is None
            if arguments := function.arguments or function.input:
                fragments.append(
                    (block, arguments if type(arguments) is str else compact(arguments))
                )

    def _prose(self, choice: int, kind: str) -> OpenBlock:
        return self.blocks.get((choice, kind)) or self._open((choice, kind), {"type": kind})

    def _open(self, key: tuple[Any, ...], value: Object) -> OpenBlock:
        if thinking := self.blocks.get((key[0], "thinking")):
            thinking.whole = True
        return self.open(key, value, choice=key[0])

    def _call(
        self,
        choice: int,
        index: int | None,
        call_id: str | None,
        function: Function,
        pending: Fragments,
    ) -> OpenBlock:
        """Imitators omit, reuse or change `index` and `id`. Only a name surely starts a call."""

        def is_closed(block: OpenBlock) -> bool:
            pieces = [*block.fragments, *(text for owner, text in pending if owner is block)]
            is_last = bool(pieces) and pieces[-1].rstrip().endswith("}")
            return is_last and load_object("".join(pieces).encode()) is not None

        block = self._calls.get((choice, index))
        if call_id and (block is None or block.value["id"] not in (None, call_id)):
            own = (b for key, b in self.blocks.items() if key[:2] == (choice, "call"))
            named = next((each for each in own if each.value["id"] == call_id), None)
            is_again = named and not (function.name and (block is None or is_closed(named)))
            block = named if is_again else None if function.name else block
        elif block and function.name and block.value["name"] and not call_id and is_closed(block):
            block = None
        if block is None and not function.name and function.arguments:
            block = self._only_open_call(choice, is_closed, pending)
        if block is None:
            block = self._open((choice, "call", len(self.blocks)), call_block(None, None))
        self._calls[choice, index] = block
        block.value["id"] = block.value["id"] or call_id
        block.value["name"] = block.value["name"] or function.name
        return block

    def _only_open_call(
        self, choice: int, is_closed: Callable[[OpenBlock], bool], pending: Fragments
    ) -> OpenBlock | None:
        """Where a fragment under an index that no call has may belong."""
        calls = [block for key, block in self.blocks.items() if key[:2] == (choice, "call")]
        calls = [block for block in calls if not any(block is each for each, _ in pending)]
        unclosed = [block for block in calls if not is_closed(block)]
        if len(unclosed) != 1 and calls:
            said = "A fragment of arguments names no call that it could belong to."
            self._notices.append(Notice("tool-input-invalid", said, self.turn_id))
        return unclosed[0] if len(unclosed) == 1 else None
