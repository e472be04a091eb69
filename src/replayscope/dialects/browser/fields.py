"""The fields of an event, as the official clients check them."""

from typing import Any

import msgspec

from replayscope.core.json_values import Object
from replayscope.core.wording import clip

Required = dict[str, type | tuple[type, ...]]
"""Without these, an event cannot be read at all."""
_NAMES_OF_TYPES: dict[object, str] = {
    object: "any value",
    list: "a list",
    dict: "an object",
    bool: "true or false",
}


def lacking(event: Object, required: Required) -> list[str]:
    return [
        f"`{event['type']}` needs `{name}`, as {_NAMES_OF_TYPES.get(kind, 'a string')}."
        for name, kind in required.items()
        if name not in event or not isinstance(event[name], kind)
    ]


def shape(needed: Object | None = None, /, **optional: Any) -> Any:
    """What else the client insists on. An optional field may be absent, but not null."""
    fields: list[Any] = list((needed or {}).items())
    fields += ((name, kind, None) for name, kind in optional.items())
    return msgspec.defstruct("Shape", fields, gc=False)


def misfit(value: Object, expected: Any, what: str) -> str | None:
    try:
        msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        said = clip(str(error).replace(" - at `$.", " at `"), 200)
        advice = " Leave the field out instead." * ("got `null`" in said)
        return f"The client rejects {what}: {said[0].lower()}{said[1:]}.{advice}"
    return None
