"""The `result` of a headless turn, which alone has its full tokens and its cost."""

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.events import MAIN, ModelCall
from replayscope.core.model.usage import TOKEN_COUNTS, cost_in, summed, tokens_in, with_cost
from replayscope.dialects.usage import anthropic_spending

_COUNTS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_input_tokens",
    "cacheCreationInputTokens": "cache_creation_input_tokens",
}


def _object(holder: Object, name: str) -> Object:
    return objects_in([holder.get(name), {}])[0]


def _rise(now: Object, before: Object, name: str) -> float:
    new, old = (n if isinstance(n := each.get(name), int | float) else 0 for each in (now, before))
    return new - old


def _by_model(result: Object, earlier: Object) -> dict[str, Object]:
    """These are running totals, so a turn's own share is how they rose."""
    now, before = (_object(each, "modelUsage") for each in (result, earlier))
    found = {}
    for model in now:
        sides = (_object(now, model), _object(before, model))
        usage = {ours: int(_rise(*sides, theirs)) for theirs, ours in _COUNTS.items()}
        found[model] = with_cost(usage, _rise(*sides, "costUSD"))
    return found


def _is_new_run(result: Object, earlier: Object) -> bool:
    """Then the totals have not risen by what the turn used."""
    rise = sum(usage["output_tokens"] for usage in _by_model(result, earlier).values())
    used = tokens_in(_object(result, "usage"), "output_tokens") or 0
    return _rise(result, earlier, "total_cost_usd") < 0 or ("modelUsage" in result and rise < used)


def topped_up(
    calls: list[ModelCall], turn_id: str, result: Object, earlier: Object
) -> list[ModelCall]:
    """Lines have only a reply's first count. What the result adds goes to the last calls."""
    earlier = {} if _is_new_run(result, earlier) else earlier
    by_model = _by_model(result, earlier)
    own = [call for call in calls if call.thread_id == MAIN]
    if not own:
        dearest = max(by_model, key=lambda model: cost_in(by_model[model]) or 0, default=None)
        own = [ModelCall(turn_id, turn_id, model=dearest)]
        calls = calls + own
    _top_up(
        own[-1], own, anthropic_spending(_object(result, "usage"), own[-1].model)[0].usage or {}
    )
    unshared = _rise(result, earlier, "total_cost_usd")
    for name, usage in by_model.items():
        model = name.partition("[")[0]  # Such as `[1m]`, for a larger context.
        alike = [call for call in calls if call.model in (model, name)]
        if (
            not alike
            and usage["output_tokens"] > 0
            and own[-1].model in {each.partition("[")[0] for each in by_model}
        ):
            # The client also asks a model for titles and the like, and prints no line of that.
            alike = [ModelCall(f"{turn_id}/{model}", turn_id, model=model, is_aside=True)]
            _top_up(alike[0], alike, usage)
            calls = calls + alike
        helpers = [call for call in alike if call.thread_id != MAIN]
        # After a resume the totals hold earlier runs too, and then the prompts do not match.
        asked = tokens_in(summed([call.usage for call in alike]), "input_tokens")
        if helpers and usage["input_tokens"] == asked:
            _top_up(helpers[-1], alike, {"output_tokens": usage["output_tokens"]})
        if alike and own[-1] not in alike and (cost := cost_in(usage)):
            alike[-1].usage, unshared = with_cost(alike[-1].usage, cost), unshared - cost
    if isinstance(result.get("total_cost_usd"), int | float):
        own[-1].usage = with_cost(own[-1].usage, unshared)
    return calls


def _top_up(last: ModelCall, calls: list[ModelCall], total: Object) -> None:
    counted = summed([call.usage for call in calls]) or {}
    missing = {name: total[name] - counted.get(name, 0) for name in TOKEN_COUNTS if name in total}
    last.usage = summed([last.usage, {name: max(count, 0) for name, count in missing.items()}])
