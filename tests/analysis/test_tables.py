import csv
import subprocess
import sys
from collections import Counter
from datetime import timedelta

import duckdb
import polars as pl
import pytest
from helpers import ROOT, SAMPLES, begun, message, read, recorded, sse, stream_of, update
from polars.testing import assert_frame_equal

import replayscope as rs
from replayscope.analysis.schemas import SCHEMAS
from replayscope.net.servers.nvoken.generator import generate


@pytest.fixture
def folder(write):
    totals = Counter()
    for seed in range(12):
        made = generate(seed, 8)
        path = write(stream_of(made.script, seed % 3 + 1), f"logs/{seed}.sse")
        totals += made.totals
    return path.parent, totals


@pytest.mark.parametrize("name", SCHEMAS)
def test_schemas_are_fixed_and_documented(name):
    for history in (read(recorded()), rs.load(SAMPLES / "refund-incident.jsonl")):
        assert history.table(name).schema == SCHEMAS[name]
    section = (ROOT / "docs/tables.md").read_text("utf-8").split(f"### `{name}`")[1].split("###")[0]
    shared = {"session_id", "turn_id", "frame", "file"}
    assert [
        column for column in SCHEMAS[name].keys() - shared if f"`{column}`" not in section
    ] == []


def test_the_incident_as_rows():
    history = rs.load(SAMPLES / "refund-incident.jsonl")
    turn = history.table("turns").row(1, named=True)
    expected = {
        "number": 2, "status": "completed", "attempts": 2, "retries": 1, "resyncs": 0,
        "reconnects": 1, "discarded_chars": 72, "messages": 4, "tool_calls": 1, "tool_errors": 1,
        "output_tokens": 131, "reasoning_tokens": None, "served_model": "acme/reed-1",
        "agent": "agent_support", "queue_time": timedelta(seconds=0.1),
    }  # fmt: skip
    assert {name: turn[name] for name in expected} == expected
    failed = history.table("tool_calls").filter("is_error").row(0, named=True)
    assert (failed["name"], failed["latency"]) == ("refund_order", timedelta(seconds=4.01))
    assert history.table("connections")["end_reason"].to_list() == ["rotate", "finished"]
    assert len(history.table("frames")) == len(history)


def test_what_a_drain_cannot_know_is_null():
    turn = rs.load(SAMPLES / "drained.json").table("turns").row(1, named=True)
    unknown = (
        "attempts",
        "retries",
        "resyncs",
        "reconnects",
        "discarded_chars",
        "time_to_first_preview",
    )
    assert [turn[name] for name in unknown] == [None] * 6


def test_totals_equal_the_generators_own_counts(folder):
    path, totals = folder
    sessions = rs.scan(path).table("sessions").collect().rename({"failed_turns": "failed"})
    assert {name: sessions[name].sum() for name in totals} == totals


def test_a_session_in_two_files_counts_once():
    live, drained = SAMPLES / "refund-incident.jsonl", SAMPLES / "drained.json"
    both, alone = rs.scan([drained, live]), rs.load(live)
    for name in ("turns", "messages", "blocks", "tool_calls", "changes"):
        saved = pl.exclude("frame", "result_bytes")
        assert_frame_equal(
            both.table(name).collect().select(saved), alone.table(name).select(saved)
        )
    assert both.table("frames").collect()["file"].n_unique() == 2
    assert len(both.load("sess_refund_demo")) == len(alone)


def test_a_bad_file_is_named_and_spoils_nothing(folder, write):
    write(b"shopping list", "logs/notes.txt")
    with pytest.warns(UserWarning, match="notes.txt"):
        scan = rs.scan(f"{folder[0]}/*")
    assert (len(scan), len(scan.errors)) == (12, 1)


def test_statistics_by_group(folder):
    groups = rs.scan(folder[0]).stats(by="status")
    assert groups["failed"]["errors"] == {"provider_error": folder[1]["failed"]}
    assert sum(group["output_tokens"] for group in groups.values()) == folder[1]["output_tokens"]


def test_workers_need_no_main_guard(folder, write):
    write(stream_of(generate(0, 8).script) * 50, "logs/0.sse")
    code = f"import replayscope as rs\nprint(len(rs.scan({str(folder[0])!r}, workers=2)))"
    assert (
        subprocess.check_output([sys.executable, write(code.encode(), "s.py")], timeout=90)
        == b"12\n"
    )


