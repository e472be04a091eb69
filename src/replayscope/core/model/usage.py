"""Token counts and cost. The three input counts never overlap, and reasoning is part of output."""

from collections.abc import Sequence

from replayscope.core.json_values import Object

PROMPT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
TOKEN_COUNTS = (PROMPT_COUNTS[0], "output_tokens", *PROMPT_COUNTS[1:], "reasoning_tokens")
LONG_CACHE_WRITES = "cache_creation_1h_input_tokens"
"""The part of the cache writes that is kept for an hour, and costs more."""


def tokens_in(usage: Object | None, name: str) -> int | None:
    count = usage.get(name) if usage else None
    return count if type(count) is int else None


def prompt_tokens(usage: Object | None) -> int | None:
    """The whole prompt, cached tokens included."""
    known = [count for name in PROMPT_COUNTS if (count := tokens_in(usage, name)) is not None]
    return sum(known) if known else None


def cost_in(usage: Object | None) -> float | None:
    cost = usage.get("estimated_cost") if usage else None
    total = cost.get("total") if isinstance(cost, dict) else None
    return float(total) if isinstance(total, int | float) else None


def currency_in(usage: Object) -> str:
    """The formats that give a cost without one all price in dollars."""
    return str(usage["estimated_cost"].get("currency") or "USD")


def with_cost(usage: Object | None, dollars: float) -> Object:
    return {**(usage or {}), "estimated_cost": {"total": dollars, "currency": "USD"}}


def summed(usages: Sequence[Object | None]) -> Object | None:
    known = [usage for usage in usages if usage]
    if len(known) < 2:
        return known[0] if known else None
    total: Object = {}
    for usage in known:
        for name in (*TOKEN_COUNTS, LONG_CACHE_WRITES):
            if type(count := usage.get(name)) is int:
                total[name] = total.get(name, 0) + count
    costs = [cost for cost in map(cost_in, known) if cost is not None]
    return with_cost(total, sum(costs)) if costs else total
