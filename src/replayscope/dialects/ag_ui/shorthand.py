"""Spells out chunks, and the events of older servers, as starts, contents and ends."""

from collections.abc import Callable
from typing import NamedTuple

from replayscope.core.json_values import Object
from replayscope.core.model.blocks import string_field
from replayscope.core.wording import clip

OLDER_NAMES = {
    "THINKING_START": "REASONING_START",
    "THINKING_END": "REASONING_END",
    "THINKING_TEXT_MESSAGE_START": "REASONING_MESSAGE_START",
    "THINKING_TEXT_MESSAGE_CONTENT": "REASONING_MESSAGE_CONTENT",
    "THINKING_TEXT_MESSAGE_END": "REASONING_MESSAGE_END",
}


class _Chunked(NamedTuple):
    stem: str
    content: str
    id: str
    constants: tuple[str, ...]


CHUNKS = {
    "TEXT_MESSAGE_CHUNK": _Chunked("TEXT_MESSAGE", "CONTENT", "messageId", ("role", "name")),
    "REASONING_MESSAGE_CHUNK": _Chunked("REASONING_MESSAGE", "CONTENT", "messageId", ()),
    "TOOL_CALL_CHUNK": _Chunked(
        "TOOL_CALL", "ARGS", "toolCallId", ("toolCallName", "parentMessageId")
    ),
}
_CLOSE_ALL = ("RUN_STARTED", "RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT")
_CLOSE_NONE = (
    "RAW", "ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA", "REASONING_ENCRYPTED_VALUE", "SUBAGENT_STARTED",
)  # fmt: skip


def agent_of(event: Object) -> str | None:
    return string_field(event, "subagentRunId")


class Shorthand:
    def __init__(self, complain: Callable[[str], None], new_name: Callable[[str], str]) -> None:
        self._complain, self._new_name = complain, new_name
        self._open: dict[str | None, Object] = {}
        """By agent, the first chunk of what it is sending."""
        self._thoughts: dict[bool, str] = {}

    def expand(self, event: Object) -> list[Object]:
        kind = event["type"]
        if kind in CHUNKS:
            return self._chunk(event, CHUNKS[kind])
        if kind in OLDER_NAMES:
            is_text = "TEXT" in kind
            if kind.endswith("START") or is_text not in self._thoughts:
                self._thoughts[is_text] = self._new_name("thinking")
            event = event | {"type": OLDER_NAMES[kind], "messageId": self._thoughts[is_text]}
        if not self._open or kind in _CLOSE_NONE:
            return [event]
        agents = list(self._open) if kind in _CLOSE_ALL else [agent_of(event)]
        return [*(end for agent in agents for end in self._close(agent)), event]

    def _close(self, agent: str | None) -> list[Object]:
        first = self._open.pop(agent, None)
        return [first | {"type": f"{CHUNKS[first['type']].stem}_END"}] if first else []

    def _sender(self, chunk: Object, own_id: str | None, id_field: str) -> str | None:
        """A chunk need not say whose it is, if that is plain from what is open."""
        alike = [agent for agent, first in self._open.items() if first["type"] == chunk["type"]]
        if own_id is not None:
            holders = (agent for agent in alike if self._open[agent][id_field] == own_id)
            return next(holders, agent_of(chunk))
        if agent_of(chunk) or None in alike or not alike:
            return agent_of(chunk)
        if len(alike) > 1:
            self._complain(
                f"`{chunk['type']}` has no `{id_field}` and no `subagentRunId`, while "
                f"{len(alike)} sub-agents are sending. Give it one of them."
            )
        return alike[-1]

    def _chunk(self, chunk: Object, shape: _Chunked) -> list[Object]:
        kind, own_id = chunk["type"], string_field(chunk, shape.id)
        agent, events = self._sender(chunk, own_id, shape.id), []
        first = self._open.get(agent)
        if first and first["type"] == kind and own_id in (None, first[shape.id]):
            for name in shape.constants:
                if chunk.get(name) not in (None, first.get(name)):
                    said = f"`{kind}` changes the `{name}` of “{clip(first[shape.id])}”."
                    self._complain(f"{said} Repeat that of its first chunk, or leave it out.")
        else:
            made_up = {shape.id: self._new_name("unnamed")} if own_id is None else {}
            if "toolCallName" in shape.constants and not string_field(chunk, "toolCallName"):
                made_up["toolCallName"] = "unnamed"
            for name in made_up:
                self._complain(f"A first `{kind}` needs `{name}`, and nothing of its kind is open.")
            events = self._close(agent)
            first = self._open[agent] = chunk | made_up | {"role": chunk.get("role") or "assistant"}
            events.append(first | {"type": f"{shape.stem}_START"})
        if chunk.get("delta") is not None:
            content = {"type": f"{shape.stem}_{shape.content}", shape.id: first[shape.id]}
            events.append(chunk | content)
        return events
