import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import SAMPLES, run, stream_of

import replayscope as rs
from replayscope.analysis.deploys import Side, compare_sides
from replayscope.analysis.schemas import SCHEMAS
from replayscope.net.servers.nvoken.generator import SHAPES, generate

DEPLOY = datetime(2026, 11, 3, 12, tzinfo=UTC)


def side(chance, sessions, slowdown=1.0):
    """The turns of a session are alike, and a few sessions hold many of them."""
    owner = np.repeat(np.arange(sessions), np.ceil(chance.lognormal(1, 1, sessions)).astype(int))
    pace, luck, size = (
        chance.lognormal(0, 0.3, sessions)[owner],
        chance.beta(0.3, 4, sessions)[owner],
        len(owner),
    )

    def table(name, /, **columns):
        known = pl.DataFrame({"session_id": owner.astype(str), **columns})
        return known.with_columns(
            pl.lit(None).alias(c) for c in SCHEMAS[name] if c not in known
        ).cast(SCHEMAS[name])

    def times(scale):
        return (1e6 * scale * pace * chance.lognormal(0, 0.4, size)).astype(int)

    turns = table(
        "turns", duration=times(slowdown), queue_time=times(0.1), output_tokens=times(1) // 1000,
        status=np.where(chance.random(size) < luck, "failed", "completed"), retries=chance.poisson(luck),
    )  # fmt: skip
    return Side(
        turns,
        table(
            "tool_calls",
            name=chance.choice(list("abcde"), size),
            is_error=chance.random(size) < luck,
            latency=times(1),
        ),
    )


def test_equal_sets_seldom_get_a_verdict():
    chance, sizes = np.random.default_rng(1), [(12, 12), (15, 120), (60, 60)] * 50
    alarms = sum(
        any(m.verdict != "unclear" for m in compare_sides(side(chance, a), side(chance, b)))
        for a, b in sizes
    )
    assert alarms <= len(sizes) / 20


def test_a_slowdown_of_30_percent_is_seen_in_250_sessions():
    chance = np.random.default_rng(2)
    for _ in range(5):
        median = compare_sides(side(chance, 250), side(chance, 250, 1.3))[0]
        assert (median.name, median.verdict, len(median.examples)) == ("duration_p50", "worse", 3)
        assert median.low < median.after - median.before < median.high


def test_two_folders_a_time_and_a_column_give_the_same_answer(write, tmp_path):
    slow = replace(SHAPES["brief"], model="acme/reed-2", tool_seconds=2.0)
    for n in range(-30, 30):
        script = generate(
            n + 30, 4, slow if n >= 0 else "brief", start=DEPLOY + timedelta(hours=n)
        ).script
        write(stream_of(script), f"{'new' if n >= 0 else 'old'}/{n}.sse")
    done = run("compare", tmp_path / "old", tmp_path / "new", "--json")
    verdicts = {each["name"]: each["verdict"] for each in json.loads(done.stdout)["measures"]}
    assert (
        done.returncode,
        verdicts["tool_latency_p50:find_order"],
        verdicts["cost_per_turn"],
    ) == (1, "worse", "unclear")
    by_time, by_model = rs.compare(tmp_path, at=DEPLOY), rs.compare(tmp_path, by="served_model")
    assert by_time.to_json() == by_model.to_json() == json.loads(done.stdout)
    assert by_time.worse[0].examples[0] in by_time._repr_html_()
    done = run("compare", tmp_path / "new", tmp_path / "old")
    assert done.returncode == 0 and "better" in done.stdout


def test_too_little_data_is_said():
    done = run("compare", SAMPLES / "refund-good.sse", SAMPLES / "refund-incident.jsonl")
    assert done.returncode == 0 and "too little data" in done.stdout and "orse" not in done.stdout
    assert "too little data" in rs.compare(SAMPLES, at="2020-01-01").title
    with pytest.raises(rs.ReplayscopeError, match="OLD,NEW"):
        rs.compare(SAMPLES, by="session_id")
