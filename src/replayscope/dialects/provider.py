"""What the model providers' streams share: each reply is a turn, built up block by block."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar

from msgspec import Struct, field, structs

from replayscope.core.json_values import UNDECODABLE, Object, dumps_to_keep, load_object
from replayscope.core.model import blocks
from replayscope.core.model.events import (
    MAIN,
    NOTHING,
    UNNUMBERED,
    Abandon,
    Change,
    Deltas,
    Event,
    Message,
    ModelCall,
    Notice,
    Several,
    Update,
)
from replayscope.core.model.frames import Payload
from replayscope.core.wording import clip
from replayscope.dialects.dialect import Dialect
from replayscope.dialects.names import Names
from replayscope.dialects.usage import Spending

Prompt = tuple[str, list[Any]]
"""A message of a request: its role and its blocks."""
PLAIN_ENDINGS = (None, "end_turn", "stop", "STOP")
"""The stop reasons that say no more than that the model had finished."""
_PREVIEW_KINDS = {"text": "text", "thinking": "thinking"}


class OpenBlock(Struct):
    """A block on its way. `whole` says that the stream has closed it."""

    slot: str
    index: int
    value: Object
    fragments: list[str] = field(default_factory=list)
    whole: bool = False
    takes_json: bool = True
    """Whether a call's input is JSON, and not free text."""

    @property
    def has_bad_input(self) -> bool:
        text = "".join(self.fragments).strip()
        is_call = self.takes_json and blocks.is_call(blocks.type_of(self.value))
        return is_call and bool(text) and load_object(text.encode()) is None

    def saved(self) -> Object | None:
        """The block as it is saved. Text is worth keeping when cut off; nothing else is."""
        kind, text = blocks.type_of(self.value), "".join(self.fragments)
        if kind == "text" or (kind == "thinking" and self.whole):
            text = text or blocks.string_field(self.value, kind) or ""
            return {**self.value, kind: text} if text or len(self.value) > 2 else None
        if not self.whole:
            return None
        if blocks.is_call(kind) and text.strip():
            arguments = load_object(text.encode()) if self.takes_json else None
            return {**self.value, "input": text if arguments is None else arguments}
        return self.value


class Setting(Struct):
    """Where a reply belongs. A bare stream knows nothing, and makes each reply a turn."""

    names: Names = field(default_factory=Names)
    turn_id: str | None = None
    thread_id: str = MAIN
    revision: int = 0
    call: ModelCall | None = None
    """What the exchange itself says of the model call."""
    now: datetime | None = None

    def change(self, turn_id: str, status: str, **details: Any) -> Change:
        self.revision += 1
        return Change(turn_id, status, self.revision, self.now, **details)

    def message(
        self, message_id: str, turn_id: str | None, role: str, content: list[Any]
    ) -> Message:
        raw = dumps_to_keep(content)
        return Message(
            message_id, UNNUMBERED, role, raw, turn_id, self.now, thread_id=self.thread_id
        )


