"""What the model providers' streams share: each reply is a turn, built up block by block."""

from typing import Any

from msgspec import Struct, field

from replayscope.core.json_values import Object, dumps, load_object, loads
from replayscope.core.model import blocks
from replayscope.core.model.events import (
    NOTHING,
    Abandon,
    Change,
    Deltas,
    Event,
    Message,
    Several,
    Update,
)
from replayscope.core.model.frames import Payload
from replayscope.dialects.dialect import Dialect

_PREVIEW_KINDS = {"text": "text", "thinking": "thinking"}


class OpenBlock(Struct):
    """A block on its way. `whole` says that the stream has closed it."""

    slot: str
    index: int
    value: Object
    fragments: list[str] = field(default_factory=list)
    whole: bool = False

    def saved(self) -> Object | None:
        """The block as it is saved. Text is worth keeping when cut off; nothing else is."""
        kind, text = blocks.type_of(self.value), "".join(self.fragments)
        if kind == "text" or (kind == "thinking" and self.whole):
            text = text or blocks.string_field(self.value, kind) or ""
            return {**self.value, kind: text} if text or len(self.value) > 2 else None
        if not self.whole:
            return None
        if blocks.is_call(kind) and text.strip():
            arguments = load_object(text.encode())
            return None if arguments is None else {**self.value, "input": arguments}
        return self.value


class Provider(Dialect):
    def __init__(self) -> None:
        self.turn_id: str | None = None
        self.blocks: dict[Any, OpenBlock] = {}
        self.usage: Object | None = None
        self.stop_reason: str | None = None
        self._provenance: Object | None = None
        self._uses: dict[str, int] = {}
        self._sequence = 0
        self._prompts: list[tuple[str, list[Any]]] = []
        self._run: Deltas | None = None
        self._run_block: OpenBlock | None = None

    def status(self) -> str:
        """The final status that `stop_reason` stands for."""
        raise NotImplementedError

    def prompts_in(self, request: Object) -> list[tuple[str, list[Any]]]:
        """The request's messages, as roles and blocks."""
        raise NotImplementedError

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        if event != self.request_event:
            super().read_many(event, payloads, out)
            return
        for data in payloads:
            settled = self.finish()
            prompts = self.prompts_in(load_object(data) or {})
            if self._sequence:  # A later request repeats the conversation up to the last answer.
                answered = [i for i, (role, _) in enumerate(prompts) if role == "assistant"]
                prompts = prompts[answered[-1] + 1 :] if answered else prompts
            self._prompts = prompts
            out.append(settled)

    def begin(self, reply_id: str | None, model: str | None) -> list[Event]:
        """Start a turn. One that is still open is left unfinished."""
        events = self.end() if self.turn_id and self.stop_reason else []
        if self.turn_id:
            events += (Abandon(self.turn_id, b.slot, b.index) for b in self.blocks.values())
        name = reply_id or "reply"
        use = self._uses[name] = self._uses.get(name, 0) + 1
        turn_id = self.turn_id = name if use == 1 else f"{name}#{use}"
        self.blocks, self.usage, self.stop_reason = {}, None, None
        self._provenance = {"served_model": model} if model else None
        prompts = [
            self._message(f"{turn_id}:prompt-{number}", role, content)
            for number, (role, content) in enumerate(self._prompts, 1)
        ]
        self._prompts = []
        running = Change(turn_id, "running", 1, provenance=self._provenance)
        return [*events, Update(prompts, [running])]

    def _message(self, message_id: str, role: str, content: list[Any]) -> Message:
        self._sequence += 1
        return Message(message_id, self._sequence, role, dumps(content), self.turn_id)

    def open(self, key: Any, value: Object, *, choice: int = 0) -> OpenBlock:
        slot = f"{self.turn_id}:{choice}" if choice else str(self.turn_id)
        block = self.blocks[key] = OpenBlock(slot, len(self.blocks), value)
        return block

    def preview(self, block: OpenBlock, text: str) -> Deltas:
        block.fragments.append(text)
        kind = _PREVIEW_KINDS.get(blocks.type_of(block.value), "tool_arguments")
        run = Deltas(str(self.turn_id), None, block.slot, block.index, kind, [text], [None])
        if kind == "tool_arguments":
            run.tool_name = blocks.string_field(block.value, "name")
            run.tool_call_id = blocks.string_field(block.value, "id")
        return run

    def unshown(self, place: object, text: str | None) -> list[Event]:
        """A fragment that builds no block. Redaction must still see it with its neighbours."""
        if not text:
            return []
        events = [] if self.turn_id else self.begin(None, None)
        return [*events, Deltas(str(self.turn_id), None, str(place), 0, "unshown", [text], [None])]

    def grow(self, block: OpenBlock, text: str, out: list[Event]) -> None:
        """A frame that is one fragment and nothing else."""
        run = self._run
        if not text:
            out.append(NOTHING)
        elif block is self._run_block and run and out and out[-1] is run:
            block.fragments.append(text)
            run.fragments.append(text)
            run.emitted.append(None)
        else:
            self._run, self._run_block = self.preview(block, text), block
            out.append(self._run)

    def end(self, error: Object | None = None) -> list[Event]:
        events = [] if self.turn_id else self.begin(None, None)
        turn_id = str(self.turn_id)
        content: dict[str, list[Object]] = {}
        for block in self.blocks.values():
            if saved := block.saved():
                content.setdefault(block.slot, []).append(saved)
            elif block.fragments:
                events.append(Abandon(turn_id, block.slot, block.index))
        messages = [self._message(slot, "assistant", content[slot]) for slot in sorted(content)]
        status = "failed" if error else self.status()
        stop_reason = None if error else self.stop_reason
        final = Change(turn_id, status, 2, None, None, stop_reason, error, self.usage)
        self.turn_id, self.blocks, self.stop_reason = None, {}, None
        return [*events, Update(messages, [final])]

    def finish(self) -> Event:
        return Several(self.end()) if self.turn_id and self.stop_reason else NOTHING


