"""Our client against our server. Set FAULT_SCHEDULES for a long run."""

import asyncio
import dataclasses
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from helpers import (
    GENERATIONS,
    QUICK,
    begun,
    codes,
    command,
    eventually,
    generated,
    read,
    run,
    saved_state,
    sse,
    stream_of,
)

import replayscope as rs
from replayscope.core.model.events import Compaction
from replayscope.ingest.recorder import Recorder
from replayscope.net.servers.nvoken.generator import generate

SCHEDULES = int(os.environ.get("FAULT_SCHEDULES", "60")) // 3


@GENERATIONS
def test_following_draining_and_loading_agree(generation, tmp_path, write):
    path = write(stream_of(generate(7, 50).script, generation))
    loaded = rs.load(path)
    with rs.serve(path, generation=generation) as server:
        where = {"base_url": server.url}
        followed = rs.follow(server.session_id, tmp_path / "f", until_idle=True, **where)
        drained = rs.drain(server.session_id, tmp_path / "d", **where)
    assert len(followed.at().all_previews) == len(loaded.at().all_previews)
    for history in (followed, drained, rs.load(tmp_path / "f"), rs.load(tmp_path / "d")):
        assert saved_state(history.at()) == saved_state(loaded.at())
        assert saved_state(history.at("turn:3")) == saved_state(loaded.at("turn:3"))
        assert history.at().cursor == loaded.at().cursor
        assert codes(history, "error", "warning") == []
    assert rs.diff(followed, drained).equal
    second = loaded.at().messages[1]
    assert drained.at(second.created_at).messages[-1] == second


@GENERATIONS
def test_seeded_fault_schedules_lose_nothing_and_raise_no_alarm(generation, tmp_path):
    scripts = [generate(seed * 3 + generation, 4).script for seed in range(SCHEDULES)]
    faults = rs.Faults.named(["all"], seed=generation, stall_seconds=5, retry_after=0)
    settings = {"policy": dataclasses.replace(QUICK, silence=0.5)}

    def check(script):
        source, name = read(stream_of(script)).at(), script.session_id
        followed = rs.follow(name, tmp_path / name, until_idle=True, **settings)
        drained = rs.drain(name, tmp_path / f"{name}-drained", **settings)
        for history in (rs.load(followed.path), drained):
            assert saved_state(history.at()) == saved_state(source), name
            assert codes(history, "error", "warning") == [], name
        return len(followed.ledger.marks)

    with rs.serve(scripts, generation=generation, faults=faults, retry_ms=1) as server:
        settings["base_url"] = server.url
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(check, scripts)) > 5 * len(scripts)


@GENERATIONS
def test_it_keeps_watching_after_the_server_says_idle(generation, out):
    faults, wanted = rs.Faults.named(["idle"], rate=1), saved_state(generated(3).at())
    with (
        rs.serve(generate(3).script, generation=generation, faults=faults, retry_ms=1) as server,
        rs.follow(server.session_id, out, base_url=server.url) as live,
    ):
        eventually(lambda: saved_state(live.at()) == wanted)
    assert len(live.table("connections")) > 1


@GENERATIONS
def test_one_turn_under_faults(generation, tmp_path):
    script = generate(5, 8).script
    source = read(stream_of(script)).at()
    faults = rs.Faults.named(["cut,rotate,repeat,503,attempt"], rate=0.2)
    with rs.serve(script, generation=generation, faults=faults, retry_ms=1) as server:
        for turn in source.turns:
            history = rs.follow(
                turn.id, tmp_path / turn.id, turn=True, base_url=server.url, policy=QUICK
            )
            assert history.at().messages == [m for m in source.messages if m.turn_id == turn.id]
            assert [(t.status, t.usage) for t in history.at().turns] == [(turn.status, turn.usage)]
            assert codes(history, "error", "warning") == []


@GENERATIONS
def test_a_turns_cursor_does_not_resume_the_session(generation, out):
    script = generate(5, 4).script
    with rs.serve(script, generation=generation) as server:
        rs.follow(server.turn_ids[2], out, turn=True, base_url=server.url)
        history = rs.follow(server.session_id, out, until_idle=True, base_url=server.url)
    assert saved_state(history.at()) == saved_state(read(stream_of(script)).at())
    assert codes(history, "error", "warning") == []


@GENERATIONS
def test_one_turn_is_admitted_however_many_answers_are_lost(generation, out):
    faults = rs.Faults.named(["admission"], rate=0.15)
    with rs.serve(generate(1).script, generation=generation, faults=faults, retry_ms=1) as server:
        settings = {"agent": "support", "tenant": "t", "base_url": server.url, "policy": QUICK}
        history = rs.invoke("Hi", out, **settings)
        again = rs.invoke("Hi", out, **settings)
        with pytest.raises(rs.ReplayscopeError, match="another request"):
            rs.invoke("Bye", out, **settings)
        assert len(server.admitted) == 1
    frames = map(history.frame, range(1, len(history) + 1))
    first = next(frame for frame in frames if not frame.event.startswith("replayscope."))
    assert first.event == "invocation.accepted"
    assert (first.payload["local"], first.payload["deduplicated"]) == (True, True)
    assert again.at().turns[0].is_final and len(again.at().messages) > 1


