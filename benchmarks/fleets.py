"""The cases that time `follow --all`. Run as a program, this is their server."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime

import replayscope as rs
from benchmarks.programs import AT_EXIT, CLI, OUT, memory, p95
from benchmarks.terminal import Terminal
from replayscope.net.servers.nvoken.author import Author, text

_SHORT_ONES_IN_A_SECOND = 60


def _script(number, kind):
    author = Author(number, datetime.now(UTC))
    author.prompt(f"Question {number}")
    author.delta_seconds = 0.05
    author.answer(text("word " * (2000 if kind == "streaming" else 6)))
    author.end("completed", (100, 20), "reed-1", stop_reason="end_turn")
    if kind == "short":
        author.script.begins_after = 15 + number / _SHORT_ONES_IN_A_SECOND
    return author.script


def _serving(kind, count):
    words = [sys.executable, "-m", "benchmarks.fleets", kind, str(count)]
    server = AT_EXIT.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
    AT_EXIT.callback(server.kill)
    return [*CLI, "follow", "--all", "-o", OUT, "--base-url", server.stdout.readline().strip()]


def _lines():
    return sum(path.read_bytes().count(b"\n") for path in OUT.glob("*.jsonl"))


def busy_board():
    words = [*_serving("streaming", 500), "--max-connections", "520"]
    screen = AT_EXIT.enter_context(Terminal(["taskset", "-c", "0", *words]))
    screen.until(rb"500 active")

    def work():
        screen.busy_share(5)
        before, began = _lines(), time.perf_counter()
        keys = [screen.press(key, rb"\x1b\[[0-9;]*7[;m]") for key in [b"j", b"k"] * 50]
        share = screen.busy_share(8)
        return {
            "key": p95(keys),
            "share": share,
            "rate": (_lines() - before) / (time.perf_counter() - began),
        }

    return work


def passing_sessions():
    words = [*_serving("short", 10_000), "--json"]
    process = AT_EXIT.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
    AT_EXIT.callback(process.kill)

    def memory_after(count):
        while not OUT.exists() or len(os.listdir(OUT)) < count:
            time.sleep(1)
        return memory("VmRSS", process.pid)

    return lambda: {"early": memory_after(1_000), "late": memory_after(10_000)}


if __name__ == "__main__":
    with rs.serve([_script(n, sys.argv[1]) for n in range(int(sys.argv[2]))], speed=1) as served:
        print(served.url, flush=True)
        time.sleep(3600)
