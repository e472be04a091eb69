"""Each provider's way of counting tokens, as our own disjoint counts."""

import re
from typing import Any, NamedTuple

from msgspec import Struct, structs

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import ModelCall
from replayscope.core.model.usage import (
    LONG_CACHE_WRITES,
    TOKEN_COUNTS,
    prompt_tokens,
    summed,
    with_cost,
)

_LONG_WRITES = "cache_creation.ephemeral_1h_input_tokens"
_NUMERAL = re.compile(r"[0-9]+(?:\.[0-9]+)?").fullmatch


class Spending(NamedTuple):
    usage: Object | None
    context_tokens: int | None = None
    model: str | None = None
    """Set where it is not the model that gave the answer."""

    def beside(self, call: ModelCall) -> ModelCall:
        key, own_id = f"{call.key}/{self.model}", call.id and f"{call.id}/{self.model}"
        return structs.replace(
            call,
            key=key,
            id=own_id,
            model=self.model,
            usage=self.usage,
            context_tokens=None,
            is_aside=True,
        )


def _number(usage: Any, paths: str) -> Any:
    """The first of these dotted paths to hold a number other than 0; else 0 or None."""
    found = None
    for path in paths.split():
        value = usage
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if type(value) is str and _NUMERAL(value):
            value = float(value)
        if type(value) in (int, float) and 0 <= value < 2**53:
            found = found or value
    return found


def _count(usage: Any, paths: str) -> int | None:
    number = _number(usage, paths)
    return None if number is None else int(number)


def _anthropic_counts(usage: Object) -> Object:
    counts = {name: usage[name] for name in TOKEN_COUNTS if type(usage.get(name)) is int}
    if (
        not {"input_tokens", "output_tokens"} <= counts.keys()
    ):  # A gateway may write `5.0` or `"5"`.
        counts = {name: n for name in TOKEN_COUNTS if (n := _count(usage, name)) is not None}
    if usage.get("cache_creation") and (n := _count(usage, _LONG_WRITES)):
        counts[LONG_CACHE_WRITES] = n
    if usage.get("output_tokens_details"):
        thinking = _count(usage, "output_tokens_details.thinking_tokens")
        counts |= {} if thinking is None else {"reasoning_tokens": thinking}
    return counts


def anthropic_spending(usage: Object, model: str | None) -> list[Spending]:
    """The totals leave out a compaction, an advisor, and a model that declined."""
    total = _anthropic_counts(usage)
    if not usage.get("iterations"):
        return [Spending(total or None)]
    own, compactions = [], []
    others: dict[str | None, list[Object]] = {}
    iterations = objects_in(usage["iterations"])
    has_fallback = any(each.get("type") == "fallback_message" for each in iterations)
    for each in iterations:
        kind, its_model, counts = (
            each.get("type"),
            string_field(each, "model"),
            _anthropic_counts(each),
        )
        if kind == "compaction":
            compactions.append(counts)
        elif kind == "advisor_message" or (
            has_fallback and kind == "message" and its_model != model
        ):
            others.setdefault(its_model, []).append(counts)
        else:
            own.append(counts)
    listed = summed(own) or {}
    everything = summed([listed, *(each for counts in others.values() for each in counts)]) or {}
    is_inclusive = bool(others) and total.get("output_tokens") == everything.get("output_tokens")
    if is_inclusive or listed.get("output_tokens", 0) > total.get("output_tokens", 0):
        total |= listed
    context = prompt_tokens(own[-1] if own else None) or prompt_tokens(total)
    return [
        Spending(summed([total, *compactions]), context),
        *(Spending(summed(counts), None, name) for name, counts in others.items()),
    ]


CACHE_READS = (
    "prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens cached_tokens "
    "prompt_cache_hit_tokens cache_read_input_tokens num_cached_tokens "
    "prompt_token_details.cached_tokens prompt_tokens_details.cache_read_input_tokens"
)
CACHE_WRITES = (
    "prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
    "cache_creation_input_tokens prompt_tokens_details.cache_creation_input_tokens "
    "prompt_tokens_details.cache_creation_tokens prompt_tokens_details.created_cache_tokens "
    "prompt_tokens_details.caching_tokens cache_write_tokens"
)
REASONING = (
    "completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens "
    "reasoning_tokens"
)
_DOLLARS = "cost cost.total_cost estimated_cost"


