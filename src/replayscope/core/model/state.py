"""The JSON value that an agent shares with its client, and the patches that change it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

lazy import jsonpatch
lazy from jsonpointer import JsonPointerException

from replayscope.core.json_values import UNDECODABLE, dumps, loads
from replayscope.core.wording import clip

_MOST_COPIED = 16 * 2**20
"""A few dozen `copy` operations could otherwise fill any memory."""


class StateVersion(NamedTuple):
    """The whole value now and then, and otherwise the patch that led to it."""

    frame: int
    data: bytes
    whole_at: int
    """The index of the last version that is whole."""


def patched(value: Any, operations: Any) -> Any:
    """Changes `value` in place, by all of a JSON Patch or, raising ValueError, by none of it."""
    try:
        patch = jsonpatch.JsonPatch(operations)
        if not any(each["op"] == "copy" for each in operations):
            return patch.apply(value, in_place=True, atomic=True)
        value = deepcopy(value)
        for each in operations:
            value = jsonpatch.JsonPatch([each]).apply(value, in_place=True)
            if each["op"] == "copy" and len(dumps(value)) > _MOST_COPIED:
                raise ValueError(f"copying takes it past the limit of {_MOST_COPIED >> 20} MiB")
        return value
    except (jsonpatch.JsonPatchException, JsonPointerException, TypeError, RecursionError) as error:
        # The library's message may go on to quote the whole value.
        raise ValueError(clip(str(error).partition(" in {")[0], 160)) from None


def value_of(versions: Sequence[StateVersion], count: int) -> Any:
    """After so many versions. It is the caller's own copy."""
    if not count:
        return None
    whole, *patches = versions[versions[count - 1].whole_at : count]
    try:
        value = loads(whole.data)
        for version in patches:
            value = patched(value, loads(version.data))
        return loads(dumps(value)) if patches else value
    except UNDECODABLE as error:  # Patches can nest it more deeply than any one frame may.
        return {"unreadable": str(error)}
