"""The chat client's messages. One of them is several of ours: its steps, results and data."""

from typing import Any

from msgspec import Struct, field

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import Event
from replayscope.dialects.browser.chat import Chat, Held
from replayscope.dialects.provider import as_blocks, result_block

_DENIED = "The call was denied."


class Call(Struct, eq=False):
    held: Held
    name: str
    step: int
    result: Held | None = None
    approval_id: str | None = None
    is_approved: bool | None = None


class UiMessage(Struct, eq=False):
    id: str | None
    """None until a request tells the id that the client made up."""
    role: str
    pieces: list[Held] = field(default_factory=list)
    step: int = 0
    """How many of its pieces came before the last `start-step`."""
    calls: dict[str, Call] = field(default_factory=dict)
    data: dict[tuple[str, str], Held] = field(default_factory=dict)
    row: Object | None = None
    """As a request last had it."""

    @property
    def text(self) -> str:
        said = (block for held in self.pieces for block in held.blocks)
        return "".join(str(each.get("text")) for each in said if each.get("type") == "text")


def whole_block(part: Object) -> Object:
    """A part that is no call, from a request or as one event."""
    kind = str(part.get("type"))
    if kind in ("text", "reasoning"):
        name = "text" if kind == "text" else "thinking"
        return {"type": name, name: part.get("text") or ""}
    if kind.startswith("data-"):
        return {"type": "data", "name": kind.removeprefix("data-"), "data": part.get("data")}
    told = {name: part[name] for name in ("title", "filename", "url", "kind") if part.get(name)}
    if kind.endswith("file"):
        media_type = str(part.get("mediaType"))
        kind = "image" if media_type.startswith("image/") else "file"
        return {"type": kind, "media_type": media_type, **told}
    return {"type": "source", **told} if kind.startswith("source-") else part


def input_block(call_id: str, name: str, given: Any) -> Object:
    return {
        "type": "tool_use",
        "id": call_id,
        "name": name,
        "input": {} if given is None else given,
    }


def _parts(row: Object) -> list[Object]:
    return objects_in(row.get("parts")) or as_blocks(row.get("content"))


def _is_call(part: Object) -> bool:
    return isinstance(part.get("toolCallId"), str)


class ChatHistory(Chat):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[UiMessage] = []
        self.decisions: list[str] = []
        """The approvals and refusals that the latest request brought."""

    def piece(self, message: UiMessage, role: str, turn_id: str | None) -> Held:
        name = self.names.unique(message.id or message.role)
        message.pieces.append(self.begin(name, role, turn_id))
        return message.pieces[-1]

    def answer(
        self, message: UiMessage, told: Object, how: str, turn_id: str | None
    ) -> list[Event]:
        """`how` ends in `available`, `error` or `denied`. A later output replaces an earlier."""
        call_id, has_failed = told["toolCallId"], not how.endswith("available")
        said = told.get("errorText") or _DENIED if has_failed else told.get("output")
        blocks = [result_block(call_id, said, has_failed=has_failed)]
        call = message.calls.get(call_id)
        held = (call and call.result) or self.piece(message, "tool", turn_id)
        if call:
            call.result = held
        return [] if held.blocks == blocks else self.rewrite(held, blocks)

    def put_data(self, message: UiMessage, part: Object, turn_id: str | None) -> list[Event]:
        own_id, blocks = string_field(part, "id"), [whole_block(part)]
        held = message.data.get((part["type"], own_id or ""))
        if not (held and held.saved):
            held = self.piece(message, message.role, turn_id)
        if own_id:
            message.data[part["type"], own_id] = held
        return [] if held.blocks == blocks else self.rewrite(held, blocks)

    def replace_with(self, rows: list[Object], request: Object, turn_id: str) -> list[Event]:
        """A request may leave out the start of the history, or all but its last message."""
        held = self.messages = [each for each in self.messages if each.pieces]
        ids, is_again = [each.id for each in held], "regenerate" in str(request.get("trigger"))
        first = string_field(rows[0], "id") if rows else string_field(request, "messageId")
        if first and first in ids:
            place = ids.index(first)
        elif rows and held and len(rows) > 1 and _is_same(held[0], rows[0]):
            place = 0
        else:
            place = len(held) - bool(is_again and not rows and held)
        events: list[Event] = []
        self.decisions, known = [], 0
        for message, row in zip(held[place:], rows, strict=False):
            if message.row != row:
                if not _is_same(message, row):
                    break
                events += self._take_news(message, row, turn_id)
            known += 1
        gone, self.messages = held[place + known :], held[: place + known]
        reason = "a regenerated answer" if is_again else "an edit of the conversation"
        events += self.withdraw((piece for each in gone for piece in each.pieces), reason)
        for row in rows[known:]:
            events += self._add_whole(row, turn_id)
        return events

    def _take_news(self, message: UiMessage, row: Object, turn_id: str) -> list[Event]:
        """The results of the client's own tools, and what its user decided."""
        message.id, message.row, events = string_field(row, "id") or message.id, row, list[Event]()
        for part in filter(_is_call, _parts(row)):
            call, state = message.calls.get(part["toolCallId"]), str(part.get("state"))
            if call is None:
                continue
            for approval in objects_in([part.get("approval")]):
                call.approval_id, answer = string_field(approval, "id"), approval.get("approved")
                if call.is_approved is None and isinstance(answer, bool):
                    call.is_approved = answer
                    self.decisions.append(f"{call.name} {'approved' if answer else 'refused'}")
            if state.startswith("output-") and call.result is None:
                events += self.answer(message, part, state, turn_id)
        return events

    def _add_whole(self, row: Object, turn_id: str) -> list[Event]:
        message = UiMessage(string_field(row, "id"), string_field(row, "role") or "user")
        self.messages.append(message)
        events: list[Event] = []
        steps: list[list[Object]] = [[]]
        for part in _parts(row):
            if part.get("type") == "step-start":
                steps.append([])
            else:
                steps[-1].append(part)
        for parts in filter(None, steps):
            message.step, blocks = len(message.pieces), []
            held = self.piece(message, message.role, turn_id)
            for part in parts:
                if _is_call(part):
                    name = str(part.get("toolName") or part.get("type")).removeprefix("tool-")
                    message.calls[part["toolCallId"]] = Call(held, name, message.step)
                    blocks.append(input_block(part["toolCallId"], name, part.get("input")))
                else:
                    blocks.append(whole_block(part))
            events.append(self.add(held, blocks))
            events += self._take_news(message, row | {"parts": parts}, turn_id)
        message.row = row
        return events


def _is_same(message: UiMessage, row: Object) -> bool:
    """An edited prompt keeps its id. An answer may come back under an id that the client made."""
    if message.role != row.get("role"):
        return False
    if message.role == "assistant" and message.id in (None, row.get("id")):
        return True
    parts = _parts(row)
    return message.text == "".join(str(p.get("text")) for p in parts if p.get("type") == "text")
