"""Tables over many sessions."""

from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import datetime
from typing import Any

import polars as pl

from replayscope.analysis import scan as analysis
from replayscope.analysis.searching import Match, search_files, sessions_holding
from replayscope.analysis.stats import statistics
from replayscope.analysis.stored import table_errors
from replayscope.api.history import History, load_all
from replayscope.api.times import instant, zone_named
from replayscope.capture.files import StrPath, printable_name
from replayscope.core.errors import ReplayscopeError
from replayscope.core.wording import count_of
from replayscope.present.statistics import group_table, summary_rows
lazy from replayscope.present.media import html

_MATCHES_SHOWN = 50


class Stats(dict[str, Any]):
    """One summary or, with `by`, one for each group. It shows as a table."""

    by: str | None = None

    def _repr_html_(self) -> str:
        if self.by is None:
            return html.styled(html.columns_html("", {"all": summary_rows(self)}))
        heads, *rows = group_table(self.by, self)
        return html.styled(html.macro("grid", heads, rows, template="panes.html"))


class Matches(list[Match]):
    """The hits of a search. They show as a table."""

    def _repr_html_(self) -> str:
        rows = [[m.excerpt, f"{m.role} {m.type}", m.place] for m in self[:_MATCHES_SHOWN]]
        said = count_of(len(self), "hit") + f", of which the first {len(rows)}" * (
            len(rows) < len(self)
        )
        table = html.macro("grid", ["text", "in", "place"], rows, template="panes.html")
        return html.styled(html.remark(said), table if rows else "")


class Scan(analysis.Scan):
    """Many sessions as tables. `errors` names each file that could not be read."""

    def load(self, session_id: str) -> History:
        """One of the sessions. Of several files that hold it, the one that saw the most."""
        found = self.table("sessions").filter(pl.col("session_id") == session_id).collect()
        real = {printable_name(file): file for file in self.files}
        histories = [
            history
            for files in found["files"]
            for file in files
            for history in load_all(real.get(file, file))
            if (history.session_id or printable_name(history.source)) == session_id
        ]
        if not histories:
            raise ReplayscopeError(f"the scan has no session {session_id}")
        return max(histories, key=lambda history: (len(history.at().messages), len(history)))

    def troubled_first(self) -> list[dict[str, Any]]:
        """The rows of `sessions` for a picker, with `prompt`, `models` and `failing_tools`."""

        def listed(table: pl.LazyFrame, column: str, name: str) -> pl.LazyFrame:
            values = pl.col(column).drop_nulls().unique().sort().alias(name)
            return table.group_by("session_id").agg(values)

        prompts = (
            self._rows_of("sources")
            .group_by("session_id")
            .agg(pl.col("prompt").drop_nulls().first())
        )
        failures = self.table("tool_calls").filter("is_error")
        running = self.table("tool_calls").filter(status="running")
        return (
            self.table("sessions")
            .join(listed(self.table("turns"), "served_model", "models"), "session_id", "left")
            .join(listed(failures, "name", "failing_tools"), "session_id", "left")
            .join(prompts, "session_id", "left")
            .join(running.group_by("session_id").len("open_calls"), "session_id", "left")
            .with_columns(pl.col("open_calls", "discarded_chars").fill_null(0))
            .sort("session_id")
            .sort(
                "errors",
                "failed_turns",
                "open_calls",
                "tool_errors",
                "warnings",
                "discarded_chars",
                descending=True,
                maintain_order=True,
            )
            .collect()
            .to_dicts()
        )

    def search(self, query: str) -> Matches:
        """Every hit in its files. Each has a `place`, which is FILE@MOMENT, and an `excerpt`."""
        if self._datasets or self._loaded:
            raise ReplayscopeError("only files can be searched, and not tables or pipes")
        failed = {failure.file for failure in self.errors}
        files = [file for file in self.files if file not in failed]
        found = search_files(query, files, self._roots, self._workers)
        if found.errors:
            raise ReplayscopeError(found.errors[0].message)
        return Matches(found.matches)

    def holding(self, query: str) -> set[str]:
        """The ids of the sessions whose files have a hit."""
        found = sessions_holding(query, self._on_disk)
        return {session_id or printable_name(file) for file, session_id, _ in found}

    def stats(
        self,
        by: str | None = None,
        *,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        zone: str = "UTC",
    ) -> Stats:
        """`zone` says where a day begins, and is that of a time which names none."""
        first, last = (instant(each, zone_named(zone)) for each in (since, until))
        if first and last and first >= last:
            raise ReplayscopeError("`since` must come before `until`")
        with table_errors("a stored table is damaged"):
            found = Stats(statistics(self, by, first, last, zone))
        found.by = by
        return found


def scan(
    paths: StrPath | Sequence[StrPath],
    *more: StrPath,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
    scratch: StrPath | None = None,
) -> Scan:
    """Read files, folders, globs or an exported Parquet folder, on all cores or on `executor`.

    With `scratch`, a folder that the workers see too, they leave their rows there. Remove
    it when you are done.
    """
    given = list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    return Scan(
        [*given, *more], executor=executor, workers=workers, progress=progress, scratch=scratch
    )
