"""Whether a call failed, which no field says, and the calls that a script made."""

import re
from typing import Any

from replayscope.core.json_values import Object, load_object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.dialects.provider import call_block, result_block

INNER_CALLS = ("CommandExecution", "FileChange")
# Only in the head: what a command prints may say anything.
_EXIT = re.compile(
    r"(?:(?:Chunk ID|Wall time|Command|Total output lines):.*\n)*"
    r"(?:Exit code: |Process exited with code )(-?\d+)"
).match
_NEVER_RAN = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|unsupported (?:custom "
    r"tool )?call|(?:exec_command|write_stdin) failed|execution error|failed in sandbox|Script "
    r"failed|(?:exec command|patch) rejected|(?:Wall time: .*\n)?aborted(?: by user|$)"
).match
_HEADS = {"add": "Add", "delete": "Delete"}


def has_failed(output: Any, *, by_exit_code: bool) -> bool:
    if isinstance(output, list):
        texts = (part.get("text") for part in objects_in(output))
        return any(has_failed(text, by_exit_code=by_exit_code) for text in texts)
    if isinstance(output, str):
        if found := _EXIT(output):
            return by_exit_code and found[1] != "0"
        if not (output.startswith("{") and '"exit_code"' in output):
            return bool(_NEVER_RAN(output))
        output = load_object(output.encode())
    if not isinstance(output, dict):
        return False
    codes = (each.get("exit_code") for each in objects_in([output, output.get("metadata")]))
    has_code = by_exit_code and any(type(code) is int and code for code in codes)
    return has_code or output.get("success") is False


def _patch_of(path: str, change: Object) -> str:
    kind = str(change.get("type"))
    if kind in _HEADS:
        lines = (string_field(change, "content") or "").splitlines()
        body = "".join(f"{'+' if kind == 'add' else '-'}{line}\n" for line in lines)
    else:
        moved = f"*** Move to: {change['move_path']}\n" if change.get("move_path") else ""
        body = moved + (string_field(change, "unified_diff") or "").removesuffix("\n") + "\n"
    return f"*** {_HEADS.get(kind, 'Update')} File: {path}\n{body}"


def inner_call(item: Object) -> tuple[Object, Object]:
    """A call and its result."""
    call_id, changes = item.get("id"), item.get("changes")
    if isinstance(changes, dict):
        files = (_patch_of(path, c) for path in changes for c in objects_in([changes[path]]))
        call = call_block(call_id, "apply_patch", f"*** Begin Patch\n{''.join(files)}*** End Patch")
    else:
        call = call_block(call_id, "exec_command", {"command": item.get("command")})
    printed = "".join(string_field(item, name) or "" for name in ("stdout", "stderr"))
    printed, code = string_field(item, "aggregated_output") or printed, item.get("exit_code")
    is_bad = bool(code) or item.get("status") in ("failed", "declined")
    said = f"Exit code: {code}\nOutput:\n{printed}" if code else printed
    return call, result_block(call_id, said, has_failed=is_bad)
