"""The items of the Responses protocol, in a request or in a response, as blocks."""

from typing import NamedTuple

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.dialects.provider import Prompt, as_blocks, call_block, result_block

_INPUTS = ("arguments", "input", "action", "actions", "operation", "code", "queries")
_OUTPUTS = ("output", "outputs", "results", "result", "tools")
_HEADS = ("type", "id", "call_id", "name", "status", "execution", "error", "caller", *_OUTPUTS)
_FREE_TEXT = ("custom_tool_call", "code_interpreter_call", "program")


class ItemBlock(NamedTuple):
    value: Object
    text: str = ""
    """What its deltas spell."""
    takes_json: bool = True


def blocks_of(item: Object) -> list[ItemBlock]:
    kind = string_field(item, "type") or "message"
    if kind == "message":
        return [_part(part, item.get("phase")) for part in as_blocks(item.get("content"))]
    if kind == "reasoning":
        parts = objects_in(item.get("summary")) or objects_in(item.get("content"))
        return [ItemBlock({"type": "thinking"}, string_field(part, "text") or "") for part in parts]
    if kind.endswith("_output"):
        return [_result(item, item.get("call_id") or item.get("id"))]
    if kind.endswith("_call") or kind == "program":
        return _call(kind, item)
    return [ItemBlock(item)]


def _part(part: Object, phase: object) -> ItemBlock:
    if part.get("type") not in ("text", "refusal", None):
        return ItemBlock(part)
    value = (
        {"type": "text"}
        | ({"phase": phase} if phase else {})
        | ({"citations": part["annotations"]} if part.get("annotations") else {})
        | ({"refusal": True} if part.get("refusal") else {})
    )
    return ItemBlock(value, string_field(part, "text") or string_field(part, "refusal") or "")


def _call(kind: str, item: Object) -> list[ItemBlock]:
    """The server runs those that have no `call_id`, and the item then holds the result too."""
    call_id = item.get("call_id") or item.get("id")
    given = next((item[name] for name in _INPUTS if item.get(name)), None)
    if given is None and "name" not in item:
        given = {name: value for name, value in item.items() if name not in _HEADS and value}
    text = given if isinstance(given, str) else ""
    call = call_block(
        call_id, item.get("name") or kind.removesuffix("_call"), None if text else given
    )
    is_client_tool = kind in ("function_call", "custom_tool_call") or (
        "call_id" in item and item.get("execution") != "server" and kind != "program"
    )
    if not is_client_tool:
        call["type"] = "server_tool_use"
    asked = ItemBlock(call, text, kind not in _FREE_TEXT)
    has_outcome = item.get("status") == "failed" or any(map(item.get, ("error", *_OUTPUTS)))
    return [asked, _result(item, call_id)] if has_outcome and not is_client_tool else [asked]


def _result(item: Object, call_id: object) -> ItemBlock:
    content = next((item[name] for name in ("error", *_OUTPUTS) if item.get(name)), "")
    if isinstance(content, list) and all("type" in part for part in objects_in(content)):
        content = as_blocks(content)
    has_failed = item.get("status") == "failed" or bool(item.get("error"))
    return ItemBlock(result_block(call_id, content, has_failed=has_failed))


def prompt_of(item: Object) -> Prompt:
    kind, content = string_field(item, "type") or "message", []
    for value, text, takes_json in blocks_of(item):
        if "input" in value and text:
            value["input"] = call_block(None, None, text)["input"] if takes_json else text
        elif value.get("type") in ("text", "thinking"):
            value[value["type"]] = text
        content.append(value)
    if kind.endswith("_output"):
        return "tool", content
    is_from_client = kind in ("mcp_approval_response", "compaction_trigger", "configuration_update")
    return string_field(item, "role") or ("user" if is_from_client else "assistant"), content