@GENERATIONS
def test_a_second_drain_adds_only_what_is_new(generation, out):
    def drain(turns):
        script = generate(2, turns).script
        script.metadata, script.compactions = {"build": "a"}, [Compaction("k", 2, "gist")]
        with rs.serve(script, generation=generation) as server:
            return rs.drain(server.session_id, out, base_url=server.url, moved=True)

    first, same = drain(2), drain(2)
    assert len(same) == len(first)
    more = drain(4).at()
    assert saved_state(more) == saved_state(generated(2, 4).at())
    assert (more.session["metadata"], more.compactions[0].summary) == ({"build": "a"}, "gist")


@GENERATIONS
def test_watching_polls_until_stopped(generation, out):
    script = generate(2, 2).script
    with rs.serve(script, generation=generation, speed=40) as server:
        with rs.watch(server.session_id, out, base_url=server.url, policy=QUICK) as live:
            eventually(lambda: saved_state(live.at()) == saved_state(generated(2, 2).at()))
        assert live.status.state == "stopped"


@GENERATIONS
def test_listing_pages_and_filters(generation, tmp_path):
    days = [datetime(2026, 5, 1 + n % 20, tzinfo=UTC) for n in range(205)]
    scripts = [generate(n, 1, start=day).script for n, day in enumerate(days)]
    scripts[0].user, scripts[1].agent = "u1", "agent_billing"
    with rs.serve(scripts, generation=generation) as server:

        def ids(**filters):
            return [session.id for session in rs.sessions(base_url=server.url, **filters)]

        assert len(ids()) == 205
        assert ids(user="u1") + ids(agent="agent_billing") == [s.session_id for s in scripts[:2]]
        chosen = ids(since="2026-05-02", until="2026-05-02T12:00")
        results = rs.drain_all(["sess_missing", *chosen], tmp_path / "all", base_url=server.url)
    assert [bool(each.error) for each in results] == [True] + [False] * 11
    assert len(list((tmp_path / "all").iterdir())) == 11


def test_it_all_works_inside_a_running_event_loop(tmp_path):
    async def main(name, **where):
        live = await rs.afollow(name, tmp_path / "a", until_idle=True, wait=False, **where)
        seen = [snapshot async for snapshot in live]
        return (
            seen[-1],
            (await rs.adrain(name, tmp_path / "b", **where)).at(),
            rs.drain(name, **where).at(),
        )

    with rs.serve(generate(1).script) as server:
        snapshots = asyncio.run(main(server.session_id, base_url=server.url))
    assert [saved_state(each) for each in snapshots] == [saved_state(generated(1).at())] * 3


def test_killed_again_and_again_the_same_command_resumes(out):
    script = generate(4, 30).script
    with rs.serve(script, speed=100) as server:
        arguments = (
            "follow",
            server.session_id,
            "-o",
            out,
            "--until-idle",
            "--base-url",
            server.url,
        )
        for pause in (0.0, 0.05, 0.2):
            size = out.stat().st_size if out.exists() else 0
            process = subprocess.Popen(
                command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            eventually(lambda size=size: out.exists() and out.stat().st_size > size)
            time.sleep(pause)
            process.kill()
            process.wait()
        assert run(*arguments).returncode == 0
    assert saved_state(rs.load(out).at()) == saved_state(read(stream_of(script)).at())
    assert codes(rs.load(out), "error", "warning") == []


def test_a_full_disk_stops_cleanly_and_the_tear_heals(out):
    resource = pytest.importorskip("resource")

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    with rs.serve(generate(4).script) as server:
        arguments = (
            "follow",
            server.session_id,
            "-o",
            out,
            "--until-idle",
            "--base-url",
            server.url,
        )
        full = run(*arguments, preexec_fn=limit)
        assert (full.returncode, "file too large" in full.stderr) == (2, True)
        whole_lines = out.read_bytes().rpartition(b"\n")[0]
        assert "truncated" in codes(rs.load(out))
        assert run(*arguments).returncode == 0
    assert out.read_bytes().startswith(whole_lines)
    assert all(json.loads(line) for line in out.read_bytes().splitlines())
    assert saved_state(rs.load(out).at()) == saved_state(generated(4).at())
    assert codes(rs.load(out), "error", "warning") == []


def test_a_recording_has_one_writer_and_one_session(out, write):
    with (
        Recorder(out, {"session_id": "a"}),
        pytest.raises(rs.ReplayscopeError, match="another process"),
    ):
        Recorder(out, {"session_id": "a"})
    assert out.stat().st_mode & 0o777 == 0o600
    for path in (out, write(b"my notes"), write(sse(begun()), "raw")):
        before = path.read_bytes()
        with pytest.raises(rs.ReplayscopeError, match="left as it is"):
            Recorder(path, {"session_id": "sess_1"})
        assert path.read_bytes() == before
