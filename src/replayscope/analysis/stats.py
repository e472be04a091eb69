"""Turns, failures, tokens, cost and latencies, summed over a scan."""

from datetime import datetime

import polars as pl
import polars.selectors as cs

from replayscope.analysis.scan import Scan
from replayscope.analysis.schemas import SPENT
from replayscope.analysis.tables import total
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.model.events import MAIN

LATENCIES = ("queue_time", "time_to_first_preview", "duration")
GROUPS = (
    "session_id",
    "agent",
    "served_model",
    "status",
    "error_code",
    "day",
    "project",
    "branch",
    "tool",
    "thread",
    "folder",
)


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
        "sessions": pl.concat(each["session_id"] for each in (turns, calls, spent)).n_unique(),
        "turns": len(turns),
        "statuses": _counts(turns, "status"),
        "errors": _counts(turns, "error_code"),
        **sums,
        "seconds": turns.select(map(_spread, LATENCIES)).row(0, named=True),
        "tools": tools.sort("calls", "name", descending=[True, False]).to_dicts(),
    }


TURN = ["session_id", "turn_id"]
BEGAN_AT = pl.coalesce("queued_at", "started_at", "ended_at")


def with_group(scan: Scan, turns: pl.LazyFrame, by: str, zone: str = "UTC") -> pl.LazyFrame:
    """Turns, with their value of `by` as `group`."""
    if by.startswith("metadata."):
        key = by.removeprefix("metadata.")
        group = pl.col("metadata").str.json_decode(pl.Struct({key: pl.String})).struct.field(key)
    elif by not in GROUPS or by in ("tool", "thread"):
        known = ", ".join(each for each in GROUPS if each != by)
        raise ReplayscopeError(f"cannot group by {by}: use {known} or metadata.KEY")
    elif by in ("project", "branch", "folder"):
        parent = pl.col("files").list.first().str.replace(r"[/\\]?[^/\\]*$", "").replace("", ".")
        sessions = scan.table("sessions").select("session_id", "project", "branch", folder=parent)
        turns, group = turns.join(sessions, "session_id", "left"), pl.col(by)
    else:
        group = _day(BEGAN_AT, zone) if by == "day" else pl.col(by)
    return turns.with_columns(group=group.fill_null("(none)"))


def _day(time: pl.Expr, zone: str) -> pl.Expr:
    return time.dt.convert_time_zone(zone).dt.date().cast(pl.String)


def _within(time: pl.Expr, since: datetime | None, until: datetime | None) -> pl.Expr:
    return (time >= since if since else pl.lit(True)) & (time < until if until else pl.lit(True))


def statistics(
    scan: Scan, by: str | None, since: datetime | None, until: datetime | None, zone: str
) -> Object:
    """With `by`, one summary for each of its values. Tokens go by the time of their own call."""
    turns, calls, spent = pl.collect_all(map(scan.table, ("turns", "tool_calls", "model_calls")))
    if by == "thread":  # A sub-agent has calls and tokens of its own, but no turns.
        turns = turns.with_columns(group=pl.lit(MAIN))
    elif by and by != "tool":
        turns = with_group(scan, turns.lazy(), by, zone).collect()
    told = turns.select(*TURN, cs.matches("^group$"), turn_at=BEGAN_AT)
    spent_at = pl.coalesce("ended_at", "sent_at", "turn_at")
    spent = spent.join(told, TURN, "left").filter(_within(spent_at, since, until))
    calls = calls.join(told, TURN, "left").filter(
        _within(pl.coalesce("called_at", "turn_at"), since, until)
    )
    turns = turns.filter(_within(BEGAN_AT, since, until))
    if by is None:
        whole = {} if since or until else {"sessions": len(scan), "messages": scan.count_messages()}
        return _summary(turns, calls, spent) | whole
    if by == "tool":
        return {str(tool["name"]): tool for tool in _summary(turns, calls, spent)["tools"]}
    if by in ("served_model", "day"):  # A turn may span several, and each is given its own tokens.
        spent = spent.with_columns(group=_day(spent_at, zone) if by == "day" else pl.col(by))
    elif by in ("session_id", "thread"):
        own = pl.col(by if by == "session_id" else "thread_id")
        calls, spent = calls.with_columns(group=own), spent.with_columns(group=own)
    wholes = [
        rows.with_columns(pl.col("group").fill_null("(none)")) for rows in (turns, calls, spent)
    ]
    parts = [rows.partition_by("group", as_dict=True) for rows in wholes]
    return {
        value[0]: _summary(*(p.get(value, w.clear()) for p, w in zip(parts, wholes, strict=True)))
        for value in sorted(set().union(*parts))
    }