def test_dask_writes_a_dataset_that_others_read(folder, tmp_path):
    from distributed import Client, LocalCluster

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    local, dataset = rs.scan(folder[0]), tmp_path / "dataset"
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        remote = rs.scan(folder[0], executor=client.get_executor())
        rs.export(folder[0], "parquet", dataset, executor=client.get_executor())
        for name in SCHEMAS:
            assert_frame_equal(remote.table(name).collect(), local.table(name).collect())
            assert_frame_equal(rs.scan(dataset).table(name).collect(), local.table(name).collect())
    tokens = duckdb.sql(f"select sum(output_tokens) from '{dataset}/turns.parquet'").fetchall()[0][
        0
    ]
    assert (
        tokens
        == pl.read_parquet(dataset / "turns.parquet")["output_tokens"].sum()
        == folder[1]["output_tokens"]
    )
    assert rs.scan([dataset, folder[0]]).stats() == local.stats()


def test_transcripts_beside_a_dataset_are_not_passed_over(folder):
    rs.export(SAMPLES / "hung-tool.sse", "parquet", folder[0])
    scan = rs.scan(folder[0])
    assert (len(scan), scan.errors) == (13, [])


def test_a_loaded_history_is_exported_along_with_a_dataset(tmp_path):
    rs.export(SAMPLES / "hung-tool.sse", "parquet", tmp_path / "one")
    rs.export([tmp_path / "one", rs.load(SAMPLES / "drained.json")], "parquet", tmp_path / "both")
    assert len(rs.scan(tmp_path / "both")) == 2


def test_csv_is_safe_in_a_spreadsheet(write, tmp_path):
    said = ["=cmd()", "+1", "-1", "@x", "\t=1", " =1", "plain"]
    source = write(sse(update(*(message(n, content=words) for n, words in enumerate(said, 1)))))
    rs.export(source, "csv", tmp_path / "tables")
    with (tmp_path / "tables/messages.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [f"'{w}" for w in said[:-1]] + [
            "plain"
        ]


def test_an_export_never_overwrites_its_input_or_a_recording_or_leaves_half_a_file(write, tmp_path):
    source, recording = write(sse(begun())), write(recorded(), "kept.jsonl")
    (tmp_path / "link").symlink_to(source)
    for target in (source, tmp_path / "link", recording):
        with pytest.raises(rs.ReplayscopeError, match="left as it is"):
            rs.export(source, "sse", target)
    history = rs.load(source)
    history.ledger.frames.batches = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        rs.export(history, "recording", tmp_path / "half")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture", "kept.jsonl", "link"]
    assert source.read_bytes() == sse(begun())


def test_charts_summarise_their_data(folder):
    turns = rs.scan(folder[0]).table("turns")
    assert len(rs.charts.latency(turns, by="served_model").data) == 101
    assert (
        rs.charts.over_time(turns, "output_tokens").data["total"].sum()
        == folder[1]["output_tokens"]
    )
    steps = rs.load(SAMPLES / "refund-incident.jsonl").waterfall(2).data["step"].str.join().item()
    assert all(
        word in steps for word in ("queued", "discarded text", "running (2)", "refund_order")
    )


@pytest.mark.parametrize("name", ["messages", "blocks"])
def test_one_history_and_a_scan_agree_on_rows_that_came_twice_and_out_of_order(name, write):
    path = write(sse(*(update(message(n, content=f"m{n}")) for n in (3, 1, 2, 3))))
    table = rs.load(path).table(name)
    assert table["sequence"].to_list() == [1, 2, 3]
    assert table.equals(rs.scan(path).table(name).collect())


@pytest.mark.parametrize("copies", [1, 2])
def test_an_export_that_is_written_in_parts_equals_the_scan(copies, write, tmp_path):
    data = stream_of(generate(1, 150, "tools").script, 3)
    files = [write(data, f"copy-{number}") for number in range(copies)]
    rs.export(files, "parquet", tmp_path / "tables")
    scan = rs.scan(files)
    for name in ("messages", "blocks", "previews", "frames"):
        assert pl.read_parquet(tmp_path / "tables" / f"{name}.parquet").equals(
            scan.table(name).collect()
        )
    assert scan.table("frames").collect().height > 8000
    assert [each.name for each in tmp_path.glob(".*")] == []
