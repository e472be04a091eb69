"""Whether one set of sessions is worse than another. `docs/sets.md` explains the method."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from replayscope.core.model.events import FINAL_STATUSES
from replayscope.core.model.usage import PROMPT_COUNTS

Array = np.ndarray[Any, Any]
Verdict = Literal["worse", "better", "unclear"]
Unit = Literal["seconds", "share", "count", "dollars"]
FEWEST_SESSIONS = 10
_MOST_UNPRICED = 0.05
_FALSE_ALARMS, _EXAMPLES = 0.025, 3
_SHUFFLES, _SHUFFLES_AT_A_TIME = 2000, 200


class Side(NamedTuple):
    turns: pl.DataFrame
    calls: pl.DataFrame


class Measure(NamedTuple):
    """`low` and `high` bound `after - before`. They are None with too little data."""

    name: str
    before: float | None
    after: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    unit: Unit
    examples: list[str]
    """The sessions that best show it, if it is worse."""


class _Sample(NamedTuple):
    """Values, each with the number of its session. Those of the side before come first."""

    name: str
    unit: Unit
    quantile: float | None
    values: Array
    sessions: np.ndarray[Any, Any]

    def summary(self, values: Array) -> float | None:
        if not len(values):
            return None
        return float(values.mean() if self.quantile is None else np.quantile(values, self.quantile))

    def sums(self, count: int) -> tuple[Array, Array]:
        """For each session, a sum and a count. A quantile is judged by the share above it."""
        edge = self.summary(self.values) or 0.0
        weights = self.values if self.quantile is None else self.values > edge
        return np.bincount(self.sessions, weights, count), np.bincount(
            self.sessions, None, count
        ) * 1.0


def _samples(turns: pl.DataFrame, calls: pl.DataFrame) -> Iterator[_Sample]:
    def seconds(name: str) -> pl.Expr:
        return pl.col(name).dt.total_microseconds() / 1e6

    def sample(
        rows: pl.DataFrame, name: str, unit: Unit, value: pl.Expr, quantile: float | None = None
    ) -> _Sample:
        known = rows.select("unit", value=value.cast(pl.Float64)).drop_nulls()
        return _Sample(name, unit, quantile, known["value"].to_numpy(), known["unit"].to_numpy())

    for name in ("duration", "time_to_first_preview", "queue_time"):
        yield from (
            sample(turns, f"{name}_p{p}", "seconds", seconds(name), p / 100) for p in (50, 95)
        )
    status, prompt = pl.col("status"), pl.col(PROMPT_COUNTS)
    yield sample(
        turns,
        "failure_rate",
        "share",
        pl.when(status.is_in(list(FINAL_STATUSES))).then(status == "failed"),
    )
    yield sample(turns, "retry_rate", "share", pl.col("retries") > 0)
    yield sample(calls, "tool_error_rate", "share", pl.col("is_error"))
    yield sample(turns, "vanished_chars_per_turn", "count", pl.col("discarded_chars"))
    tokens_in = pl.when(pl.any_horizontal(prompt.is_not_null())).then(pl.sum_horizontal(prompt))
    yield sample(turns, "tokens_in_per_turn", "count", tokens_in)
    yield sample(turns, "tokens_out_per_turn", "count", pl.col("output_tokens"))
    yield sample(
        turns, "cost_per_turn", "dollars", pl.when(pl.col("unpriced_tokens") == 0).then("cost")
    )
    for (tool,), own in sorted(calls.drop_nulls("name").partition_by("name", as_dict=True).items()):
        yield sample(own, f"tool_error_rate:{tool}", "share", pl.col("is_error"))
        yield sample(own, f"tool_latency_p50:{tool}", "seconds", seconds("latency"), 0.5)


def _moments(sums: Array, counts: Array) -> Array:
    return np.stack([sums, counts, sums * sums, sums * counts, counts * counts, counts > 0], -1)


def _mean_and_variance(moments: Array) -> tuple[Array, Array]:
    """Of a ratio of sums over sessions, which allows for turns of one session being alike."""
    total, count, squares, cross, count_squares, sessions = np.moveaxis(moments, -1, 0)
    mean = total / count
    spread = np.maximum(0, squares - 2 * mean * cross + mean * mean * count_squares)
    return mean, spread / count**2 * sessions / (sessions - 1)


def _scores(before: Array, after: Array) -> Array:
    (one, its_variance), (other, variance) = map(_mean_and_variance, (before, after))
    # Values that never vary still differ by rounding, and that is no evidence.
    floor = (1e-9 * (np.abs(one) + np.abs(other))) ** 2 + 1e-300
    return np.asarray(np.nan_to_num((other - one) / np.sqrt(its_variance + variance + floor)))


def _critical_score(moments: Array, split: int) -> float:
    """What the largest score of all measures seldom reaches when sessions change sides by lot."""
    flat, whole = moments.reshape(len(moments), -1), moments.sum(0)

    chance, is_before = np.random.default_rng(0), np.arange(len(flat)) < split

    def largest() -> Array:
        chosen = chance.permuted(np.tile(is_before, (_SHUFFLES_AT_A_TIME, 1)), axis=1)
        before = (chosen @ flat).reshape(len(chosen), *whole.shape)
        return np.asarray(np.abs(_scores(before, whole - before)).max(-1))

    by_lot = np.concatenate([largest() for _ in range(_SHUFFLES // _SHUFFLES_AT_A_TIME)])
    least = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2)
    return float(max(least, np.quantile(by_lot, 1 - _FALSE_ALARMS, method="higher")))


def _margins(sample: _Sample, count: int, critical: float) -> tuple[float, float]:
    """How far below and above its summary one side's true value may lie."""
    middle = sample.summary(sample.values) or 0.0
    margin = critical * float(np.sqrt(_mean_and_variance(_moments(*sample.sums(count)).sum(0))[1]))
    if sample.quantile is None:
        return margin, margin
    low, high = np.quantile(
        sample.values, np.clip([sample.quantile - margin, sample.quantile + margin], 0, 1)
    )
    return middle - float(low), float(high) - middle


