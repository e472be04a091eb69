"""Gemini's parts as blocks, and the ids that its calls and results go without."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import msgspec
from xxhash import xxh32_hexdigest

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.dialects.names import Names
from replayscope.dialects.provider import Prompt, call_block, result_block

_SNAKE_CASE = {
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "inlineData": "inline_data",
    "fileData": "file_data",
    "mimeType": "mime_type",
    "fileUri": "file_uri",
    "executableCode": "executable_code",
    "codeExecutionResult": "code_execution_result",
    "systemInstruction": "system_instruction",
}
_SAYS_NOTHING = {"thought", "thoughtSignature", "thought_signature", "text"}


def _get(holder: Object, name: str) -> Any:
    """A request may spell a field either way."""
    return holder.get(name, holder.get(_SNAKE_CASE[name]))


def block_of(part: Object) -> Object | None:
    if text := string_field(part, "text"):
        kind = "thinking" if part.get("thought") else "text"
        return {"type": kind, kind: text}
    for call in objects_in([_get(part, "functionCall")]):
        return call_block(string_field(call, "id"), call.get("name"), call.get("args"))
    for result in objects_in([_get(part, "functionResponse")]):
        said = result.get("response")
        has_failed = isinstance(said, dict) and bool(said.get("error"))
        block = result_block(string_field(result, "id"), said, has_failed=has_failed)
        return block | {"name": result.get("name")}
    for file in objects_in([_get(part, "inlineData"), _get(part, "fileData")]):
        media_type, data = _get(file, "mimeType"), file.get("data") or _get(file, "fileUri")
        kind = "image" if str(media_type).startswith("image/") else "file"
        return {"type": kind, "media_type": media_type, "data": data}
    for code in objects_in([_get(part, "executableCode")]):
        return call_block(None, "code_execution", code) | {"type": "server_tool_use"}
    for ran in objects_in([_get(part, "codeExecutionResult")]):
        has_failed = ran.get("outcome") not in (None, "OUTCOME_OK")
        block = result_block(None, ran.get("output") or "", has_failed=has_failed)
        return block | {"type": "code_execution_tool_result"}
    others = [name for name in part if name not in _SAYS_NOTHING and part[name] is not None]
    return {**part, "type": others[0]} if others else None


def _key(call: Object) -> str:
    """What a call is known by when it comes back, with no id or with one that the client made."""
    told = msgspec.json.encode([call.get("name"), call.get("input")], order="sorted")
    return xxh32_hexdigest(told.replace(b".0,", b",").replace(b".0}", b"}"))


def keyed(content: Sequence[Object]) -> list[Object]:
    return [
        each | {"id": _key(each), "own_id": each["id"]} if each.get("type") == "tool_use" else each
        for each in content
    ]


def _rows(value: Any) -> list[Object]:
    """The API takes one of a thing for a list of it."""
    return objects_in(value if isinstance(value, list) else [value])


def _content(row: Object) -> list[Object]:
    return keyed([block for part in _rows(row.get("parts")) if (block := block_of(part))])


def prompts_in(request: Object) -> list[Prompt]:
    prompts = [("system", _content(row)) for row in _rows(_get(request, "systemInstruction"))]
    for row in _rows(request.get("contents")):
        content, role = _content(row), "assistant" if row.get("role") == "model" else "user"
        are_results = content and all(each["type"] == "tool_result" for each in content)
        prompts.append(("tool" if are_results else role, content))
    return prompts


def _joined(content: list[Object]) -> list[Object]:
    blocks: list[Object] = []
    for kind, alike in groupby(content, lambda block: block["type"]):
        run, is_prose = list(alike), kind in ("text", "thinking")
        blocks += [{"type": kind, kind: "".join(b[kind] for b in run)}] if is_prose else run
    return blocks


def paired(
    new: Sequence[Prompt], history: Sequence[Prompt], asked: Sequence[Object], names: Names
) -> list[Prompt]:
    """Give each result the id of its call: one that was `asked` last, or one among the new."""
    waiting, prompts = keyed(asked), list[Prompt]()
    repeated = (block for role, content in history if role == "assistant" for block in content)
    keys = {block["own_id"]: block["id"] for block in repeated if block.get("own_id")}

    def named(block: Object) -> Object:
        if block["type"] == "tool_use":
            own_id = names.unique(block["own_id"] or str(block["name"]))
            waiting.append(block | {"own_id": own_id})
            return call_block(own_id, block["name"], block["input"])
        if block["type"] != "tool_result":
            return block
        given = block["tool_use_id"]
        clues = (("own_id", given), ("id", keys.get(given)), ("name", block["name"]))
        call = next((c for name, clue in clues for c in waiting if c.get(name) == clue), None)
        waiting[:] = [each for each in waiting if each is not call]
        return block | {"tool_use_id": call["own_id"] if call else given or block["name"]}

    for role, rows in groupby(new, lambda prompt: prompt[0]):
        contents = [content for _, content in rows]
        if role == "assistant":  # The SDK's chat repeats one reply as a row for each chunk.
            waiting.clear()
            contents = [_joined([block for content in contents for block in content])]
        prompts += ((role, list(map(named, content))) for content in contents)
    return prompts
