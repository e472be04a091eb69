"""The events that the official client knows, and the fields that it requires of each."""

from typing import Any

from replayscope.dialects.browser.fields import Required, shape

_PART: Required = {"id": str}
_CALL: Required = {"toolCallId": str}
_NAMED_CALL: Required = _CALL | {"toolName": str}
_FILE: Required = {"url": str, "mediaType": str}
WHOLE_PARTS: dict[str, Required] = {
    "source-url": {"sourceId": str, "url": str},
    "source-document": {"sourceId": str, "mediaType": str, "title": str},
    "file": _FILE,
    "reasoning-file": _FILE,
    "custom": {"kind": str},
}
REQUIRED: dict[str, Required] = WHOLE_PARTS | {
    "start": {},
    "start-step": {},
    "finish-step": {},
    "reset-step": {},
    "finish": {},
    "abort": {},
    "error": {"errorText": str},
    "message-metadata": {},
    "steering-message": _PART | {"parts": list},
    "text-start": _PART,
    "text-delta": _PART | {"delta": str},
    "text-end": _PART,
    "reasoning-start": _PART,
    "reasoning-delta": _PART | {"delta": str},
    "reasoning-end": _PART,
    "tool-input-start": _NAMED_CALL,
    "tool-input-delta": _CALL | {"inputTextDelta": str},
    "tool-input-available": _NAMED_CALL,
    "tool-input-error": _NAMED_CALL | {"errorText": str},
    "tool-approval-request": _CALL | {"approvalId": str},
    "tool-approval-response": {"approvalId": str, "approved": bool},
    "tool-output-available": _CALL,
    "tool-output-error": _CALL | {"errorText": str},
    "tool-output-denied": _CALL,
}
_INPUT = shape({"input": Any}, providerMetadata=dict, providerExecuted=bool, dynamic=bool)
_OTHERS = shape(providerMetadata=dict, providerExecuted=bool, dynamic=bool, title=str)
_SHAPES = {
    "start": shape(messageId=str),
    "finish": shape(finishReason=str),
    "abort": shape(reason=str),
    "message-metadata": shape({"messageMetadata": Any}),
    "tool-input-available": _INPUT,
    "tool-input-error": _INPUT,
    "tool-output-available": shape({"output": Any}, providerExecuted=bool, preliminary=bool),
}
_DATA = shape({"data": Any}, id=str, transient=bool)
FINISH_REASONS = {
    "stop": "completed",
    "tool-calls": "completed",
    "other": "completed",
    "interrupted": "completed",
    "length": "incomplete",
    "content-filter": "incomplete",
    "error": "failed",
}
"""With the status that each stands for."""


def shape_of(kind: str) -> Any:
    return _DATA if kind.startswith("data-") else _SHAPES.get(kind, _OTHERS)
