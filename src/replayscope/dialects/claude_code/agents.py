"""Sub-agents: the thread of each, the call that started it, and so the turn that it works for."""

from msgspec import Struct

from replayscope.core.json_values import Object, load_object
from replayscope.core.model import blocks
from replayscope.core.model.events import MAIN, Event, Message, Thread
from replayscope.core.wording import clip

_STARTERS = ("Task", "Agent")


class _Starter(Struct):
    """A call that may start a sub-agent."""

    id: str
    thread_id: str
    turn_id: str | None
    given: Object


class SubAgents:
    def __init__(self) -> None:
        self._starters: dict[str, _Starter] = {}
        self._unclaimed: dict[str, _Starter] = {}
        self._told: dict[str, Thread] = {}
        self.turns: dict[str, str | None] = {}
        """By thread."""

    def watch(self, message: Message) -> None:
        if b'"Task"' in message.raw_content or b'"Agent"' in message.raw_content:
            for block in blocks.outlines(message.raw_content):
                if block.id and block.name in _STARTERS:
                    given = load_object(block.input) or {}
                    starter = _Starter(block.id, message.thread_id, message.turn_id, given)
                    self._starters[block.id] = self._unclaimed[block.id] = starter

    @property
    def awaits_any(self) -> bool:
        return bool(self._starters)

    def tie(self, thread_id: str, call_id: str | None, title: str | None = None) -> list[Event]:
        """Take note of what a sidecar, a line of progress or a result says of a thread."""
        was = self._told.get(thread_id) or Thread(thread_id)
        if was.call_id and not title:
            return []
        starter = self._starters.get(call_id or "")
        self._unclaimed.pop(call_id or "", None)
        described = starter and blocks.string_field(starter.given, "description")
        told = self._told[thread_id] = Thread(
            thread_id,
            starter.thread_id if starter else None,
            call_id,
            title or was.title or described or None,
        )
        return [told] if thread_id in self.turns else []

    def begin(self, thread_id: str, first: Message, current_turn: str | None) -> Thread:
        """A thread's first message has come."""
        told = self._told.get(thread_id) or Thread(thread_id)
        asked = (s for s in self._unclaimed.values() if s.given.get("prompt") == first.text)
        starter = self._starters.get(told.call_id) if told.call_id else next(asked, None)
        if starter:
            self._unclaimed.pop(starter.id, None)
        self.turns[thread_id] = starter.turn_id if starter else current_turn
        described = starter and blocks.string_field(starter.given, "description")
        call_id = told.call_id or (starter.id if starter else None)
        title = told.title or described or clip(first.text, 200) or None
        self._told[thread_id] = Thread(thread_id, None, told.call_id, title)
        return Thread(thread_id, starter.thread_id if starter else MAIN, call_id, title)
