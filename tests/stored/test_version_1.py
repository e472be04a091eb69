"""Release 0.1.0 wrote the files beside this one."""

from pathlib import Path

import polars as pl
import pytest
from helpers import SAMPLES, codes

import replayscope as rs

HERE = Path(__file__).parent
TABLES = HERE / "version-1-tables"


def test_a_live_recording():
    history = rs.load(HERE / "version-1.jsonl")
    assert (len(history.at().messages), history.at().cursor) == (10, "c10.11")
    assert codes(history) == ["preview-discarded"]


@pytest.mark.parametrize(
    ("name", "said", "tokens"),
    [("har", "Q1,A,Q2,B", 10), ("log", "Find it,,Look,Not here,,Gone", 210)],
)
def test_an_exported_recording(name, said, tokens):
    history = rs.load(HERE / f"version-1-{name}.jsonl")
    assert [message.text for message in history.at().messages] == said.split(",")
    assert (history.table("sessions")["output_tokens"].item(), history.findings) == (tokens, [])


@pytest.mark.parametrize("path", sorted(TABLES.iterdir()), ids=lambda path: path.stem)
def test_exported_tables(path):
    stored = pl.read_parquet(path)
    opened = rs.scan(TABLES).table(path.stem).collect().select(stored.columns)
    assert sorted(map(str, opened.rows())) == sorted(map(str, stored.rows()))


def test_exported_tables_gain_model_calls_and_count_once_beside_their_source(tmp_path):
    rs.export(TABLES, "parquet", tmp_path / "again")
    for sources in ([TABLES], [tmp_path / "again"], [TABLES, SAMPLES / "refund-incident.jsonl"]):
        for name in ("model_calls", "threads", "sessions"):
            assert rs.scan(sources).table(name).collect()["output_tokens"].sum() == 432
