"""Each case sets up and returns the work to time. It runs alone, in a process of its own."""

import asyncio
import json
import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import replayscope as rs


def _payloads(path):
    with open(path, "rb") as file:
        for line in file:
            if line.startswith(b"{"):
                yield line
            elif line.startswith(b"data: {"):
                yield line[6:]


def floor(path):
    import msgspec

    check = msgspec.json.Decoder(msgspec.Raw).decode
    return lambda: sum(1 for _ in map(check, _payloads(path)))


def json_loop(path):
    return lambda: sum(1 for _ in map(json.loads, _payloads(path)))


def sdk(path):
    from nvoken.stream import Reducer, parse_sse

    async def lines():
        with open(path, encoding="utf-8", newline="\n") as file:
            for line in file:
                yield line[:-1]

    async def fold():
        reducer = Reducer()
        async for event in parse_sse(lines()):
            reducer.apply(event)
        return reducer.snapshot()

    return lambda: asyncio.run(fold())


def load(path):
    opener = rs.load

    def work():
        history = opener(path)
        return history, history.findings

    return work


def load_alone(path):
    opener = rs.load
    return lambda: opener(path)


def tables(path):
    rs.load(Path(__file__).parent.parent / "sample_logs/drained.json").table("turns")

    def work():
        history = rs.load(path)
        return history, [history.table(name) for name in ("turns", "messages", "tool_calls")]

    return work


def _at_random_frames(path, act):
    history = rs.load(path)
    frames = random.Random(1).choices(range(1, len(history) + 1), k=200)
    return lambda: sum(act(history, frame) is None for frame in frames)


def seek(path):
    def act(history, frame):
        snapshot = history.at(frame)
        return snapshot.messages[-1].content, snapshot.previews

    return _at_random_frames(path, act)


def diff_moments(path):
    return _at_random_frames(
        path, lambda h, frame: rs.diff(h.at(max(0, frame - 50)), h.at(frame)).changes
    )


def search(path):
    history = rs.load(path)
    return lambda: history.search("courier")


def redact(path):
    history, work = rs.load(path), rs.redact
    return lambda: work(history)


def report(path):
    history, work = rs.load(path), rs.report
    return lambda: work(history, Path(SCRATCH.name, "report.html"))


def export(path, name):
    work = rs.export
    return lambda: work(path, name, Path(SCRATCH.name, name))


def slider(path):
    widget = rs.explore(path)
    widget.mark = len(widget.history) // 2
    stops = random.Random(1).choices(range(widget.slider.max), k=100)

    def work():
        times, sizes = [], []
        for stop in stops:
            began = time.perf_counter()
            widget.slider.value = stop
            times.append(time.perf_counter() - began)
            sizes.append(len((widget.transcript.value + widget.changes.value).encode()))
        return {"p95": sorted(times)[94], "bytes": max(sizes)}

    return work


def diff_runs(kind):
    from benchmarks.inputs import capture, generate
    from replayscope.server.author import Author, text

    def run(seed, name):
        if kind == "block":
            author = Author(name, generate(1, 1).script.steps[0].time)
            author.previews = False
            words = random.Random(1).choices([f"w{n}" for n in range(900)], k=1_000_000)
            author.prompt(
                " ".join(f"{name}@example.com" if n % 5000 == 0 else w for n, w in enumerate(words))
            )
            script = author.script
        else:
            script = generate(seed, 2540, "durable").script
            script.session_id = name
            for step in script.steps[::97] if name == "b" else ():
                for message in getattr(step, "messages", ()):
                    message.raw_content = json.dumps([text("something else")]).encode()
        path = Path(SCRATCH.name, name)
        path.write_bytes(b"".join(frame for _, frame in capture(script, 3)))
        return rs.load(path)

    one, other = run(1, "a"), run(2 if kind == "unlike" else 1, "b")
    return lambda: (rs.diff(one, other).to_json(), kind == "block" and rs.redact(one))


def scan(folder, workers):
    work = rs.scan
    return lambda: work(folder, workers=int(workers)).table("turns").collect()


def scan_again(folder, workers):
    """As in a notebook, where the workers of an earlier scan are still there."""
    work = scan(folder, workers)
    work()
    return work


def follow(url, session_id):
    work = rs.follow
    return lambda: {
        "frames": len(work(session_id, Path(SCRATCH.name, "f"), until_idle=True, base_url=url))
    }


def drain(url, session_id):
    work = rs.drain
    return lambda: {"frames": len(work(session_id, Path(SCRATCH.name, "d"), base_url=url))}


def sdk_follow(url, session_id):
    import nvoken
    from nvoken.stream import Reducer, stream_conversation

    seen = {"frames": 0}

    def consume(event, snapshot):
        seen["frames"] += 1
        if event.type == "connection.closing":
            raise EOFError

    async def work():
        async with nvoken.Client("bench", base_url=url) as client:
            with suppress(EOFError):
                await stream_conversation(client, session_id, Reducer(), consume)
        return seen

    return lambda: asyncio.run(work())


def _memory(field):
    """From Linux's own count: `getrusage` would report the parent's peak as well."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


SCRATCH = tempfile.TemporaryDirectory()

if __name__ == "__main__":
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    Path("/proc/self/clear_refs").write_text("5")  # Forget the set-up's peak.
    before, cpu, began = _memory("VmRSS"), time.process_time(), time.perf_counter()
    outcome = timed()
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    measured = {"seconds": seconds, "cpu": cpu, "memory": _memory("VmHWM") - before}
    print(json.dumps(measured | (outcome if isinstance(outcome, dict) else {})))