class Provider(Dialect):
    history_field: ClassVar[str] = "messages"
    """Where a request holds the conversation."""

    def __init__(self, setting: Setting | None = None) -> None:
        self.setting = setting or Setting()
        self.turn_id: str | None = None
        """Of the reply that is open, if one is."""
        self.blocks: dict[Any, OpenBlock] = {}
        self.stop_reason: str | None = None
        self.call = ModelCall("", "")
        self.saved: list[Message] = []
        self.final: Change | None = None
        self._name = ""
        self._opened = 0
        self._spending: list[Spending] = []
        self._prompts: list[Prompt] = []
        self._run: Deltas | None = None
        self._run_block: OpenBlock | None = None

    def status(self) -> str:
        """The final status that `stop_reason` stands for."""
        raise NotImplementedError

    @classmethod
    def prompts_in(cls, request: Object) -> list[Prompt]:
        raise NotImplementedError

    def as_repeated(self, content: list[Any]) -> list[Any]:
        """An answer's blocks, as `prompts_in` gives them when a request repeats it."""
        return content

    def with_ids(
        self, new: Sequence[Prompt], history: Sequence[Prompt], calls: Sequence[Object]
    ) -> Sequence[Prompt]:
        """A request's new messages, as they are saved. `calls` are those of the last answer."""
        return new

    def fragments_in(self, payloads: list[Payload]) -> tuple[OpenBlock, list[str]] | None:
        """The quick way, for frames that each add text to one open block and do nothing else."""
        return None

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        if event.endswith("delta") and len(payloads) > 2:
            with suppress(*UNDECODABLE):
                if found := self.fragments_in(payloads):
                    block, texts = found
                    run = self.preview(block, texts[0])
                    block.fragments += texts[1:]
                    run.fragments, run.emitted = texts, [None] * len(texts)
                    out.append(run)
                    return
        if event != self.request_event:
            super().read_many(event, payloads, out)
            return
        for data in payloads:  # A HAR as version 1 recordings hold it: one line of requests.
            settled = self.finish()
            prompts = self.prompts_in(load_object(data) or {})
            if self._name:  # A later request repeats the conversation up to the last answer.
                answered = [i for i, (role, _) in enumerate(prompts) if role == "assistant"]
                prompts = prompts[answered[-1] + 1 :] if answered else prompts
            self._prompts = prompts
            out.append(settled)

    def begin(self, reply_id: str | None = None, model: str | None = None) -> list[Event]:
        """Start a reply. One that is still open is left unfinished."""
        events = self.end() if self.turn_id and self.stop_reason else []
        if self.turn_id:
            events += (Abandon(self.turn_id, b.slot, b.index) for b in self.blocks.values())
        setting, is_first = self.setting, not self._name
        name = self._name = setting.names.unique(reply_id or "reply")
        turn_id = self.turn_id = setting.turn_id or name
        self.blocks, self.stop_reason, self._spending, self._opened = {}, None, [], 0
        call = self.call = structs.replace(setting.call or ModelCall(name, turn_id))
        call.key = call.key if is_first else name
        call.id, call.model = reply_id and name, model or None
        prompts = [
            setting.message(f"{name}:prompt-{number}", turn_id, role, content)
            for number, (role, content) in enumerate(self._prompts, 1)
        ]
        self._prompts = []
        if setting.turn_id is None:
            setting.revision = 0
        needs_status = setting.turn_id is None or self.final is not None
        reopens = setting.turn_id is not None
        running = [setting.change(turn_id, "running", reopens=reopens)] if needs_status else []
        self.final = None
        return [*events, Update(prompts, running, model_calls=self.model_calls())]

    def continue_from(self, other: Provider) -> None:
        """Take over what another decoder of the same stream has been told."""
        self._prompts, other._prompts = other._prompts, []
        self._name, other._name, self.final = other._name, "taken", other.final

    def ensure_begun(self) -> list[Event]:
        return [] if self.turn_id else self.begin()

    def model_calls(self) -> list[ModelCall]:
        """The reply's call as it stands, and one for each other model that had a part in it."""
        own, *others = self._spending or [Spending(None)]
        call = structs.replace(self.call, usage=own.usage, context_tokens=own.context_tokens)
        return [*(each.beside(call) for each in others), call]

    def spend(self, spending: list[Spending]) -> list[Event]:
        """Tokens count as soon as they are told, whether or not the reply ever ends."""
        self._spending = spending
        return [Update(model_calls=self.model_calls())] if self._name else []

    def open(self, key: Any, value: Object, *, choice: int = 0) -> OpenBlock:
        slot = f"{self._name}:{choice}" if choice else self._name
        block = self.blocks[key] = OpenBlock(slot, self._opened, value)
        self._opened += 1
        return block

    def abandon(self, key: Any) -> list[Event]:
        block = self.blocks.pop(key, None)
        return [Abandon(str(self.turn_id), block.slot, block.index)] if block else []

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
        events = self.ensure_begun()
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

    def end(self, error: Object | None = None, status: str | None = None) -> list[Event]:
        events = self.ensure_begun()
        turn_id, status = str(self.turn_id), status or ("failed" if error else self.status())
        content: dict[str, list[Object]] = {}
        for block in self.blocks.values():
            saved = block.saved()
            if saved and isinstance(saved.get("input"), str) and block.has_bad_input:
                if status == "completed":
                    name, text = clip(str(saved.get("name"))), clip(saved["input"])
                    said = f"The arguments of `{name}` are not a JSON object: {text}"
                    events.append(Notice("tool-input-invalid", said, turn_id))
                else:
                    saved = None  # It was cut off.
            if saved:
                content.setdefault(block.slot, []).append(saved)
            elif block.fragments:
                events.append(Abandon(turn_id, block.slot, block.index))
        setting = self.setting
        messages = [
            setting.message(slot, turn_id, "assistant", content[slot]) for slot in sorted(content)
        ]
        self.call.stop_reason, self.call.ended_at = None if error else self.stop_reason, setting.now
        self.final = setting.change(turn_id, status, stop_reason=self.call.stop_reason, error=error)
        self.turn_id, self.blocks, self.stop_reason = None, {}, None
        if setting.turn_id:
            self.saved += messages
        return [*events, Update(messages, [self.final], model_calls=self.model_calls())]

    def finish(self) -> Event:
        return Several(self.end()) if self.turn_id and self.stop_reason else NOTHING

    def cut_off(self) -> list[Event]:
        """The stream is over, whether or not it has said how its reply ended."""
        for block in self.blocks.values():
            block.whole |= blocks.is_call(blocks.type_of(block.value)) and bool(block.fragments)
        return self.end(status="incomplete") if self.turn_id else []

    def batch_result(self, custom_id: str | None, events: list[Event]) -> list[Event]:
        """Label the answer with the name that the batch gave its request."""
        for event in events:
            for message in event.messages if isinstance(event, Update) else ():
                message.label = custom_id
            for change in event.changes if isinstance(event, Update) and custom_id else ():
                if change.error:
                    change.error["message"] = f"{custom_id}: {change.error.get('message')}"
        return events


def failure(error: Any) -> Object:
    """A provider's error, with a `code` and a `message`."""
    while isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if not isinstance(error, dict):
        return {"code": "error", "message": str(error)}
    return {**error, "code": error.get("code") or error.get("type") or "error"}


def as_blocks(content: Any) -> list[Any]:
    """Content that may be a plain string, or OpenAI's parts, as blocks."""
    if not isinstance(content, list):
        return [{"type": "text", "text": content}] if isinstance(content, str) and content else []
    return [
        {**part, "type": "text"} if part.get("type") in ("input_text", "output_text") else part
        for part in blocks.objects(content)
    ]


def call_block(call_id: Any, name: Any, arguments: Any = None) -> Object:
    parsed = load_object(arguments.encode()) if isinstance(arguments, str) else None
    value = arguments if parsed is None else parsed
    return {"type": "tool_use", "id": call_id, "name": name, "input": value or {}}


def result_block(call_id: Any, content: Any, *, has_failed: bool = False) -> Object:
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return block | {"is_error": True} if has_failed else block
