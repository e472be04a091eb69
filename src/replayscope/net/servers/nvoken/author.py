"""Writes a script the way a session happens. The generator and the demo both use it."""

from datetime import datetime, timedelta
from random import Random
from typing import Any
from uuid import UUID

from replayscope.core.json_values import Object, compact, dumps
from replayscope.core.model.events import Change, Message
from replayscope.net.servers.nvoken.script import Fragment, Saved, Script, Signal


class Author:
    def __init__(self, seed: object, start: datetime, *, session_id: str | None = None) -> None:
        self.random = Random(str(seed))
        self.now = start
        self.script = Script(session_id or self.new_id("sess"), [], "agent_support")
        self.previews = True
        self.delta_seconds = 0.015
        self.turn_id = ""
        self.sequence = self._changes = self._revision = self._attempt = self._iteration = 0
        self._pending: Saved | None = None

    def new_id(self, prefix: str) -> str:
        return f"{prefix}_{UUID(int=self.random.getrandbits(128))}"

    def wait(self, seconds: float) -> None:
        """Let time pass. Rows with no time between them share a frame."""
        self._pending = None
        self.now += timedelta(seconds=seconds)

    def _saved(self) -> Saved:
        if self._pending is None:
            self._pending = Saved(self.now, [], [], "")
            self.script.steps.append(self._pending)
        self._pending.cursor = f"c{self.sequence}.{self._changes}"
        return self._pending

    def save(self, role: str, content: list[Object], message_id: str | None = None) -> None:
        self.sequence += 1
        message_id = message_id or self.new_id("msg")
        message = Message(message_id, self.sequence, role, dumps(content), self.turn_id, self.now)
        self._saved().messages.append(message)
        self._iteration += role == "assistant"

    def status(self, status: str, **details: Any) -> None:
        self._revision += 1
        self._changes += 1
        self._attempt += status == "running"
        change = Change(self.turn_id, status, self._revision, self.now, self.sequence, **details)
        self._saved().changes.append(change)

    def prompt(self, text: str, *, queued_for: float = 0.1, turn_id: str | None = None) -> None:
        self.turn_id = turn_id or self.new_id("inv")
        self._revision = self._attempt = 0
        self._iteration = 1
        self.save("user", [{"type": "text", "text": text}])
        self.status("queued")
        self.wait(queued_for)
        self.status("running")

    def stream(self, blocks: list[Object]) -> str:
        """Preview these blocks, and return the id that their message would have."""
        message_id = self.new_id("msg")
        for index, block in enumerate(blocks):
            is_call = block["type"] == "tool_use"
            text = compact(block["input"]) if is_call else block[block["type"]]
            position = offset = 0
            while position < len(text):
                piece = text[position : position + self.random.randint(3, 14)]
                self.wait(self.delta_seconds * self.random.uniform(0.3, 1.7))
                fragment = Fragment(
                    self.now,
                    self.turn_id,
                    self._attempt,
                    message_id,
                    self._iteration,
                    index,
                    "tool_arguments" if is_call else block["type"],
                    piece,
                    offset,
                    block.get("id"),
                    block.get("name"),
                )
                self.script.steps += [fragment] if self.previews else []
                position, offset = position + len(piece), offset + len(piece.encode())
        return message_id

    def answer(self, *blocks: Object) -> None:
        message_id = self.stream(list(blocks))
        self.wait(0.05)
        self.save(
            "assistant", [block for block in blocks if block["type"] != "thinking"], message_id
        )

    def call(self, name: str, arguments: Object) -> Object:
        return {"type": "tool_use", "id": self.new_id("call"), "name": name, "input": arguments}

    def result(self, call: Object, content: Any, *, is_error: bool = False) -> None:
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
        self.save("tool", [block | {"is_error": is_error}])

    def recover(self, after: float) -> None:
        """The worker is lost, and another claims the turn."""
        self.wait(after)
        self.status("queued")
        self.wait(0.2)
        self.status("running")

    def signal(self, kind: str) -> None:
        self.wait(0.01)
        self.script.steps.append(Signal(self.now, kind, self.turn_id if kind == "resync" else None))

    def end(self, status: str, tokens: tuple[int, int], model: str, **details: Any) -> None:
        prices = {"input": round(tokens[0] * 3e-6, 6), "output": round(tokens[1] * 15e-6, 6)}
        cost = prices | {"cache_read": 0, "cache_write": 0, "total": round(sum(prices.values()), 6)}
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "estimated_cost": cost}
        provenance = {
            "provider": "acme",
            "requested_model": model,
            "served_model": model,
            "provider_key_source": "platform",
        }
        self.status(status, usage=usage, provenance=provenance, **details)


def text(words: str) -> Object:
    return {"type": "text", "text": words}


def thinking(words: str) -> Object:
    return {"type": "thinking", "thinking": words}