def openai_spending(usage: Object) -> list[Spending]:
    """OpenAI counts cached tokens inside the prompt. Each imitator has names of its own."""
    prompt, output = (
        _count(usage, "prompt_tokens input_tokens"),
        _count(usage, "completion_tokens output_tokens"),
    )
    read, written, reasoning = (
        _count(usage, paths) for paths in (CACHE_READS, CACHE_WRITES, REASONING)
    )
    total, fresh = _count(usage, "total_tokens") or 0, prompt
    beyond = total - (prompt or 0) - (output or 0)
    cached = (read or 0) + (written or 0)
    if prompt is not None and not (cached and beyond == cached):
        # Gateways to Anthropic may leave some of them out of the prompt, as it does.
        fresh = next(rest for rest in (prompt - cached, prompt - (read or 0), prompt) if rest >= 0)
    if output is not None and prompt is not None:
        if beyond > 0 and beyond != cached and reasoning in (None, 0, beyond):
            output, reasoning = output + beyond, beyond
        elif reasoning and reasoning > output and not total:
            output += reasoning
    counts = dict(zip(TOKEN_COUNTS, (fresh, output, written, read, reasoning), strict=True))
    known = {name: count for name, count in counts.items() if count is not None}
    dollars, ticks = _number(usage, _DOLLARS), _number(usage, "cost_in_usd_ticks")
    if dollars is not None or ticks is not None:
        known = with_cost(known, ticks / 1e10 if dollars is None else dollars)
    return [Spending(known or None)]


def _counts_within(usage: Object) -> Object:
    """The AI SDK's and AG-UI's names. As with OpenAI, the prompt includes what was cached."""
    named = {
        "input_tokens": "inputTokens promptTokens input_tokens prompt_tokens",
        "output_tokens": "outputTokens completionTokens output_tokens completion_tokens",
        "cached_tokens": f"cachedInputTokens inputTokenDetails.cacheReadTokens {CACHE_READS}",
        "cache_write_tokens": "cacheWriteInputTokens inputTokenDetails.cacheWriteTokens",
        "reasoning_tokens": f"reasoningTokens outputTokenDetails.reasoningTokens {REASONING}",
    }
    return openai_spending({n: _count(usage, paths) for n, paths in named.items()})[0].usage or {}


def by_model(usages: list[Object]) -> list[Spending]:
    listed: dict[str | None, list[Object]] = {}
    for usage in usages:
        listed.setdefault(string_field(usage, "model"), []).append(_counts_within(usage))
    return [Spending(summed(counts), None, model) for model, counts in listed.items()]


class GeminiUsage(Struct, gc=False, rename="camel"):
    prompt_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None

    @property
    def has_counts(self) -> bool:
        return any(structs.astuple(self))


def gemini_spending(usage: GeminiUsage) -> list[Spending]:
    """Zeros are left out. Thoughts are not in the output, nor a tool's pages in the prompt."""
    prompt, fetched, cached, said, thoughts = _sound_counts(usage)
    known = {
        "input_tokens": max(0, prompt - cached) + fetched,
        "output_tokens": said + thoughts,
        "cache_read_input_tokens": cached,
        "reasoning_tokens": thoughts,
    }
    return [Spending(known, prompt or None)]


class CodexUsage(Struct, gc=False):
    """`total_tokens` is left out, since it may be only an estimate of size."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cached_input_tokens: int | None = 0
    cache_write_input_tokens: int | None = 0
    reasoning_output_tokens: int | None = 0


def codex_spending(usage: CodexUsage) -> Spending:
    prompt, output, read, written, reasoning = _sound_counts(usage)
    known = {
        "input_tokens": max(0, prompt - read - written),
        "output_tokens": output,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        "reasoning_tokens": reasoning,
    }
    return Spending(known, prompt or None)


def _sound_counts(usage: Struct) -> list[int]:
    return [count if count and 0 < count < 2**53 else 0 for count in structs.astuple(usage)]
