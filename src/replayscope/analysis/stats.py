"""Turns, failures, tokens, cost and latencies, summed over a scan."""

import polars as pl

from replayscope.analysis.scan import Scan
from replayscope.analysis.schemas import SPENT
from replayscope.analysis.tables import total
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object

LATENCIES = ("queue_time", "time_to_first_preview", "duration")
GROUPS = ("session_id", "agent", "served_model", "status", "error_code")


def _spread(name: str) -> pl.Expr:
    seconds = pl.col(name).dt.total_microseconds() / 1e6
    return pl.struct(p50=seconds.median(), p95=seconds.quantile(0.95), max=seconds.max()).alias(
        name
    )


def _counts(turns: pl.DataFrame, column: str) -> dict[str, int]:
    counted = (
        turns.drop_nulls(column)
        .group_by(column)
        .len()
        .sort("len", column, descending=[True, False])
    )
    return dict(counted.iter_rows())


def _summary(turns: pl.DataFrame, calls: pl.DataFrame, spent: pl.DataFrame) -> Object:
    summed = ("messages", "retries", "resyncs", "discarded_chars")
    sums = turns.select(total(name) for name in summed).row(0, named=True)
    sums |= spent.select(map(total, SPENT)).row(0, named=True)
    tools = calls.group_by("name").agg(
        _spread("latency"), calls=pl.len(), errors=pl.col("is_error").sum()
    )
    return {
        "sessions": turns["session_id"].n_unique(),
        "turns": len(turns),
        "statuses": _counts(turns, "status"),
        "errors": _counts(turns, "error_code"),
        **sums,
        "seconds": turns.select(map(_spread, LATENCIES)).row(0, named=True),
        "tools": tools.sort("calls", "name", descending=[True, False]).to_dicts(),
    }


def statistics(scan: Scan, by: str | None = None) -> Object:
    """With `by`, a column of `turns` or `metadata.KEY`, one summary for each of its values."""
    turns, calls = pl.collect_all([scan.table("turns"), scan.table("tool_calls")])
    if by is None:
        messages = scan.table("sessions").select(pl.col("messages").sum()).collect().item()
        return _summary(turns, calls, turns) | {"sessions": len(scan), "messages": messages}
    if by.startswith("metadata."):
        key = by.removeprefix("metadata.")
        group = pl.col("metadata").str.json_decode(pl.Struct({key: pl.String})).struct.field(key)
    elif by in GROUPS:
        group = pl.col(by)
    else:
        raise ReplayscopeError(f"cannot group by {by}: use {', '.join(GROUPS)} or metadata.KEY")
    # A turn may be served by several models, and each is given the tokens that it spent.
    spent = scan.table("model_calls").collect() if by == "served_model" else turns
    turns_by, spent_by = (
        rows.with_columns(group=group.fill_null("(none)")).partition_by("group", as_dict=True)
        for rows in (turns, spent)
    )
    summaries = {}
    for value in sorted(turns_by.keys() | spent_by.keys()):
        part = turns_by.get(value, turns.clear())
        own_calls = calls.join(part, ["session_id", "turn_id"], "semi")
        summaries[value[0]] = _summary(part, own_calls, spent_by.get(value, spent.clear()))
    return summaries