def unpriced_turns(side: Side) -> int:
    return int((side.turns["unpriced_tokens"] > 0).sum())


def compare_sides(before: Side, after: Side) -> list[Measure]:
    names = [
        sorted(set(side.turns["session_id"]) | set(side.calls["session_id"]))
        for side in (before, after)
    ]
    split, count = len(names[0]), len(names[0]) + len(names[1])

    def both(table: int) -> pl.DataFrame:
        units = (pl.DataFrame({"session_id": own}, {"session_id": pl.String}) for own in names)
        return pl.concat(
            side[table].join(own.with_row_index("unit", start), "session_id", maintain_order="left")
            for side, own, start in zip((before, after), units, (0, split), strict=True)
        ).cast({"unit": pl.Int64})

    def is_enough(sample: _Sample) -> bool:
        sessions = np.unique(sample.sessions)
        fewest = FEWEST_SESSIONS * (4 if sample.quantile == 0.95 else 1)
        return bool(min((sessions < split).sum(), (sessions >= split).sum()) >= fewest)

    samples = list(_samples(both(0), both(1)))
    is_priced = all(unpriced_turns(s) <= _MOST_UNPRICED * len(s.turns) for s in (before, after))
    judged = [s for s in samples if is_enough(s) and (is_priced or s.unit != "dollars")]
    with np.errstate(all="ignore"):
        scores, critical = {}, 0.0
        if judged:
            moments = np.stack([_moments(*sample.sums(count)) for sample in judged], 1)
            found = _scores(moments[:split].sum(0), moments[split:].sum(0))
            scores, critical = (
                dict(zip((s.name for s in judged), found, strict=True)),
                _critical_score(moments, split),
            )
        return [
            _measure(each, split, names[1], scores.get(each.name), critical) for each in samples
        ]


def _measure(
    sample: _Sample, split: int, names: list[str], score: float | None, critical: float
) -> Measure:
    is_after, count = sample.sessions >= split, split + len(names)
    sides = [
        sample._replace(values=sample.values[m], sessions=sample.sessions[m])
        for m in (~is_after, is_after)
    ]
    before, after = (side.summary(side.values) for side in sides)
    if score is None or before is None or after is None:
        return Measure(sample.name, before, after, None, None, "unclear", sample.unit, [])
    (was_below, was_above), (below, above) = (_margins(side, count, critical) for side in sides)
    low = after - before - float(np.hypot(below, was_above))
    high = after - before + float(np.hypot(above, was_below))
    if abs(score) <= critical:  # An interval must not claim more than the test does.
        low, high = min(low, 0.0), max(high, 0.0)
    verdict: Verdict = "worse" if low > 0 else "better" if high < 0 else "unclear"
    excess = np.bincount(sides[1].sessions - split, sides[1].values - before, len(names))
    worst = [names[n] for n in np.argsort(-excess, kind="stable")[:_EXAMPLES] if excess[n] > 0]
    return Measure(
        sample.name, before, after, low, high, verdict, sample.unit, worst * (verdict == "worse")
    )
