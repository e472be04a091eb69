"""One file's lines as messages, turns and model calls."""

from datetime import datetime
from typing import Any

from replayscope.core.json_values import Object, load_object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import (
    MAIN,
    UNNUMBERED,
    Compaction,
    Event,
    ModelCall,
    Notice,
    Thread,
    Update,
    Withdrawal,
)
from replayscope.core.model.frames import Payload
from replayscope.core.wording import clip
from replayscope.dialects.codex import calls
from replayscope.dialects.codex.lines import Meta, Told, payload_of
from replayscope.dialects.codex.messages import Messages, Said
from replayscope.dialects.codex.origin import CopiedLines
from replayscope.dialects.codex.prompts import Prompts
from replayscope.dialects.codex.tokens import Tokens
from replayscope.dialects.names import Names
from replayscope.dialects.openai.items import prompt_of
from replayscope.dialects.provider import Prompt, as_blocks, call_block, result_block
from replayscope.dialects.turns import Turns
from replayscope.dialects.usage import CodexUsage, codex_spending

_BOOKKEEPING = ("ghost_snapshot", "additional_tools", "compaction", "compaction_summary")
_TWINS = frozenset(
    {"agent_message", "agent_reasoning", "agent_reasoning_raw_content", "AgentMessage", "Reasoning"}
)
_NO_ANSWER = {
    "code": "no_answer",
    "message": "The model gave no answer, and the log does not say why.",
}
_OVERFLOW = {"code": "context_window_exceeded", "message": "The context window was full."}


class Shared:
    """What the files of one session have in common."""

    def __init__(self) -> None:
        self.names, self.turns = Names(), Turns(Names())
        self.events: list[Event] = []
        """What the line in hand means."""
        self.logged: set[str] = set()
        self.spawned: dict[str, str] = {}
        """The call that started each sub-agent."""


