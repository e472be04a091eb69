"""Altair charts. The data is summed up first, so a chart stays small for any number of turns."""

from base64 import b64encode
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from replayscope.core.errors import ReplayscopeError
from replayscope.present.text import inert_line
from replayscope.present.waterfall import Bar

Table = pl.DataFrame | pl.LazyFrame
_COLOURS = {
    "muted": "#9aa0a6",
    "assistant": "#9a6bf0",
    "provisional": "#12a5b8",
    "good": "#23a455",
    "warning": "#d98a00",
    "error": "#f04444",
}
_MOST_BUCKETS = 60
_INK = "#808080"
_ANY_THEME: dict[str, Any] = {
    "background": "transparent",
    "view": {"stroke": None},
    "title": {"color": _INK},
    "legend": {"labelColor": _INK, "titleColor": _INK},
    "axis": dict.fromkeys(("labelColor", "titleColor", "domainColor", "tickColor"), _INK)
    | {"gridColor": "#80808040"},
}


class _Chart(alt.Chart):
    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        """Altair's own renderer needs a network, and a notebook that is not trusted drops SVG."""
        spec = self.configure(**_ANY_THEME).to_dict()
        picture = vl_convert.vegalite_to_png(spec, scale=2)
        width = int.from_bytes(picture[16:20]) // 2
        bundle = {
            "image/svg+xml": vl_convert.vegalite_to_svg(spec),
            "image/png": b64encode(picture).decode(),
            "text/plain": str(self.title),
        }
        return bundle, {"image/png": {"width": width}}


def _measure(table: Table, column: str, by: str | None) -> tuple[pl.Expr, bool]:
    """The column as a number, and whether that is of seconds."""
    schema = table.lazy().collect_schema()
    for name in (column, *filter(None, [by])):
        if name not in schema:
            raise ReplayscopeError(f"the table has no column “{name}”, only {', '.join(schema)}")
    if schema[column] == pl.Duration:
        return pl.col(column).dt.total_microseconds() / 1e6, True
    if not schema[column].is_numeric():
        raise ReplayscopeError(f"“{column}” holds neither numbers nor durations")
    return pl.col(column), False


def waterfall_chart(bars: list[Bar], title: str) -> alt.Chart:
    if not bars:
        raise ReplayscopeError("this turn has no times to draw")
    rows = [
        {
            "step": f"{number}. {inert_line(bar.label)}",
            "start": bar.start,
            "end": bar.end,
            "colour": _COLOURS[bar.tone],
        }
        for number, bar in enumerate(bars, 1)
    ]
    chart: alt.Chart = (
        _Chart(pl.DataFrame(rows), title=title, width=560)
        .mark_bar(cornerRadius=2, strokeWidth=1)
        .encode(
            alt.X("start:Q", title="seconds from the start of the turn"),
            alt.X2("end:Q"),
            alt.Y("step:N", sort=None, title=None),
            alt.Color("colour:N", scale=None),
            alt.Stroke("colour:N", scale=None),
            tooltip=["step:N", "start:Q", "end:Q"],
        )
    )
    return chart


def _title(wanted: str, values: pl.Series, column: str) -> str:
    why = ": a drain has no previews" if "preview" in column else ""
    return wanted if values.count() else f"Nothing to draw, since {column} is never known{why}"


def latency(table: Table, column: str = "duration", by: str | None = None) -> alt.Chart:
    """The share of rows that took no longer than each time: one line for each value of `by`."""
    shares = [step / 100 for step in range(101)]
    seconds, _ = _measure(table, column, by)
    curves = (
        table.lazy()
        .drop_nulls(column)
        .group_by(group=pl.col(by) if by else pl.lit("all"))
        .agg(seconds=pl.concat_list(seconds.quantile(share) for share in shares))
        .with_columns(share=pl.lit(shares))
        .explode("seconds", "share")
        .drop_nulls("seconds")
        .sort("group", "share")
        .collect()
    )
    name = column.replace("_", " ")
    chart: alt.Chart = (
        _Chart(
            curves,
            title=_title(f"Distribution of {name}", curves["seconds"], column),
            width=560,
            height=240,
        )
        .mark_line()
        .encode(
            alt.X("seconds:Q", title=f"{name} (s)"),
            alt.Y("share:Q", title="share at or under", axis=alt.Axis(format="%")),
            alt.Color("group:N", title=by),
            tooltip=["group:N", "seconds:Q", "share:Q"],
        )
    )
    return chart


def over_time(turns: Table, column: str = "cost", by: str | None = None) -> alt.Chart:
    """A column of `turns`, by when the turns ended: the sum of numbers, or the median duration."""
    value, is_span = _measure(turns, column, by)
    _measure(turns, column, "ended_at")
    ended = turns.lazy().drop_nulls(["ended_at", column]).collect()
    span = ended.select(
        (pl.col("ended_at").max() - pl.col("ended_at").min()).dt.total_seconds()
    ).item()
    sizes = {"1s": 1, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 21600, "1d": 86400}
    every = next(
        (name for name, size in sizes.items() if (span or 0) / size <= _MOST_BUCKETS), "1w"
    )
    sums = (
        ended.group_by(
            time=pl.col("ended_at").dt.truncate(every), group=pl.col(by) if by else pl.lit("all")
        )
        .agg(total=value.median() if is_span else value.sum())
        .sort("time", "group")
    )
    name = ("median {} (s)" if is_span else "{}").format(column.replace("_", " "))
    chart: alt.Chart = (
        _Chart(
            sums,
            title=_title(f"{name.capitalize()} per {every}", ended[column], column),
            width=560,
            height=200,
        )
        .mark_bar(size=7, opacity=0.7 if is_span and by else 1)
        .encode(
            alt.X("time:T", title="UTC", scale=alt.Scale(type="utc", padding=8)),
            alt.Y("total:Q", title=name, stack=not is_span),
            alt.Color("group:N", title=by),
            tooltip=["group:N", "total:Q"],
        )
    )
    return chart
