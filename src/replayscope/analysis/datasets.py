"""A scan's tables as a folder of Parquet or CSV files."""

import gc
from codecs import BOM_UTF8
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from replayscope.analysis.scan import Scan
from replayscope.analysis.schemas import TABLES
from replayscope.analysis.stored import has_our_columns, table_errors
from replayscope.capture.output import keep_private

_FORMULA = r"^([\s\x{FEFF}]*[=+\-@＝＋－＠]|[\t\r\n])"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]"


class _Sink(BytesIO):
    """A file that raises the system's own error when it closes, if a write failed."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self._error = error
            raise

    def __exit__(self, *_: object) -> None:
        self._file.close()
        if self._error:
            raise self._error


def write_dataset(scan: Scan, folder: Path, file_format: str) -> None:
    folder.mkdir()
    gc.collect()  # Only then does Python hand back the memory of the histories that it has read.
    for name in TABLES:
        path = folder / f"{name}.{file_format}"
        # Writing for itself, polars would call a full disk a fault in the format.
        with table_errors(f"{path.name} could not be made"), _Sink(path) as sink:
            table, rows_at_a_time = _table(scan, name)
            if file_format == "parquet":
                table.sink_parquet(sink, row_group_size=rows_at_a_time)
            else:
                _for_spreadsheets(table).sink_csv(sink, include_bom=True, quote_style="non_numeric")
        keep_private(path)


def _table(scan: Scan, name: str) -> tuple[pl.LazyFrame, int | None]:
    parts = scan.parts(name)
    if parts is None:
        return scan.table(name), None
    first = next(parts)
    source = register_io_source(lambda *_: chain([first], parts), schema=first.schema)
    return source, max(1, len(first))


def is_our_table(path: Path) -> bool:
    """Whether it has just the columns that we give a table of its name."""
    with path.open("rb") as file:
        if path.suffix == ".csv":
            head = file.readline(2**12).rstrip().removeprefix(BOM_UTF8 + b'"')
            columns = head.decode(errors="replace").removesuffix('"').split('","')
        else:
            try:
                columns = list(pl.read_parquet_schema(file))
            except pl.exceptions.PolarsError, OSError:
                return False
    return has_our_columns(path.stem, columns)


def _for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    """Durations become seconds, and a quote mark keeps any text from being run as a formula."""
    flat = table.with_columns(cs.list().list.join(" "), cs.duration().dt.total_microseconds() / 1e6)
    return flat.with_columns(
        cs.string().str.replace_all(_CONTROLS, "�").str.replace(_FORMULA, "'$1")
    )
