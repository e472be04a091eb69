"""An unkind machine gives one clear line, and no traceback."""

import gc
import json
import os
import resource
import signal
import socket

import pytest
from helpers import SAMPLES, message, run, sse, update

import replayscope as rs

GOOD = SAMPLES / "refund-good.sse"


def assert_trouble(done, words):
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("ALL_PROXY", "socks5://127.0.0.1:1", "SOCKS"),
        ("HTTPS_PROXY", "socks4://bob:hunter2@127.0.0.1:1", "HTTPS_PROXY"),
        ("NO_PROXY", "[::1]", "IPv6"),
        ("NO_PROXY", "fd00::/8:x", "IPv6"),
        ("SSL_CERT_FILE", "/no/such/file", "SSL_CERT_FILE"),
        ("SSL_CERT_FILE", str(GOOD), "SSL_CERT_FILE"),
    ],
)
def test_a_setting_that_the_client_cannot_use(name, value, words):
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        # The loopback address as one number, for which the proxy variables are not passed over.
        url = f"https://2130706433:{unused.getsockname()[1]}"
        done = run("sessions", "--base-url", url, env=environment | {name: value})
    assert_trouble(done, words)
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_table_that_cannot_be_written(kind, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = run("export", GOOD, "--format", kind, "-o", tmp_path / "t", preexec_fn=limit)
    assert_trouble(done, "too large")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("damage", ["cut", "zeroed", "gone"])
def test_a_damaged_table(damage, tmp_path):
    rs.export(GOOD, "parquet", tmp_path)
    table = tmp_path / "turns.parquet"
    data = table.read_bytes()
    table.write_bytes(data[:-100] if damage == "cut" else data[:4] + b"\xff" * 900 + data[904:])
    if damage == "gone":
        table.unlink()
    assert_trouble(
        run("stats", tmp_path), "stored table" if damage == "zeroed" else "turns.parquet"
    )


def test_too_little_memory(write):
    path = write(sse(update(message(1, content="x" * 60_000_000))))
    done = run(
        "show", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**27,) * 2)
    )
    assert_trouble(done, "not enough memory")


def test_odd_entries_in_a_folder_stop_no_scan(tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9.sse")
    odd.write_bytes((SAMPLES / "replies-broken.jsonl").read_bytes())
    os.mkfifo(tmp_path / "pipe")
    for name in ("loop", "again"):
        os.symlink(tmp_path, tmp_path / name)
    for source in (tmp_path, tmp_path / "**/*.sse"):
        scan = rs.scan(source)
        (name,) = scan.table("sessions").collect()["session_id"]
        assert name.endswith("caf\\xe9.sse") and len(scan.load(name)) and not scan.errors
    assert json.loads(run("check", tmp_path, "--json").stdout)["findings"][0]["file"] == name
    os.symlink("itself", tmp_path / "itself")
    done = run("stats", tmp_path, "--json")
    assert_trouble(done, "itself: too many levels")
    assert json.loads(done.stdout)["sessions"] == 1


def test_the_library_leaves_the_garbage_collector_alone(tmp_path, monkeypatch):
    rs.export(GOOD, "csv", tmp_path / "first")  # Imports may do as they like.
    for name in ("disable", "enable", "freeze", "set_threshold"):
        monkeypatch.delattr(gc, name)
    history = rs.load(GOOD)
    assert history.search("refund") and not history.findings and len(history.table("turns"))
    rs.export(history, "csv", tmp_path / "tables", redact=True)
    rs.report(history, tmp_path / "report.html")
