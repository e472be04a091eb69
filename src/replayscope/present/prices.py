"""What a model call cost: as its server said, or else as estimated from a table of prices."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
lazy from genai_prices.data_snapshot import get_snapshot

from replayscope.capture.files import naming
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.events import ModelCall
from replayscope.core.model.usage import (
    LONG_CACHE_WRITES,
    TOKEN_COUNTS,
    cost_in,
    currency_in,
    prompt_tokens,
    tokens_in,
)
from replayscope.core.wording import clip
from replayscope.present.text import joined

DOLLARS = "USD"
_Price = Annotated[float, msgspec.Meta(ge=0)]
_BEDROCK = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral)\.").match


class _OwnPrices(msgspec.Struct, forbid_unknown_fields=True):
    """Dollars for a million tokens."""

    input_mtok: _Price
    output_mtok: _Price
    cache_read_mtok: _Price | None = None
    cache_write_mtok: _Price | None = None
    cache_write_1h_mtok: _Price | None = None


def own_prices() -> str:
    """The text of the user's file. Workers are given it, since they may not see the variable."""
    path = os.environ.get("REPLAYSCOPE_PRICES")
    if not path:
        return "{}"
    with naming(path):
        _parsed(text := Path(path).expanduser().read_text("utf-8-sig", "replace"))
    return text


@lru_cache(maxsize=4)
def _parsed(text: str) -> dict[str, _OwnPrices]:
    try:
        return msgspec.json.decode(text, type=dict[str, _OwnPrices])
    except ValueError as error:
        raise ReplayscopeError(f"it is not a file of prices: {error}") from None


@lru_cache(maxsize=1024)
def _listed(model: str) -> Any:
    provider, _, name = model.rpartition("/")
    gateway = "openrouter" if provider else "aws" if _BEDROCK(model) else None
    for its_name, its_provider in ((name, provider or None), (model, gateway)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(its_name, None, its_provider, None)[1]
    return None


def _rate(prices: object, names: str, prompt: int) -> float | None:
    """The first that it has. `calc_price` would take longer than reading the call does."""
    price = next((p for n in names.split() if (p := getattr(prices, n, None)) is not None), None)
    if price is None or not hasattr(price, "tiers"):
        return None if price is None else float(price)
    return float(next((t.price for t in price.tiers[::-1] if prompt > t.start), price.base))


_RATES = (
    "input_mtok",
    "output_mtok",
    "cache_write_mtok input_mtok",
    "cache_read_mtok input_mtok",
    "cache_write_1h_mtok cache_write_mtok input_mtok",
)


def cost_of(call: ModelCall, own: str) -> tuple[float, str] | None:
    """With its currency. `own` is from `own_prices`."""
    usage = call.usage
    if usage and (stated := cost_in(usage)) is not None:
        return stated, currency_in(usage)
    if not (usage and call.model):
        return None
    prices: object = _parsed(own).get(call.model)
    if prices is None and (listed := _listed(call.model)):
        prices = listed.get_prices(call.sent_at or call.ended_at or datetime.now(UTC))
    counts = [tokens_in(usage, name) or 0 for name in (*TOKEN_COUNTS[:4], LONG_CACHE_WRITES)]
    counts[2] = max(0, counts[2] - counts[4])
    # A turn's sum says nothing of the size of one prompt, on which a tier depends.
    is_a_sum = (tokens_in(usage, "model_calls") or 1) > 1
    prompt = call.context_tokens or (0 if is_a_sum else prompt_tokens(usage) or 0)
    total = 0.0
    for count, names in zip(counts, _RATES, strict=True):
        rate = _rate(prices, names, prompt) if count or names == _RATES[0] else 0.0
        if rate is None:
            return None
        total += count * rate
    return total / 1e6, DOLLARS


class Bill(NamedTuple):
    sums: dict[str, float]
    """By currency. They are never added together."""
    unpriced_tokens: int

    def __str__(self) -> str:
        sums = " + ".join(f"{cost:,.4f} {clip(name, 12)}" for name, cost in self.sums.items())
        return joined(sums, self.unpriced_tokens and f"{self.unpriced_tokens:,} tokens unpriced")


def bill_of(calls: Iterable[ModelCall]) -> Bill:
    sums: dict[str, float] = {}
    own, unpriced = own_prices(), 0
    for call in calls:
        if cost := cost_of(call, own):
            sums[cost[1]] = sums.get(cost[1], 0) + cost[0]
        else:
            unpriced += (prompt_tokens(call.usage) or 0) + (
                tokens_in(call.usage, "output_tokens") or 0
            )
    return Bill(sums, unpriced)
