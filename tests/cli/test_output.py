"""What `-o` may replace, and what it never does."""

import gzip
import json
import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest
from helpers import SAMPLES, begun, command, run, sse

import replayscope as rs
from replayscope.capture.notes import Annotation, add_note, read_notes
from replayscope.ingest.recorder import Recorder

INCIDENT, GOOD = SAMPLES / "refund-incident.jsonl", SAMPLES / "refund-good.sse"
LIVE = INCIDENT.read_bytes()


def assert_refused(target, words, **options):
    before = target.read_bytes()
    with pytest.raises(rs.ReplayscopeError, match=words):
        rs.export(GOOD, "markdown", target, **options)
    assert target.read_bytes() == before


@pytest.mark.parametrize(
    "data",
    [
        LIVE,
        gzip.compress(LIVE),
        LIVE.decode().encode("utf-16"),
        LIVE.replace(b"sess_refund_demo", b"sess_exported"),
        LIVE.partition(b"\n")[2],
        json.dumps([json.loads(line) for line in LIVE.splitlines()], indent=2).encode(),
    ],
    ids=["plain", "gzip", "utf-16", "an id with exported", "no header", "jq -s"],
)
def test_a_live_recording_is_never_replaced(data, write):
    assert_refused(write(data), "recorded live", force=True)


def test_nor_is_an_export_that_was_recorded_onto(out):
    rs.export(GOOD, "recording", out)
    with rs.serve(GOOD) as server:
        rs.follow(server.session_id, out, until_idle=True, base_url=server.url)
    assert_refused(out, "recorded live", force=True)


@pytest.mark.parametrize(
    "name",
    sorted(
        p.name for p in SAMPLES.glob("*.[!m]*") if p.name not in (INCIDENT.name, "agent-run.jsonl")
    ),
)
def test_another_capture_needs_force(name, write):
    target = write((SAMPLES / name).read_bytes())
    assert_refused(target, "--force")
    rs.report(GOOD, target, force=True)
    assert b"Postmortem" in target.read_bytes()


def test_our_own_output_is_replaced_until_someone_adds_to_it(out):
    for name in ("sse", "recording", "replies", "markdown"):
        for source in (INCIDENT, INCIDENT, GOOD):
            rs.export(source, name, out)
    for source in (INCIDENT, GOOD):
        rs.report(source, out)
    for name in ("sse", "replies"):
        rs.export(GOOD, name, out, force=True)
        with out.open("ab") as file:
            file.write(sse(begun()))
        assert_refused(out, "--force")


def test_an_input_is_never_replaced_by_any_of_its_names(tmp_path):
    source = shutil.copy(GOOD, tmp_path / "x.sse")
    os.link(source, tmp_path / "hard")
    os.symlink(source, tmp_path / "soft")
    for name in ("x.sse", "hard", "soft"):
        with open(source) as piped:
            done = run(
                "export", "-", "--format", "sse", "-o", tmp_path / name, "--force", stdin=piped
            )
        assert (done.returncode, "it is an input" in done.stderr) == (2, True)
    assert source.read_bytes() == GOOD.read_bytes()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_tables_folder_keeps_files_that_are_not_ours(kind, tmp_path):
    for source in (GOOD, INCIDENT):
        rs.export(source, kind, tmp_path)
    (tmp_path / f"messages.{kind}").write_text("session_id,text\nmine,mine\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(rs.ReplayscopeError, match=f"messages.{kind}: it is not a table of ours"):
        rs.export(GOOD, kind, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    rs.export(GOOD, kind, tmp_path, force=True)
    assert b"mine" not in (tmp_path / f"messages.{kind}").read_bytes()


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_is_appended_to(name, write, tmp_path):
    log = write(b"earlier\n")
    with log.open("ab") as file:
        arguments = command("export", GOOD, "--format", "markdown", "-o", name)
        subprocess.run(arguments, stdout=file, cwd=tmp_path, check=True)
    assert log.read_bytes().startswith(b"earlier\n# Session") and os.listdir(tmp_path) == [log.name]


def test_no_command_makes_a_file_named_dash(tmp_path):
    with rs.serve(GOOD) as server:
        where = ("--base-url", server.url)
        for arguments in (
            ("follow", server.session_id, *where),
            ("drain", server.session_id, *where),
            ("drain", "--all", *where),
            ("invoke", "Hi", "--agent", "a", *where),
            ("serve", "--replies"),
            ("demo",),
            ("export", GOOD, "--format", "csv"),
        ):
            done = run(*arguments, "-o", "-", cwd=tmp_path)
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), arguments
    assert os.listdir(tmp_path) == []


def test_viewers_that_leave_notes_at_once_lose_none(write):
    source, notes = str(write(LIVE)), [Annotation(n, f"note {n}") for n in range(40)]
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(add_note, [source] * len(notes), notes))
    assert [n.text for n in read_notes(rs.load(source))] == [n.text for n in notes]


def test_recording_needs_no_hard_links_and_no_modes(out, monkeypatch):
    def unsupported(*arguments, **options):
        raise PermissionError(1, "Operation not permitted")

    for name in ("link", "chmod"):
        monkeypatch.setattr(os, name, unsupported)
    out.write_bytes(b'{"format":"repl')  # As a full disk leaves it.
    for path in (out, out.with_name("new")):
        Recorder(path, {"session_id": "a"}).close()
        assert rs.load(path).session_id == "a"


@pytest.mark.parametrize(
    "data", [b"\x89PNG\0", b": keepalive\n\n" * 999 + sse(begun())], ids=["png", "late"]
)
def test_other_things_that_may_be_precious(data, write):
    assert_refused(write(data), "--force")


@pytest.mark.parametrize("kind", ["markdown", "parquet"])
def test_an_export_into_its_own_input_folder_runs_twice(kind, tmp_path):
    shutil.copy(GOOD, tmp_path)
    for _ in range(2):
        assert not rs.export(tmp_path, kind, tmp_path / "out").errors
