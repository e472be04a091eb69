"""The public tables, from the rows of one history or of thousands. Saved rows count once."""

from collections.abc import Callable

import polars as pl

from replayscope.analysis.columns import Columns
from replayscope.analysis.history_rows import HistoryRows
from replayscope.analysis.schemas import SCHEMAS, SPENT, check_table
from replayscope.core.model.events import FINAL_STATUSES
from replayscope.core.model.usage import PROMPT_COUNTS
from replayscope.core.query.history import History
from replayscope.present.prices import own_prices

RowsOf = Callable[[str], pl.LazyFrame]
SUMMARY_ROWS = (
    "sources",
    "turns",
    "threads",
    "model_calls",
    "message_keys",
    "tool_calls",
    "findings",
)
_TURN = ["session_id", "turn_id"]
_THREAD = ["session_id", "thread_id"]
# Logs that were resumed apart share a session's id and its first numbers, but no later turn.
_MESSAGE = ["session_id", "sequence", "thread_id", "turn_id"]
_KEYS = {
    "messages": _MESSAGE,
    "message_keys": _MESSAGE,
    "blocks": [*_MESSAGE, "position"],
    "drafts": [*_TURN, "attempt", "seq"],
}
_COUNTS = ("retries", "resyncs", "reconnects", "discarded_chars")


def total(name: str) -> pl.Expr:
    """A sum that stays null when nothing is known."""
    summed = pl.col(name).sum().round(12)  # Or a cost would depend on the order of adding.
    return pl.when(pl.col(name).count() > 0).then(summed).alias(name)


def unite(name: str, rows_of: RowsOf) -> pl.LazyFrame:
    check_table(name)
    return as_published(name, _united(name, rows_of))


def count_saved(rows_of: RowsOf) -> pl.LazyFrame:
    return rows_of("message_keys").unique(_MESSAGE).select(pl.len())


def needs_no_uniting(name: str, rows: pl.LazyFrame) -> bool:
    """Whether these rows are the table as they stand, as those of one session mostly are."""
    if name not in ("messages", "blocks"):
        return name in ("previews", "frames")
    numbers = [key for key in _KEYS[name] if key not in ("thread_id", "turn_id")]
    keys = rows.select(numbers).collect()
    return keys.equals(keys.sort(numbers)) and keys.n_unique() == len(keys)


