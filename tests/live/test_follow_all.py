import json
import os
import subprocess
import time
from datetime import UTC, datetime

import pytest
from helpers import (
    GENERATIONS,
    QUICK,
    codes,
    command,
    eventually,
    read,
    run,
    saved_state,
    stream_of,
)
from scripted import Scripted, answer
from sessions import healthy, hung, silent

import replayscope as rs
from replayscope.api import fleet as api
from replayscope.net.fleet import fleet
from replayscope.net.servers.nvoken.generator import generate


def staggered(count, turns=2, over=200):
    scripts = [generate(number, turns).script for number in range(count)]
    for number, script in enumerate(scripts):
        script.begins_after = over * (1 + number / count)
    return scripts


def assert_exact(folder, scripts, generation):
    assert len(list(folder.glob("*.jsonl"))) == len(scripts)
    for script in scripts:
        recorded, sent = (
            rs.load(folder / f"{script.session_id}.jsonl"),
            read(stream_of(script, generation)),
        )
        assert saved_state(recorded.at()) == saved_state(sent.at())
        assert not codes(recorded, "error")


_RECORDER = """
import sys, replayscope as rs
policy = rs.Policy(first_delay=0.01, longest_delay=0.1, longest_poll=0.1, tries_failing=60, silence=2, catch_up_wait=0.5)
rs.follow_all(sys.argv[1], base_url=sys.argv[2], policy=policy, since="2020-01-01").wait()
"""


@GENERATIONS
def test_two_hundred_sessions_are_exact_under_every_fault_and_a_kill(generation, tmp_path):
    scripts = staggered(200, over=60)
    kinds = rs.Faults.named(["all", "idle"]).kinds
    faults = rs.Faults(kinds, seed=generation, rate=0.02, stall_seconds=0.3, retry_after=0.05)
    with rs.serve(scripts, generation=generation, speed=20, faults=faults, retry_ms=5) as server:
        words = [*command()[:1], "-c", _RECORDER, tmp_path, server.url]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as first:
            eventually(lambda: len(list(tmp_path.glob("*.jsonl"))) > 60, 60)
            first.kill()
        # Sessions begin, and end, while nothing is recording.
        eventually(lambda: len(rs.sessions(base_url=server.url, policy=QUICK)) == 200, 60)
        sessions = rs.follow_all(tmp_path, base_url=server.url, until_idle=True, policy=QUICK)
    assert sessions.errors == {}
    assert_exact(tmp_path, scripts, generation)


@GENERATIONS
def test_only_what_is_active_or_asked_for_is_taken_and_it_has_its_previews(generation, tmp_path):
    old, new = generate(1, 1).script, healthy("new", begins_after=0)
    old.begins_after = -1000
    with rs.serve([old, new], generation=generation, speed=3) as server:
        where = {"base_url": server.url, "until_idle": True}
        assert rs.follow_all(tmp_path / "none", agent="agent_other", **where).rows() == []
        assert [row.name for row in rs.follow_all(tmp_path / "active", **where).rows()] == ["new"]
        rs.follow_all(tmp_path / "since", since="2020-01-01", **where)
    history = rs.load(tmp_path / "active/new.jsonl")
    assert history.at().all_previews and not codes(history, "error", "warning")
    assert_exact(tmp_path / "since", [old, new], generation)


def test_past_the_cap_sessions_are_drained_and_named(tmp_path, caplog):
    scripts = [healthy(f"s{n}", begins_after=0) for n in range(6)]
    with rs.serve(scripts, speed=3) as server:
        sessions = rs.follow_all(
            tmp_path, base_url=server.url, max_connections=4, until_idle=True, wait=False
        )
        eventually(lambda: "4 drained past the cap of 4" in sessions.status)
        eventually(lambda: sum(row.remark == "drained" for row in sessions.rows()) == 4)
        sessions.wait()
    assert len({each.args[0] for each in caplog.records if "past the cap" in each.msg}) == 4
    assert_exact(tmp_path, scripts, 1)


def test_one_failure_stops_no_other_and_is_the_exit_status(tmp_path):
    (tmp_path / "a.jsonl").write_text("precious")
    with rs.serve([healthy("a"), healthy("b")]) as server:
        done = run(
            "follow",
            "--all",
            "--since",
            "2020-01-01",
            "--until-idle",
            "-o",
            tmp_path,
            "--base-url",
            server.url,
        )
    assert done.returncode == 2 and "a.jsonl: it is not a recording" in done.stderr
    assert (tmp_path / "a.jsonl").read_text() == "precious" and rs.load(
        tmp_path / "b.jsonl"
    ).at().turns[0].is_final


def test_a_429_holds_every_request_back_and_polls_are_not_for_each_session(tmp_path):
    turns = [{"id": f"t{n}", "session_id": f"s_{n}"} for n in range(5)]
    stream = [answer({}, 429, "Retry-After: 1\r\n")] * 5 + [answer({}, 503)]
    routes = {
        "/v1/sessions": [answer({"items": []})],
        "/v1/invocations": [answer({"items": turns})],
        "/stream": stream,
    }
    with Scripted(routes) as server, rs.follow_all(tmp_path, base_url=server.url, policy=QUICK):
        eventually(lambda: len(server.to("/stream")) > 10)
    first = server.to("/stream")[0].time
    assert not [
        each
        for each in server.requests[:1] + server.to("/invocations")
        if first + 0.4 < each.time < first + 0.95
    ]
    assert {each.path.rpartition("/")[2] for each in server.requests} == {
        "sessions",
        "invocations",
        "stream",
    }


