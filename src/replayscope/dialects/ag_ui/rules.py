"""What the official client rejects. After each break it goes on as the sender must have meant."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.wording import clip
from replayscope.dialects.ag_ui.shorthand import agent_of


class _Span(NamedTuple):
    """Something that is opened and closed."""

    noun: str
    id: str
    start: str
    end: str


_TEXT = _Span("text message", "messageId", "TEXT_MESSAGE_START", "TEXT_MESSAGE_END")
_TOOL = _Span("tool call", "toolCallId", "TOOL_CALL_START", "TOOL_CALL_END")
_THOUGHT = _Span(
    "reasoning message", "messageId", "REASONING_MESSAGE_START", "REASONING_MESSAGE_END"
)
_REASONING = _Span("reasoning span", "messageId", "REASONING_START", "REASONING_END")
_STEP = _Span("step", "stepName", "STEP_STARTED", "STEP_FINISHED")
_SUB_AGENT = _Span("sub-agent", "subagentRunId", "SUBAGENT_STARTED", "SUBAGENT_FINISHED")
_SPANS = {
    kind: span
    for span in (_TEXT, _TOOL, _THOUGHT, _REASONING, _STEP, _SUB_AGENT)
    for kind in (span.start, span.end)
} | {
    "TEXT_MESSAGE_CONTENT": _TEXT,
    "TOOL_CALL_ARGS": _TOOL,
    "REASONING_MESSAGE_CONTENT": _THOUGHT,
    "SUBAGENT_ERROR": _SUB_AGENT,
}
_MOST_NAMED = 3


def _who(agent: str | None) -> str:
    return f"sub-agent “{clip(agent)}”" if agent else "the main agent"


class Rules:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self._run: Literal["none", "open", "RUN_FINISHED", "RUN_ERROR"] = "none"
        self._has_told_of_end = False
        self._open: dict[tuple[_Span, str, str | None], None] = {}
        self._owners: dict[tuple[str, str], str | None] = {}
        """By the field that names a thing, and its name."""
        self._agents: set[str] = set()

    def check(self, event: Object) -> None:
        kind = event["type"]
        if (self._run != "open" or kind.startswith("RUN_")) and not self._check_run(kind):
            return
        span = _SPANS.get(kind)
        if span and (name := string_field(event, span.id)) is not None:
            self._check_span(event, span, name)
        elif kind == "ACTIVITY_SNAPSHOT":
            self._owners["messageId", str(event.get("messageId"))] = agent_of(event)
        elif kind == "MESSAGES_SNAPSHOT":
            for row in objects_in(event.get("messages")):
                self._owners.setdefault(("messageId", str(row.get("id"))), agent_of(row))
        elif kind == "ACTIVITY_DELTA":
            self._check_owner(event, "messageId", str(event.get("messageId")))
        elif kind == "REASONING_ENCRYPTED_VALUE":
            field = "toolCallId" if event.get("subtype") == "tool-call" else "messageId"
            self._check_owner(event, field, str(event.get("entityId")))

    def _check_run(self, kind: str) -> bool:
        """Whether the event is inside a run."""
        was = self._run
        if kind == "RUN_STARTED":
            if was == "open":
                said = "`RUN_STARTED` comes inside another run."
                self._complain(f"{said} End that one first, with `RUN_FINISHED` or `RUN_ERROR`.")
            self._run, self._has_told_of_end = "open", False
            self._open, self._owners, self._agents = {}, {}, set()
        elif kind == "RUN_ERROR" and was != kind:
            self._run = "RUN_ERROR"
        elif was not in ("none", "open"):
            if not self._has_told_of_end:  # All that follows is the same mistake.
                said = f"`{kind}` comes after `{was}`, which must be the last event of its run."
                self._complain(f"{said} Send it earlier, or after a new `RUN_STARTED`.")
            self._has_told_of_end = True
        else:
            if was == "none":
                self._complain(f"The stream begins with `{kind}`. Send `RUN_STARTED` first.")
            self._run = "RUN_FINISHED" if kind == "RUN_FINISHED" else "open"
            if kind == "RUN_FINISHED" and self._open:
                self._tell_of_open()
        return self._run == "open"

    def _tell_of_open(self) -> None:
        ends = [f"`{span.end}` for {span.noun} “{clip(name)}”" for span, name, _ in self._open]
        more = f", and {len(ends) - _MOST_NAMED:,} more" * (len(ends) > _MOST_NAMED)
        said = ", ".join(ends[:_MOST_NAMED]) + more
        self._complain(f"`RUN_FINISHED` comes while something is open. First send {said}.")

    def _check_span(self, event: Object, span: _Span, name: str) -> None:
        kind, agent = event["type"], agent_of(event)
        key = (span, name, agent if span is _STEP else None)
        if kind == span.start and key in self._open:
            said = f"`{kind}` opens {span.noun} “{clip(name)}”, which is open already."
            self._complain(f"{said} Send `{span.end}` first, or use a new `{span.id}`.")
        elif kind == span.start and span is _SUB_AGENT:
            self._check_new_agent(event, name)
        elif kind != span.start and key not in self._open:
            whose = f" for {_who(agent)}" * (span is _STEP)
            said = f"`{kind}` names {span.noun} “{clip(name)}”, which is not open{whose}."
            self._complain(f"{said} Send it between `{span.start}` and `{span.end}`.")
        if kind in (span.end, "SUBAGENT_ERROR"):
            self._open.pop(key, None)
        else:
            self._open[key] = None
        if span is _STEP or span is _SUB_AGENT:
            return
        if kind == "TOOL_CALL_START" and (parent := string_field(event, "parentMessageId")):
            self._check_owner(event, "messageId", parent)
            agent = agent or self._owners.get(("messageId", parent))
        self._check_owner(event, span.id, name)
        self._owners.setdefault((span.id, name), agent)

    def _check_new_agent(self, event: Object, name: str) -> None:
        parent = string_field(event, "parentSubagentRunId")
        if name in self._agents:
            said = f"`SUBAGENT_STARTED` uses the id “{clip(name)}” again in one run."
            self._complain(f"{said} Give each start of a sub-agent a new `subagentRunId`.")
        elif parent is not None and parent not in self._agents:
            said = f"`SUBAGENT_STARTED` names the parent “{clip(parent)}”, which has not started."
            self._complain(f"{said} Start the parent first.")
        self._agents.add(name)

    def _check_owner(self, event: Object, field: str, name: str) -> None:
        agent = agent_of(event)
        if agent is not None and (owner := self._owners.get((field, name), agent)) != agent:
            said = f"An event of {_who(agent)} names “{clip(name)}”, which {_who(owner)} opened."
            self._owners[field, name] = agent  # The rest of it is the same mistake.
            self._complain(f"{said} Give both the same `subagentRunId`.")
