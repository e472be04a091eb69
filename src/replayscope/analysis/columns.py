"""Packs a table's rows into polars frames as they come, since dicts take far more room."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from replayscope.analysis.history_rows import HistoryRows
from replayscope.analysis.schemas import ROW_SCHEMAS
from replayscope.core.json_values import Object

SOURCE = "source"
"""A column with the file that a row came from."""
_ROWS_AT_A_TIME, _CHARACTERS_AT_A_TIME = 4000, 2**20
_BULK = ("text", "body", "input")


class Columns:
    def __init__(
        self,
        name: str,
        *,
        with_source: bool = False,
        put_away: Callable[[pl.DataFrame], None] | None = None,
    ) -> None:
        """With `put_away`, each packed part goes there, and `frame` has only what is left."""
        self._name, self._schema = name, dict(ROW_SCHEMAS[name])
        self._schema |= {SOURCE: pl.String()} if with_source else {}
        self._values: dict[str, list[Any]] = {column: [] for column in self._schema}
        self._bulk = next((column for column in _BULK if column in self._schema), "")
        self._rows = self._characters = 0
        self._packed: list[pl.DataFrame] = []
        self._put_away = put_away or self._packed.append

    @property
    def _is_full(self) -> bool:
        return self._rows >= _ROWS_AT_A_TIME or self._characters >= _CHARACTERS_AT_A_TIME

    def _until_full(self, rows: Iterator[Object]) -> list[Object]:
        if not self._bulk:
            taken = list(islice(rows, _ROWS_AT_A_TIME - self._rows))
            self._rows += len(taken)
            return taken
        taken = []
        for row in rows:
            taken.append(row)
            self._rows += 1
            self._characters += len(row.get(self._bulk) or "")
            if self._is_full:
                break
        return taken

    def add(self, source: HistoryRows) -> None:
        shared = {"session_id": source.session, "file": source.file, SOURCE: source.file}
        remaining = iter(source.rows(self._name))
        while rows := self._until_full(remaining):
            for column, values in self._values.items():
                if column in shared:
                    values += [shared[column]] * len(rows)
                else:
                    values += [row.get(column) for row in rows]
            if self._is_full:
                self._put_away(self._pack())

    def _pack(self) -> pl.DataFrame:
        values, self._values = self._values, {column: [] for column in self._schema}
        self._rows = self._characters = 0
        return pl.DataFrame([_series(c, t, values.pop(c)) for c, t in self._schema.items()])

    def frame(self) -> pl.DataFrame:
        self._packed.append(self._pack())
        return pl.concat(self._packed)


def _series(name: str, dtype: pl.DataType, values: list[Any]) -> pl.Series:
    if isinstance(dtype, pl.Datetime):
        # Several times quicker than letting polars look at each time zone.
        micros = [time and round(time.timestamp() * 1e6) for time in values]
        return pl.Series(name, micros, pl.Int64).cast(dtype)
    return pl.Series(name, values, dtype, strict=False)
