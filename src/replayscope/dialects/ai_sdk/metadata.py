"""A message's metadata, where applications put what the protocol has no place for."""

from typing import Any

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.dialects.usage import Spending, by_model

_COUNTS = {"inputTokens", "outputTokens", "promptTokens", "input_tokens", "prompt_tokens"}


def merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: merged(old.get(name), value) for name, value in new.items()}


def spending_in(metadata: Object) -> Spending:
    """`totalUsage` if it is there, and otherwise the counts nearest to the top."""
    model, level = None, [metadata]
    while level:
        names = (string_field(each, name) for each in level for name in ("model", "modelId"))
        model = model or next(filter(None, names), None)
        for usage in [*objects_in([each.get("totalUsage") for each in level]), *level]:
            if _COUNTS & usage.keys():
                return by_model([{"model": model} | usage])[0]
        level = [inner for each in level for inner in objects_in(list(each.values()))]
    return Spending(None, None, model)
