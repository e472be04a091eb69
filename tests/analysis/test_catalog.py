import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import SAMPLES, begun, command, delta, message, run, sse, stream_of, update
from polars.testing import assert_frame_equal
from terminal import drive

import replayscope as rs
from replayscope.analysis import scan as scanning
from replayscope.capture import catalog
from replayscope.net.servers.nvoken.generator import generate
from replayscope.tui.feeds import FileFeed

QUERIES = [
    "courier",
    '"the depot"',
    "über -card",
    "配送",
    "type:discarded refund",
    "tool:track status:failed",
    "zebra",
    "ZEB*RA",
]


def settle():
    time.sleep(0.07)  # A file that changed a moment ago is not remembered.


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "logs")


def answers(*paths):
    scan = rs.scan(paths)
    tables = [
        scan.table(name).collect() for name in ("sessions", "turns", "model_calls", "findings")
    ]
    return tables, (scan.stats(), scan.stats("day"), scan.errors, scan.damage)


def assert_as_without(monkeypatch, *paths):
    tables, rest = answers(*paths)
    with monkeypatch.context() as patch:
        patch.setenv("REPLAYSCOPE_CATALOG", "off")
        fresh, expected = answers(*paths)
    assert rest == expected
    for one, other in zip(tables, fresh, strict=True):
        assert_frame_equal(one, other)


def test_search_and_tables_are_as_without_it_whatever_happens_to_the_files(tmp_path, monkeypatch):
    chance = random.Random(4)
    for step in range(14):
        path = tmp_path / f"{chance.randrange(5) if step > 2 else step}.sse"
        action = (
            chance.choice(["append", "disguise", "delete", "write"]) if path.exists() else "write"
        )
        if action == "write":
            path.write_bytes(stream_of(generate(step, 2).script))
        elif action == "append":
            path.write_bytes(
                path.read_bytes()
                + sse(delta("a zeb", turn=f"t{step}"), delta("ra", turn=f"t{step}"))
            )
        elif action == "disguise":
            before = path.stat()
            path.write_bytes(path.read_bytes().replace(b"order", b"zebra"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        elif len(list(tmp_path.iterdir())) > 1:
            path.unlink()
        settle()
        files = sorted(tmp_path.iterdir())
        for query in QUERIES:
            expected = [
                (str(file), hit.frame) for file in files for hit in rs.load(file).search(query)
            ]
            assert [(hit.file, hit.frame) for hit in rs.scan(tmp_path).search(query)] == expected
        assert_as_without(monkeypatch, *chance.sample(files, len(files) // 2 + 1))
        assert catalog.count_files() == len(files)


def test_what_is_remembered_is_not_read_again_but_a_sub_agent_or_an_upgrade_is_noticed(
    folder, monkeypatch
):
    settle()
    before, read, real = answers(folder)[1], [], scanning.read_sessions
    monkeypatch.setattr(scanning, "read_sessions", lambda path: read.append(path) or real(path))
    assert (answers(folder)[1], read) == (before, [])
    line = json.loads((folder / "claude-code.jsonl").read_text().splitlines()[1])
    line |= {"isSidechain": True, "agentId": "a1", "uuid": "new", "parentUuid": None}
    (agents := folder / "claude-code/subagents").mkdir(parents=True)
    (agents / "agent-a1.jsonl").write_text(
        json.dumps(line | {"message": line["message"] | {"id": "other"}}) + "\n"
    )
    settle()
    assert answers(folder)[1][0]["messages"] == before[0]["messages"] + 1
    read.clear()
    monkeypatch.setattr(catalog, "_version", lambda: "newer")
    answers(folder)
    assert len(read) > 10


def test_it_is_private_bounded_and_keeps_nothing_of_a_file_that_has_gone(
    folder, write, monkeypatch
):
    gone = write(
        sse(begun(), update(message(3, "user", "unforgettable", turn="t9"), session_id="sess_1")),
        "logs/gone",
    )
    settle()
    assert rs.scan(folder).search("unforgettable")
    path = catalog.catalog_path()
    assert path.stat().st_mode & 0o777 == 0o600 and b"unforgettable" in path.read_bytes()
    gone.unlink()
    rs.scan(folder)
    assert b"unforgettable" not in path.read_bytes() and b"logs/gone" not in path.read_bytes()
    assert "0 files" in run("catalog", "--clear").stdout and not path.exists()
    monkeypatch.setattr(catalog, "MOST_BYTES", 2000)
    rs.scan(folder).search("refund")
    with sqlite3.connect(path) as database:
        assert 0 < database.execute("SELECT sum(length(data)) FROM entries").fetchone()[0] <= 2000
    database.close()


def test_a_damaged_shared_or_unwritable_cache_is_no_error(folder, monkeypatch):
    settle()
    outputs = [subprocess.Popen(command("stats", folder), stdout=subprocess.PIPE) for _ in range(3)]
    assert len({each.communicate()[0] for each in outputs}) == 1
    catalog.catalog_path().write_bytes(b"x" * 5000)
    assert_as_without(monkeypatch, folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "README.md"))
    assert_as_without(monkeypatch, folder)


def test_each_hit_opens_at_its_moment():
    done = run("search", '"refund issued"', SAMPLES)
    place = done.stdout.splitlines()[1].split()[0]
    assert (done.returncode, place) == (0, f"{SAMPLES / 'refund-incident.jsonl'}@39")
    assert "Refund issued" in run("show", place).stdout
    file, moment = place.split("@")
    drive(
        FileFeed(file, None, opens_at=moment),
        lambda user, _: user.sees("frame 39 of 74", "Refund issued"),
    )
    (hit,) = json.loads(
        run("search", "kettle role:user", SAMPLES / "drained.json", "--json").stdout
    )["hits"]
    assert (
        hit.items()
        >= {"thread_id": "main", "role": "user", "type": "text", "moment": "message:1"}.items()
    )
    assert [run("search", query, SAMPLES).returncode for query in ("zebra", "role:")] == [1, 2]


def test_workers_leave_their_rows_in_the_scratch_folder(folder, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with ThreadPoolExecutor(2) as executor:
        scan = rs.scan(folder, executor=executor, scratch=scratch)
        assert_frame_equal(
            scan.table("blocks").collect(), rs.scan(folder).table("blocks").collect()
        )
    assert list(scratch.rglob("*.parquet"))


def test_a_phrase_may_span_lines_and_a_query_may_begin_with_a_dash(write):
    path = write(sse(update(message(1, content="a refund\n  issued"))))
    done = [run("search", query, path) for query in ('"refund issued"', "-http")]
    assert [each.stderr for each in done] == ["1 hit in 1 session\n"] * 2
