"""A scan's tables as a folder of Parquet or CSV files."""

from pathlib import Path

import polars as pl
import polars.selectors as cs

from replayscope.analysis.scan import Scan
from replayscope.analysis.schemas import TABLES

_FORMULA = r"^([\s\x{FEFF}]*[=+\-@＝＋－＠]|[\t\r\n])"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]"


def write_dataset(scan: Scan, folder: Path, file_format: str) -> None:
    folder.mkdir()
    for name in TABLES:
        path = folder / f"{name}.{file_format}"
        if file_format == "parquet":
            scan.table(name).sink_parquet(path)
        else:
            _for_spreadsheets(scan.table(name)).sink_csv(
                path, include_bom=True, quote_style="non_numeric"
            )
        path.chmod(0o600)


def _for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    """Durations become seconds, and a quote mark keeps any text from being run as a formula."""
    flat = table.with_columns(cs.list().list.join(" "), cs.duration().dt.total_microseconds() / 1e6)
    return flat.with_columns(
        cs.string().str.replace_all(_CONTROLS, "�").str.replace(_FORMULA, "'$1")
    )