def failure(error: Any) -> Object:
    """A provider's error with nvoken's field names."""
    if not isinstance(error, dict):
        return {"code": "error", "message": str(error)}
    return {**error, "code": error.get("code") or error.get("type") or "error"}


def disjoint_usage(usage: Object, prompt: str, output: str) -> Object:
    """OpenAI counts cached tokens inside the prompt; our three input counts do not overlap."""

    def count(holder: Any, name: str) -> int | None:
        value = holder.get(name) if isinstance(holder, dict) else None
        return value if type(value) is int else None

    total, details = count(usage, prompt), usage.get(f"{prompt}_details")
    read, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
    counts = {
        "input_tokens": None if total is None else total - (read or 0) - (written or 0),
        "output_tokens": count(usage, output),
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "reasoning_tokens": count(usage.get(f"{output}_details"), "reasoning_tokens"),
    }
    return {name: value for name, value in counts.items() if value is not None}


def as_blocks(content: Any) -> list[Any]:
    """Content that may be a plain string, or OpenAI's parts, as blocks."""
    if not isinstance(content, list):
        return [{"type": "text", "text": content}] if isinstance(content, str) and content else []
    return [
        {**part, "type": "text"} if part.get("type") in ("input_text", "output_text") else part
        for part in blocks.objects(content)
    ]


def call_block(call_id: Any, name: Any, arguments: Any = None) -> Object:
    try:
        parsed = loads(arguments.encode()) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = arguments
    return {"type": "tool_use", "id": call_id, "name": name, "input": parsed or {}}


def result_message(call_id: Any, content: Any) -> tuple[str, list[Any]]:
    return "tool", [{"type": "tool_result", "tool_use_id": call_id, "content": content}]