def test_a_stuck_call_and_a_stall_are_printed_once_when_their_time_is_up(tmp_path):
    with rs.serve([healthy("fine", 0), hung("stuck", 6), silent("stalled", 6)], speed=1) as server:
        words = (
            "--json",
            "--until-idle",
            "--stuck-after",
            "2",
            "--stall-after",
            "2",
            "-o",
            tmp_path,
        )
        with subprocess.Popen(
            command("follow", "--all", "--base-url", server.url, *words), stdout=subprocess.PIPE
        ) as process:
            first = [json.loads(process.stdout.readline()) for _ in range(2)]
            assert process.stdout.read() == b""
    assert sorted((f["session_id"], f["code"]) for f in first) == [
        ("stalled", "stall"),
        ("stuck", "tool-call-stuck"),
    ]
    assert all("has been" in each["message"] for each in first)
    checked = json.loads(
        run("check", "--json", "--stuck-after", "2", tmp_path / "stuck.jsonl").stdout
    )
    assert checked["findings"][0].keys() == first[0].keys()


def test_keep_removes_only_its_own_idle_recordings(tmp_path):
    with rs.serve([healthy(name) for name in ("old", "noted", "recent", "mine")]) as server:
        where = {"base_url": server.url, "until_idle": True}
        rs.follow("mine", tmp_path / "mine.jsonl", **where)
        rs.follow_all(tmp_path, since="2020-01-01", **where)
        (tmp_path / "copy.jsonl").write_bytes((tmp_path / "old.jsonl").read_bytes())
        (tmp_path / "noted.jsonl.notes.json").write_text("{}")
        (tmp_path / "link.jsonl").symlink_to("old.jsonl")
        for path in set(tmp_path.iterdir()) - {tmp_path / "recent.jsonl"}:
            os.utime(path, (0, time.time() - 8 * 86400))
        before = set(tmp_path.iterdir())
        rs.follow_all(tmp_path, **where)
        assert set(tmp_path.iterdir()) == before
        rs.follow_all(tmp_path, keep="7d", **where)
    assert before - set(tmp_path.iterdir()) == {tmp_path / "old.jsonl"}


def test_idle_sessions_are_let_go_and_a_later_turn_takes_them_up_again(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "_IDLE_ROWS", 5)
    scripts = staggered(60, 1, over=1)
    with rs.serve(scripts) as server:
        sessions = rs.follow_all(
            tmp_path, since=datetime(2020, 1, 1, tzinfo=UTC), base_url=server.url, until_idle=True
        )
    assert sessions.count == 60 and len(sessions.rows()) <= 30

    first, both = healthy("s", turns=1), healthy("s", turns=2)
    with rs.serve(first) as server:
        port = int(server.url.rpartition(":")[2])
        sessions = rs.follow_all(
            tmp_path / "again", since="2020-01-01", base_url=server.url, policy=QUICK
        )
        eventually(
            lambda: (
                [row.frozen_at for row in sessions.rows() if row.status == "completed"]
                not in ([], [None])
            )
        )
    with sessions, rs.serve(both, port=port):
        eventually(lambda: sessions.count == 2 and len(sessions.load("s").at().turns) == 2)


def test_a_second_recorder_is_refused_unless_a_notebook_showed_the_first(tmp_path):
    with (
        rs.serve(hung("stuck", 600), speed=1) as server,
        rs.follow_all(tmp_path, base_url=server.url) as first,
    ):
        with pytest.raises(rs.ReplayscopeError, match="another process"):
            rs.follow_all(tmp_path, base_url=server.url)
        shown = rs.explore(first)
        with rs.follow_all(tmp_path, base_url=server.url) as second:
            assert (first.running, second.running) == (False, True)
        shown.close()


def test_a_stuck_call_is_told_past_the_cap_and_after_a_restart(tmp_path):
    with rs.serve([hung(name, 600) for name in "abc"], speed=1) as server:
        for cap in (2, 200):
            told = []
            options = {
                "max_connections": cap,
                "stuck_after": 0.5,
                "on_finding": lambda name, _, told=told: told.append(name),
            }
            with rs.follow_all(tmp_path, base_url=server.url, **options):
                eventually(lambda told=told: sorted(told) == ["a", "b", "c"])


def test_a_removed_recording_and_a_failing_list_are_said(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(fleet, "_RETRY_AFTER", 0)
    monkeypatch.setattr(fleet, "_PATIENCE", 0.3)
    with rs.serve(hung("a", 600), speed=1) as server, rs.follow_all(tmp_path, base_url=server.url):
        eventually((tmp_path / "a.jsonl").exists)
        (tmp_path / "a.jsonl").unlink()
        eventually(
            lambda: (
                (tmp_path / "a.jsonl").exists()
                and b"track_parcel" in (tmp_path / "a.jsonl").read_bytes()
            )
        )
    assert "it was removed" in caplog.text
    empty = answer({"items": []})
    with Scripted(
        {"/v1/sessions": [empty], "/v1/invocations": [empty, empty, answer({}, 503)]}
    ) as server:
        with rs.follow_all(tmp_path / "other", base_url=server.url) as sessions:
            eventually(lambda: "does not give its list" in sessions.status)
