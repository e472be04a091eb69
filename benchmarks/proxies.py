"""The delay that each proxy adds to the first byte. Run it with no network but loopback."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

_UPSTREAM, _STEPS = 8700, 100
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_STREAM = Path("sample_logs/anthropic-cut-off.sse").read_bytes()


async def _upstream():
    first, rest = _STREAM[:400], _STREAM[400:]

    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                writer.write(_HEAD + b"%x\r\n%s\r\n" % (len(first), first))
                await asyncio.sleep(0.005)
                writer.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(rest), rest))

    await (await asyncio.start_server(answer, "127.0.0.1", _UPSTREAM)).serve_forever()


def _bodies(growth):
    messages = [{"role": "user", "content": "Go."}]
    for step in range(_STEPS):
        yield json.dumps(
            {"model": "m", "stream": True, "system": "s" * 2000, "messages": messages}
        ).encode()
        said = [
            {"role": role, "content": f"{step} " + "x" * growth} for role in ("assistant", "user")
        ]
        messages += said if growth else []


def _first_byte(connection, body):
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, {"content-type": "application/json"})
    response = connection.getresponse()
    data = response.read1()
    took = time.perf_counter() - began
    assert data + response.read() == _STREAM
    time.sleep(0.02)  # As an agent runs a tool, and a proxy finishes its writing.
    return took


def _connection(port):
    for _ in range(600):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return HTTPConnection("127.0.0.1", port)
        time.sleep(0.05)
    raise TimeoutError(port)


def main(claude_tap, mitmdump):
    target = f"http://127.0.0.1:{_UPSTREAM}"
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        programs = {
            "direct": [sys.executable, "-m", "benchmarks.proxies"],
            "replayscope": [
                sys.executable,
                "-m",
                "replayscope",
                "record",
                "--upstream",
                target,
                "-o",
                home / "run.jsonl",
                "--port",
                "8701",
            ],
            "claude-tap": [
                claude_tap,
                "--tap-no-launch",
                "--tap-no-live",
                "--tap-no-open",
                "--tap-host=127.0.0.1",
                f"--tap-target={target}",
                f"--tap-output-dir={home}",
                "--tap-port=8702",
            ],
            "mitmproxy": [
                mitmdump,
                "-q",
                "--listen-host=127.0.0.1",
                f"--mode=reverse:{target}",
                "-w",
                home / "flows",
                "--set",
                "stream_large_bodies=1",
                "-p",
                "8703",
            ],
        }
        connections = {}
        for port, (name, words) in enumerate(programs.items(), _UPSTREAM):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(words, env={"HOME": home}, **quiet))
            stack.callback(process.kill)
            connections[name] = _connection(port)
        figures = {}
        for label, growth in (("A 2 kB request", 0), ("A tool loop, up to 200 kB", 1000)):
            before = (home / "run.jsonl").stat().st_size
            times = [
                {n: _first_byte(c, body) for n, c in connections.items()}
                for body in _bodies(growth)
            ]
            figures[label] = {
                n: median(t[n] - t["direct"] for t in times) for n in list(programs)[1:]
            }
        needed = len(list(_bodies(growth))[-1]) + _STEPS * len(_STREAM)
        print(
            json.dumps(
                {"delays": figures, "size": ((home / "run.jsonl").stat().st_size - before) / needed}
            )
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else asyncio.run(_upstream())