class Rollout:
    def __init__(self, thread_id: str, shared: Shared) -> None:
        self.meta: Meta | None = None
        self.time: datetime | None = None
        self._thread_id, self._shared, self._is_main = thread_id, shared, thread_id == MAIN
        self._turns = shared.turns if self._is_main else Turns(Names())
        self._messages, self._tokens = Messages(thread_id, shared.names), Tokens()
        self._copied = CopiedLines(Meta(""), None)
        self._ordinal: int | None = None
        self._model: str | None = None
        self._works_for: str | None = None
        """For a sub-agent, the turn of the main thread."""
        self._has_tasks = self._has_begun = False
        self._is_asked = self._has_answered = False
        self._error: Object | None = None
        self._prompts = Prompts(self._prompt, self._note)
        self._open_calls: dict[Any, Any] = {}
        self._known_calls: set[Any] = set()
        self._has_shown_inner_calls = False
        self._started: list[str] = []

    def open(self, meta: Meta) -> None:
        if self.meta and meta.id != self.meta.id:
            self._copied.meet_parent()
            return
        if self.meta is None:
            self._copied = CopiedLines(meta, self.time)
        elif meta.history_base and meta.history_base != self.meta.history_base:
            self._prompts.settle()
            kept = meta.history_base.end_ordinal_exclusive or 0
            self._emit(Withdrawal(self._messages.without_lines_from(kept), "a rollback"))
            self._tokens = Tokens()
        else:
            return
        self.meta = meta
        self._tokens.may_be_inherited = bool(
            meta.forked_from_id or meta.history_base or meta.parent_id
        )
        self._shared.logged.add(meta.id)
        if meta.forked_from_id and meta.history_base and self._is_main and not self._has_tasks:
            said = f"Forked from session {meta.forked_from_id}, whose log holds what came before."
            self._note(self._said(None, as_blocks(said)))

    def is_repeat(self, event: Told) -> bool:
        """Whether it says only what another line does, as half of the events do."""
        if event.type == "token_count":
            return event.info is None or event.info.total_token_usage == self._tokens.total
        return event.type in _TWINS or (event.item is not None and event.item.type in _TWINS)

    def meet(self, ordinal: int | None, time: datetime | None) -> None:
        self.time, self._ordinal = time or self.time, ordinal
        if self._copied.goes_on:
            self._copied.meet_line(ordinal, time)

    def _emit(self, event: Event) -> None:
        if self._is_main or not self._copied.goes_on:  # Beside its parent, a copy adds nothing.
            self._shared.events.append(event)

    def _tell_turns(self) -> None:
        if self._turns.changes and (changes := self._turns.take()) and self._is_main:
            self._emit(Update((), changes))

    def _turn_id(self, *, is_work: bool) -> str | None:
        if self._copied.goes_on:
            return None
        if not self._is_main:
            return self._works_for or self._shared.turns.id
        if is_work and not (self._turns.is_running or (self._has_tasks and self._turns.id)):
            self._turns.work(None, self.time)
            self._tell_turns()
        return self._turns.id if is_work or self._turns.is_running else None

    def _save(self, role: str, said: Said, label: str | None = None) -> None:
        turns = self._turns
        turns.worked_at = said.time
        if self._is_main and turns.is_running and not self._copied.goes_on:
            self._shared.events.append(Update((self._messages.add(role, said, turns.id, label),)))
            return
        if not (self._is_main or self._has_begun or self._copied.goes_on):
            self._begin_thread()
        turn_id = self._turn_id(is_work=role in ("assistant", "tool"))
        self._emit(Update((self._messages.add(role, said, turn_id, label),)))

    def _begin_thread(self) -> None:
        self._has_begun, meta, shared = True, self.meta or Meta(""), self._shared
        is_nested = meta.parent_id in shared.spawned
        parent, call_id = meta.parent_id if is_nested else MAIN, shared.spawned.get(meta.id)
        self._emit(Thread(self._thread_id, parent, call_id, meta.agent_path or meta.agent_nickname))

    def _said(self, name: str | None, content: list[Object]) -> Said:
        time = None if self._copied.goes_on else self.time  # A copy has the time of its copying.
        return Said(name, content, time, self._ordinal)

    def _prompt(self, said: Said, label: str | None = None) -> None:
        if not (self._has_tasks or self._copied.goes_on):
            self._turns.begin(said.id, said.time)
            self._tell_turns()
        self._is_asked, self._has_answered = True, False
        self._save("user", said, label)

    def _note(self, said: Said) -> None:
        self._save("system", said, "note")

    def _take_twin(self, text: str) -> None:
        is_due = self._has_answered or not self._is_asked
        self._prompts.take_twin(self._said(None, as_blocks(text)), is_due=is_due)

    def item(self, told: Told, data: Payload) -> None:
        name = told.id if type(told.id) is str else None
        if common := _common_item(told):
            self._work(common[0], self._said(name, common[1]), told)
        elif told.type not in _BOOKKEEPING:
            self._other_item(name, told, payload_of(data))

    def _other_item(self, name: str | None, told: Told, item: Object) -> None:
        if told.type == "agent_message":
            self._prompts.settle()
            said = self._said(name, as_blocks(item.get("content")))
            if self._is_asked:
                self._save("user", said, "notification")
            else:
                self._prompt(said, f"from {clip(str(item.get('author')))}")
            return
        role, content = prompt_of(item)
        said = self._said(name, content)
        if role == "user":
            self._prompts.take_item(said)
        elif role not in ("assistant", "tool"):
            self._prompts.settle_item()
            self._note(said)
        elif content:
            self._work(role, said, told)

    def _work(self, role: str, said: Said, told: Told) -> None:
        block = said.content[0]
        self._prompts.settle()
        if not self._copied.goes_on:
            self._tokens.may_be_inherited = False
        if role == "tool":
            name = self._open_calls.pop(told.call_id, None)
            is_told = name == "exec" and (self._has_shown_inner_calls or self._copied.goes_on)
            if calls.has_failed(told.output, by_exit_code=not is_told):
                block["is_error"] = True
            if name == "spawn_agent":
                started = load_object(str(told.output).encode()) or {}
                self._tie(string_field(started, "agent_id"), told.call_id)
        elif "input" in block:
            block["id"] = block["id"] or self._shared.names.unique(str(block["name"]))
            self._known_calls.add(str(block["id"]))
            if block["type"] == "tool_use":
                self._open_calls[str(block["id"])], self._has_shown_inner_calls = (
                    block["name"],
                    False,
                )
        self._has_answered = block.get("type") == "text"
        self._save(role, said)
        self._turns.awaits_model = not self._has_answered

    def _tie(self, agent: str | None, call_id: str | None) -> None:
        if agent and call_id and agent not in self._shared.spawned and not self._copied.goes_on:
            self._shared.spawned[agent] = call_id
            self._started.append(agent)
            if agent in self._shared.logged:
                self._emit(Thread(agent, self._thread_id, call_id))

    def told(self, kind: str, told: Told, data: Payload) -> None:
        """Any other line. `kind` is its type, or its event's."""
        if kind == "token_count":
            self._count(told)
        elif kind == "item_completed":
            if told.item:
                self._completed(payload_of(data)["item"])
        elif kind == "turn_context":
            self._model = told.model or self._model
        elif kind == "token_usage_record" and told.usage:
            self._tokens.record()
            self._spend(told.usage, told.response_id, told.model)
        elif kind in ("task_started", "turn_started"):
            self._start(told.turn_id)
        else:
            self._seldom(kind, payload_of(data))

    def _completed(self, item: Object) -> None:
        kind = item.get("type")
        if kind == "UserMessage":
            self._take_twin(
                "".join(str(p.get("text", "")) for p in objects_in(item.get("content")))
            )
        elif kind == "SubAgentActivity" and item.get("kind") == "started":
            self._tie(string_field(item, "agent_thread_id"), string_field(item, "id"))
        elif kind in calls.INNER_CALLS and str(item.get("id")) not in self._known_calls:
            self._prompts.settle()
            self._has_shown_inner_calls = True
            for role, block in zip(("assistant", "tool"), calls.inner_call(item), strict=True):
                self._save(role, self._said(None, [block]))

    def _seldom(self, kind: str, told: Object) -> None:
        if kind == "user_message" and told.get("kind") in (None, "plain"):
            self._take_twin(string_field(told, "message") or "")
        elif kind in ("task_complete", "turn_complete"):
            self._complete(told)
        elif kind == "turn_aborted":
            self._end("cancelled", string_field(told, "reason"))
        elif kind == "error":
            self._error = _error(told)
        elif kind == "collab_agent_spawn_end":
            self._tie(string_field(told, "new_thread_id"), string_field(told, "call_id"))
        elif kind == "thread_rolled_back" and type(count := told.get("num_turns")) is int:
            self._prompts.settle()
            gone = self._messages.without_last_prompts(count)
            self._emit(Withdrawal(gone, "a rollback", self._copied.goes_on))
        elif kind == "compacted":
            self._prompts.settle()
            if summary := as_blocks(string_field(told, "message")):
                self._save("system", self._said(None, summary), "compaction summary")
            if self._is_main:
                compaction = Compaction(self._shared.names.unique("compaction"), UNNUMBERED)
                self._emit(Update(source="read", compactions=[compaction]))

    def _count(self, told: Told) -> None:
        if told.info and (usage := self._tokens.new_call(told.info)):
            self._spend(usage, None, None)
            if self._has_answered and not self._has_tasks:
                self._end("completed")
        elif self._tokens.has_overflowed and not self._has_tasks:
            self._end("failed", None, _OVERFLOW)

    def _spend(self, usage: CodexUsage, name: str | None, model: str | None) -> None:
        self._prompts.settle()
        turn_id = self._turns.id if self._is_main and not self._copied.goes_on else None
        if turn_id := turn_id or self._turn_id(is_work=True):
            spent, key = codex_spending(usage), self._shared.names.unique(name or "call")
            call = ModelCall(key, turn_id, self._thread_id, name, model or self._model, spent.usage)
            call.context_tokens, call.ended_at = spent.context_tokens, self.time
            self._emit(Update(model_calls=(call,)))

    def _start(self, turn_id: str | None) -> None:
        self._prompts.settle_item()
        self._has_tasks, self._error = True, None
        self._is_asked = self._has_answered = self._tokens.has_overflowed = False
        self._copied.meet_turn(turn_id or "")
        if not self._copied.goes_on:
            self._works_for = self._shared.turns.id
            self._turns.awaits_model = True  # One that is still running was cut off.
            self._turns.begin(turn_id, self.time)
            self._tell_turns()

    def _complete(self, told: Object) -> None:
        self._prompts.settle()
        error = _error(told["error"]) if told.get("error") else None
        if not (error or told.get("last_agent_message") or self._has_answered):
            error = self._error or (_NO_ANSWER if self._is_asked else None)
        if error in (None, _NO_ANSWER) and self._tokens.has_overflowed:
            error = _OVERFLOW
        self._end("failed" if error else "completed", None, error)

    def _end(self, status: str, reason: str | None = None, error: Object | None = None) -> None:
        self._prompts.settle()
        if self._copied.goes_on:
            return
        turn_id = self._turn_id(is_work=False)
        if error and not self._is_main:
            said = f"A sub-agent stopped early: {clip(str(error['message']), 200)}"
            self._emit(Notice("sub-agent-failed", said, turn_id))
        for agent in self._started:
            if agent not in self._shared.logged:
                said = f"The log of sub-agent {clip(agent)} is not here, and so not its tokens."
                self._emit(Notice("sub-agent-missing", said, turn_id))
        self._started, self._open_calls = [], {}
        self._turns.end(status, reason, self.time, error and dict(error))
        self._tell_turns()

    def finish(self) -> None:
        """The oldest logs do not say when a turn ends."""
        self._prompts.settle()
        if self._has_answered and not self._has_tasks:
            self._end("completed")


def _common_item(told: Told) -> Prompt | None:
    """Most items are of these three kinds, which need not be decoded a second time."""
    if told.type == "function_call" and told.name:
        return "assistant", [call_block(told.call_id, told.name, told.arguments)]
    if told.type == "function_call_output" and type(told.output) is str:
        return "tool", [result_block(told.call_id, told.output)]
    if told.type == "reasoning" and told.summary and isinstance(told.summary, list):
        return "assistant", [{"type": "thinking", "thinking": each.text} for each in told.summary]
    return None


def _error(told: Any) -> Object:
    told = told if isinstance(told, dict) else {"message": told}
    kind = told.get("codex_error_info") or "error"
    code = next(iter(kind)) if isinstance(kind, dict) else str(kind)
    return {"code": "error" if code == "other" else code, "message": str(told.get("message"))}
