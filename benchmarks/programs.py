"""The cases that time a whole program: a command, a server or a terminal app."""

import os
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.terminal import Terminal

CLI = [sys.executable, "-m", "replayscope"]
AT_EXIT = ExitStack()
OUT = Path(AT_EXIT.enter_context(tempfile.TemporaryDirectory()), "out")


def p95(times):
    return sorted(times)[int(len(times) * 0.95) - 1]


def memory(field, process="self"):
    """From Linux's own count: `getrusage` would report the parent's peak as well."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def _run(words):
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), words
    return {"memory": usage.ru_maxrss * 1024}


def interpreter():
    return lambda: _run([sys.executable, "-c", "pass"])


def command(path, *words):
    url, session = serving(path) if "{url}" in words else (None, None)
    filled = [word.format(file=path, out=OUT, url=url, session=session) for word in words]
    return lambda: _run([*CLI, *filled])


def _server(path, speed):
    words = [*CLI, "serve", path, "--speed", str(speed)]
    server = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    AT_EXIT.enter_context(server)
    AT_EXIT.callback(server.kill)
    return server.pid, server.stdout.readline().strip(), server.stderr.readline().split()[1]


def serving(path, speed=0):
    """The URL and the session's id. A server sends its previews once, so each run has its own."""
    return _server(path, speed)[1:]


def serve_command(path):
    return lambda: {"memory": memory("VmHWM", _server(path, 0)[0])}


def toolong(path):
    from benchmarks.measuring import peer

    program = peer("toolong==1.5.0") / "tl"

    def work():
        with Terminal([program, path]) as screen:
            return {
                "first text": screen.until(rb"transcript\.update|message\.delta") - screen.began
            }

    return work


def _keys(screen):
    status, columns = rb"frame [\d,]+ of", random.Random(1).sample(range(3, 138), 20)
    clicks = [b"\x1b[<0;%d;38M\x1b[<0;%d;38m" % (x, x) for x in columns]
    arrows = [b"\x1b[A" if n % 8 < 4 else b"\x1b[B" for n in range(20)]
    figures = {
        "step": p95([screen.press(b"\x1b[D", status) for _ in range(20)]),
        "scroll": p95([screen.press(arrow, rb"\x1b\[30;") for arrow in arrows]),
        "seek": p95([screen.press(click, status) for click in clicks]),
    }
    for key, name in ((b"o", "context"), (b"e", "files")):
        screen.press(key, name.title().encode())
        screen.settle()
        figures[f"seek with {name}"] = p95([screen.press(click, status) for click in clicks])
    screen.press(b"m", rb"Diff")
    figures["seek with diff"] = p95([screen.press(click, status) for click in clicks])
    screen.press(b"/", rb"Search")
    screen.press(b"courier", rb"courier")
    return figures | {"search": screen.press(b"\r", rb"\d of [\d,]+ \xe2\x80\x9c|no match")}


def terminal(path):
    def work():
        with Terminal([*CLI, "view", path]) as screen:
            first = screen.until(rb"#\d+") - screen.began
            loaded = screen.until(rb"watching the file") - screen.began
            screen.settle()
            figures = _keys(screen)
            return figures | {
                "first text": first,
                "seconds": loaded,
                "memory": memory("VmHWM", screen.pid),
            }

    return work


def idle_terminal(path):
    screen = AT_EXIT.enter_context(Terminal([*CLI, "view", path]))
    screen.until(rb"watching the file")
    screen.settle()
    return lambda: {"share": screen.busy_share(5)}


def live_terminal(path):
    import replayscope as rs

    history = rs.load(path)
    speed = 5000 * (history.at().time - history.at(1).time).total_seconds() / len(history)
    url, session_id = serving(path, speed)
    screen = AT_EXIT.enter_context(
        Terminal([*CLI, "follow", session_id, "--base-url", url, "-o", OUT])
    )
    screen.until(rb"#\d+")
    keys = [(b"w", rb"Waterfall"), (b"r", rb"(?i)raw frame")] * 40
    return lambda: {"key": p95([screen.press(*key) for key in keys])}
