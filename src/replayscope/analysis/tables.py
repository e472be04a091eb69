"""The public tables, from the pieces of one history or of thousands. Saved rows count once."""

from collections.abc import Callable

import polars as pl

from replayscope.analysis.history_rows import Columns, Pieces
from replayscope.analysis.schemas import SCHEMAS, check_table
from replayscope.core.model.events import FINAL_STATUSES
from replayscope.core.query.history import History
from replayscope.core.query.turns import TOKEN_COUNTS

Piece = Callable[[str], pl.LazyFrame]
SUMMARY_PIECES = ("sources", "turns", "message_keys", "tool_calls", "findings")
_TURN = ["session_id", "turn_id"]
_KEYS = {
    "messages": ["session_id", "sequence"],
    "message_keys": ["session_id", "sequence"],
    "blocks": ["session_id", "sequence", "position"],
    "drafts": [*_TURN, "attempt", "seq"],
}
_COUNTS = ("retries", "resyncs", "reconnects", "discarded_chars")


def total(name: str) -> pl.Expr:
    """A sum that stays null when nothing is known."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name)


def unite(name: str, piece: Piece) -> pl.LazyFrame:
    check_table(name)
    return _as_published(name, _united(name, piece))


def _as_published(name: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(list(SCHEMAS[name])).cast(SCHEMAS[name])


def _united(name: str, piece: Piece) -> pl.LazyFrame:
    if name == "sessions":
        return _sessions(piece)
    if name == "turns":
        return _turns(piece)
    rows = piece(name)
    if name == "changes":
        is_read = pl.col("revision").is_null()
        stamp = pl.when(is_read).then(pl.struct("status", "occurred_at")).alias("read")
        merged = rows.with_columns(stamp).group_by(*_TURN, "revision", "read", maintain_order=True)
        return merged.agg(pl.all().drop_nulls().first())
    if name == "tool_calls":
        keys = ["session_id", "sequence", "position"]
        best_first = rows.sort(
            pl.col("answered_at", "is_error").is_null(),
            pl.col("status") == "running",
            maintain_order=True,
        )
        return best_first.unique(keys, keep="first").sort(keys)
    return rows.unique(_KEYS[name], keep="first").sort(_KEYS[name]) if name in _KEYS else rows


def _turns(piece: Piece) -> pl.LazyFrame:
    rows = piece("turns").with_row_index("order")
    is_open = ~pl.col("status").is_in(list(FINAL_STATUSES)).fill_null(False)
    is_open &= pl.col("ended_at").is_null()
    greatest = ("attempts", *_COUNTS)
    merged = (
        rows.sort(is_open, maintain_order=True)
        .group_by(_TURN)
        .agg(pl.exclude(greatest).drop_nulls().first(), pl.col(greatest).max())
    )
    said = (
        _united("message_keys", piece)
        .group_by(_TURN)
        .agg(
            messages=pl.len(),
            first_sequence=pl.col("sequence").min(),
            agent=pl.col("agent").drop_nulls().first(),
        )
    )
    called = (
        _united("tool_calls", piece)
        .group_by(_TURN)
        .agg(tool_calls=pl.len(), tool_errors=pl.col("is_error").sum())
    )
    metadata = piece("sources").group_by("session_id").agg(pl.col("metadata").drop_nulls().first())
    counted = ("messages", "tool_calls", "tool_errors")
    return (
        merged.drop(*counted, "first_sequence", "agent", "metadata")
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


def _sessions(piece: Piece) -> pl.LazyFrame:
    sources = (
        piece("sources")
        .group_by("session_id")
        .agg(
            pl.col("format", "user", "metadata").drop_nulls().first(),
            total("reconnects"),
            files=pl.col("file"),
        )
    )
    summed = ("retries", "resyncs", "discarded_chars", *TOKEN_COUNTS, "cost")
    turns = (
        _turns(piece)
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
        _united("message_keys", piece)
        .group_by("session_id")
        .agg(
            messages=pl.len(),
            agent=pl.col("agent").drop_nulls().first(),
            first_message=pl.col("created_at").min(),
            last_message=pl.col("created_at").max(),
        )
    )
    called = (
        _united("tool_calls", piece)
        .group_by("session_id")
        .agg(tool_calls=pl.len(), tool_errors=pl.col("is_error").sum())
    )
    found = (
        piece("findings")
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
    """The tables of one history at one length, sharing their pieces."""

    def __init__(self, history: History) -> None:
        self.frames = len(history)
        self._pieces = Pieces(history)
        self._built: dict[str, pl.DataFrame] = {}

    def _piece(self, name: str) -> pl.LazyFrame:
        if name not in self._built:
            columns = Columns(name)
            columns.add(self._pieces.rows(name))
            self._built[name] = columns.frame()
        return self._built[name].lazy()

    def table(self, name: str) -> pl.DataFrame:
        if name in ("messages", "blocks"):  # Already unique and in order, and dear to copy.
            return _as_published(name, self._piece(name)).collect()
        return unite(name, self._piece).collect()
