"""The events that the official client knows, and what it requires of their fields."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta

from replayscope.core.json_values import Object, objects_in
from replayscope.dialects.browser.fields import Required, misfit, shape

_MESSAGE: Required = {"messageId": str}
_CALL: Required = {"toolCallId": str}
_RUN: Required = {"threadId": str, "runId": str}
_AGENT: Required = {"subagentRunId": str}
REQUIRED: dict[str, Required] = {
    "RUN_STARTED": _RUN,
    "RUN_FINISHED": _RUN,
    "RUN_ERROR": {"message": str},
    "STEP_STARTED": {"stepName": str},
    "STEP_FINISHED": {"stepName": str},
    "TEXT_MESSAGE_START": _MESSAGE,
    "TEXT_MESSAGE_CONTENT": _MESSAGE | {"delta": str},
    "TEXT_MESSAGE_END": _MESSAGE,
    "REASONING_START": _MESSAGE,
    "REASONING_END": _MESSAGE,
    "REASONING_MESSAGE_START": _MESSAGE,
    "REASONING_MESSAGE_CONTENT": _MESSAGE | {"delta": str},
    "REASONING_MESSAGE_END": _MESSAGE,
    "REASONING_ENCRYPTED_VALUE": {"subtype": str, "entityId": str, "encryptedValue": str},
    "TOOL_CALL_START": _CALL | {"toolCallName": str},
    "TOOL_CALL_ARGS": _CALL | {"delta": str},
    "TOOL_CALL_END": _CALL,
    "TOOL_CALL_RESULT": _MESSAGE | _CALL | {"content": (str, list)},
    "STATE_SNAPSHOT": {"snapshot": object},
    "STATE_DELTA": {"delta": list},
    "MESSAGES_SNAPSHOT": {"messages": list},
    "ACTIVITY_SNAPSHOT": _MESSAGE | {"activityType": str, "content": dict},
    "ACTIVITY_DELTA": _MESSAGE | {"activityType": str, "patch": list},
    "SUBAGENT_STARTED": _AGENT | {"name": str},
    "SUBAGENT_FINISHED": _AGENT,
    "SUBAGENT_ERROR": _AGENT | {"message": str},
    "RAW": {"event": object},
    "CUSTOM": {"name": str, "value": object},
}

_Role = Literal["developer", "system", "assistant", "user"]
_Pointer = Annotated[str, Meta(pattern="^(?:/|$)")]
_TIMED = shape(timestamp=int)
_EVENTS = {
    "TEXT_MESSAGE_START": shape(role=_Role, name=str),
    "TEXT_MESSAGE_CHUNK": shape(messageId=str, role=_Role, name=str, delta=str),
    "TOOL_CALL_CHUNK": shape(toolCallId=str, toolCallName=str, delta=str),
    "REASONING_MESSAGE_CHUNK": shape(messageId=str, delta=str),
    "REASONING_MESSAGE_START": shape({"role": Literal["reasoning"]}),
    "ACTIVITY_SNAPSHOT": shape(replace=bool),
    "RUN_FINISHED": shape(usage=list),
    "RUN_ERROR": shape(code=str, usage=list),
}
_CALLS = list[shape({"id": str, "function": shape({"name": str, "arguments": str})})]  # type: ignore[misc,valid-type]
ROWS = {
    **dict.fromkeys(("developer", "system", "reasoning"), shape({"id": str, "content": str})),
    "user": shape({"id": str, "content": str | list}),
    "assistant": shape({"id": str}, content=str, toolCalls=_CALLS),
    "tool": shape({"id": str, "content": str | list, "toolCallId": str}),
    "activity": shape({"id": str, "activityType": str, "content": dict}),
}
_OPERATIONS = {
    **dict.fromkeys(("add", "replace", "test"), shape({"path": _Pointer, "value": Any})),
    **dict.fromkeys(("remove", "move", "copy"), shape({"path": _Pointer})),
}


def misfits(event: Object) -> Iterator[str | None]:
    """What is wrong with an event that can still be read."""
    kind = event["type"]
    yield misfit(event, _TIMED, "the time of an event")
    if kind in _EVENTS:
        yield misfit(event, _EVENTS[kind], f"this `{kind}`")
    elif kind == "MESSAGES_SNAPSHOT":
        for row in objects_in(event.get("messages")):
            if expected := ROWS.get(str(row.get("role"))):
                yield misfit(row, expected, "a message of this snapshot")
    elif kind.endswith("_DELTA"):
        for each in objects_in(event.get("delta") or event.get("patch")):
            if expected := _OPERATIONS.get(str(each.get("op"))):
                yield misfit(each, expected, "an operation of this patch")
