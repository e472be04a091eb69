"""The tables of an earlier export, as today's. Release 0.1.0 had no threads and no model calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from replayscope.analysis.schemas import ROW_SCHEMAS, SCHEMAS, SPENT, TABLES
from replayscope.capture.files import naming
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.events import MAIN

LATER_TABLES = ("threads", "model_calls")
LATER_COLUMNS = ("thread_id", "withdrawn_frame", "unpriced_tokens", "project", "branch")


@contextmanager
def table_errors(what: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        raise ReplayscopeError(f"{what}: {str(error).splitlines()[0]}") from None


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.files = {name: folder / f"{name}.parquet" for name in TABLES}
        self.is_current = "thread_id" in self._columns("messages")
        for name in TABLES:
            if self.is_current or name not in LATER_TABLES:
                self._columns(name)

    def _columns(self, name: str) -> list[str]:
        file = self.files[name]
        with naming(file), file.open("rb") as data, table_errors("it is not a whole table"):
            return list(pl.read_parquet_schema(data))

    def table(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.files[name], glob=False)

    def rows(self, name: str) -> pl.LazyFrame:
        """What the histories that it was made of would have given."""
        rows, schema = self._rows(name), ROW_SCHEMAS[name]
        held = rows.collect_schema()
        missing = {
            c: pl.lit(MAIN if c == "thread_id" else None, t)
            for c, t in schema.items()
            if c not in held
        }
        return rows.with_columns(**missing).select(list(schema))

    def _rows(self, name: str) -> pl.LazyFrame:
        if name == "sources":
            first_only = pl.when(pl.col("session_id").is_first_distinct()).then("reconnects")
            asked = self.table("messages").filter(role="user").drop_nulls("text").sort("sequence")
            prompts = asked.group_by("session_id").agg(
                prompt=pl.col("text").first().str.slice(0, 80)
            )
            sessions = self.table("sessions").join(prompts, "session_id", "left")
            return sessions.explode("files").with_columns(first_only, file="files")
        if name == "message_keys":
            agents = self.table("turns").select("session_id", "turn_id", "agent")
            return self.table("messages").join(agents, ["session_id", "turn_id"], "left")
        if self.is_current or name not in LATER_TABLES:
            return self.table(name)
        if name == "threads":
            return self.table("sessions").select("session_id")
        turns = self.table("turns").filter(pl.any_horizontal(pl.col(SPENT[:-1]).is_not_null()))
        return turns.with_columns(
            model_call_id=pl.format("{}/{}", "session_id", "turn_id"),
            sent_at=pl.coalesce("queued_at", "started_at"),
        )


def has_our_columns(name: str, columns: list[str]) -> bool:
    ours = list(SCHEMAS[name])
    return columns in (ours, [column for column in ours if column not in LATER_COLUMNS])