def as_published(name: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(list(SCHEMAS[name])).cast(SCHEMAS[name])


def _united(name: str, rows_of: RowsOf) -> pl.LazyFrame:
    if name == "sessions":
        return _sessions(rows_of)
    if name == "turns":
        return _turns(rows_of)
    if name == "threads":
        return _threads(rows_of)
    if name == "model_calls":
        return _model_calls(rows_of)
    rows = rows_of(name)
    if name == "changes":
        is_read = pl.col("revision").is_null()
        stamp = pl.when(is_read).then(pl.struct("status", "occurred_at")).alias("read")
        merged = rows.with_columns(stamp).group_by(*_TURN, "revision", "read", maintain_order=True)
        return merged.agg(pl.all().drop_nulls().first())
    if name == "tool_calls":
        keys = _KEYS["blocks"]
        best_first = rows.sort(
            pl.col("answered_at", "is_error").is_null(),
            pl.col("status") == "running",
            maintain_order=True,
        )
        return best_first.unique(keys, keep="first").sort(keys)
    return rows.unique(_KEYS[name], keep="first").sort(_KEYS[name]) if name in _KEYS else rows


def _model_calls(rows_of: RowsOf) -> pl.LazyFrame:
    """A call counts once however many files copy it: in the session that ended first."""
    ends = rows_of("message_keys").group_by("session_id").agg(end=pl.col("created_at").max())
    is_own = pl.col("model_call_id").str.starts_with(pl.col("session_id") + "/")
    is_whole_turn = pl.col("model_call_id") == pl.format("{}/{}", "session_id", "turn_id")
    # Some servers give many replies one id, but a true copy has the same prompt too.
    prompt = pl.when(~is_own).then(pl.struct("served_model", *PROMPT_COUNTS)).alias("prompt")
    tokens = pl.sum_horizontal(*PROMPT_COUNTS, "output_tokens")
    unpriced = pl.when(pl.col("cost").is_null()).then(tokens).otherwise(0)
    return (
        rows_of("model_calls")
        .with_row_index("order")
        .filter(
            ~is_whole_turn | is_own.all().over(_TURN)
        )  # An old export's sums give way to calls.
        .with_columns(prompt, unpriced_tokens=unpriced)
        .join(ends, "session_id", "left")
        .sort(
            "output_tokens",
            "end",
            "session_id",
            "order",
            descending=[True, False, False, False],
            nulls_last=True,
        )
        .unique(["model_call_id", "prompt"], keep="first")
        .sort("session_id", "order")
    )


def _counted_calls(rows_of: RowsOf, keys: list[str]) -> pl.LazyFrame:
    calls = _united("tool_calls", rows_of).group_by(keys)
    return calls.agg(tool_calls=pl.len(), tool_errors=pl.col("is_error").sum())


def _threads(rows_of: RowsOf) -> pl.LazyFrame:
    named = rows_of("threads").with_row_index("order").group_by(_THREAD)
    said = _united("message_keys", rows_of).group_by(_THREAD)
    spent = _model_calls(rows_of).group_by(_THREAD).agg(*map(total, SPENT), model_calls=pl.len())
    times = pl.col("created_at")
    return (
        named.agg(pl.col("order", "parent_thread_id", "call_id", "title").drop_nulls().first())
        .join(
            said.agg(messages=pl.len(), started_at=times.min(), ended_at=times.max()),
            _THREAD,
            "left",
        )
        .join(_counted_calls(rows_of, _THREAD), _THREAD, "left")
        .join(spent, _THREAD, "left")
        .with_columns(pl.col("messages", "tool_calls", "tool_errors", "model_calls").fill_null(0))
        .sort("session_id", "order")
    )


def _turns(rows_of: RowsOf) -> pl.LazyFrame:
    rows = rows_of("turns").with_row_index("order")
    is_open = ~pl.col("status").is_in(list(FINAL_STATUSES)).fill_null(False)
    is_open &= pl.col("ended_at").is_null()
    greatest = ("attempts", *_COUNTS)
    merged = (
        rows.sort(is_open, maintain_order=True)
        .group_by(_TURN)
        .agg(pl.exclude(greatest).drop_nulls().first(), pl.col(greatest).max())
    )
    said = (
        _united("message_keys", rows_of)
        .group_by(_TURN)
        .agg(
            messages=pl.len(),
            first_sequence=pl.col("sequence").min(),
            agent=pl.col("agent").drop_nulls().first(),
        )
    )
    called = _counted_calls(rows_of, _TURN)
    metadata = (
        rows_of("sources").group_by("session_id").agg(pl.col("metadata").drop_nulls().first())
    )
    counted = ("messages", "tool_calls", "tool_errors")
    return (
        merged.drop(*counted, "first_sequence", "agent", "metadata", *SPENT)
        .join(_model_calls(rows_of).group_by(_TURN).agg(map(total, SPENT)), _TURN, "left")
        .join(said, _TURN, "left")
        .join(called, _TURN, "left")
        .join(metadata, "session_id", "left")
        .sort("order")
        .with_columns(
            pl.col(counted).fill_null(0),
            place=pl.col("first_sequence").forward_fill().over("session_id"),
        )
        .sort("session_id", "place", "order")
        .with_columns(number=pl.int_range(1, pl.len() + 1).over("session_id"))
    )


def _sessions(rows_of: RowsOf) -> pl.LazyFrame:
    sources = (
        rows_of("sources")
        .group_by("session_id")
        .agg(
            pl.col("format", "user", "metadata", "project", "branch").drop_nulls().first(),
            total("reconnects"),
            files=pl.col("file"),
        )
    )
    summed = ("retries", "resyncs", "discarded_chars", *SPENT)
    turns = (
        _turns(rows_of)
        .group_by("session_id")
        .agg(
            *map(total, summed),
            turns=pl.len(),
            failed_turns=(pl.col("status") == "failed").sum(),
            first_change=pl.min_horizontal("queued_at", "started_at").min(),
            last_change=pl.col("ended_at").max(),
        )
    )
    said = (
        _united("message_keys", rows_of)
        .group_by("session_id")
        .agg(
            messages=pl.len(),
            agent=pl.col("agent").drop_nulls().first(),
            first_message=pl.col("created_at").min(),
            last_message=pl.col("created_at").max(),
        )
    )
    called = _counted_calls(rows_of, ["session_id"])
    found = (
        rows_of("findings")
        .group_by("session_id")
        .agg(
            errors=(pl.col("severity") == "error").sum(),
            warnings=(pl.col("severity") == "warning").sum(),
        )
    )
    for part in (turns, said, called, found):
        sources = sources.join(part, "session_id", "left")
    counts = (
        "turns",
        "failed_turns",
        "messages",
        "tool_calls",
        "tool_errors",
        "errors",
        "warnings",
    )
    return sources.with_columns(
        pl.col(counts).fill_null(0),
        started_at=pl.min_horizontal("first_change", "first_message"),
        ended_at=pl.max_horizontal("last_change", "last_message"),
    ).sort("session_id")


class HistoryTables:
    """The tables of one history at one length, sharing their rows."""

    def __init__(self, history: History) -> None:
        self.frames = len(history)
        self._rows = HistoryRows(history, own_prices())
        self._built: dict[str, pl.DataFrame] = {}

    def _rows_of(self, name: str) -> pl.LazyFrame:
        if name not in self._built:
            columns = Columns(name)
            columns.add(self._rows)
            self._built[name] = columns.frame()
        return self._built[name].lazy()

    def table(self, name: str) -> pl.DataFrame:
        if name in ("messages", "blocks"):  # Already unique and in order, and dear to copy.
            return as_published(name, self._rows_of(name)).collect()
        return unite(name, self._rows_of).collect()
