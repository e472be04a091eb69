"""Each case sets up and returns the work to time. It runs alone, in a process of its own."""

import asyncio
import json
import random
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean

import replayscope as rs
from benchmarks import browsers, fleets, programs
from benchmarks.programs import AT_EXIT, OUT, memory, p95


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

    reducer = Reducer()

    async def fold():
        async for event in parse_sse(lines()):
            reducer.apply(event)
        # Not returned: on its way out `asyncio.run` may take a result's repr, which is slow.
        reducer.snapshot()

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


def _each(act, values):
    """The time of each action."""
    times = []
    for value in values:
        began = time.perf_counter()
        act(value)
        times.append(time.perf_counter() - began)
    return times


def actions(path):
    history, diff = rs.load(path), rs.diff
    frames = random.Random(1).choices(range(1, len(history) + 1), k=200)

    def seek(frame):
        snapshot = history.at(frame)
        return [each.content for each in snapshot.messages[-1:]], snapshot.previews, snapshot.state

    def compare(frame):
        return diff(history.at(max(0, frame - 50)), history.at(frame)).changes

    return lambda: {
        "seek": mean(_each(seek, frames)),
        "diff": mean(_each(compare, frames)),
        "search": min(_each(history.search, ["courier"] * 2)),
    }


def diff_records(path):
    one, other = rs.load(path), rs.load(path)
    return lambda: rs.diff(one, other).changes


def redact(path, *patterns):
    history, work = rs.load(path), rs.redact
    return lambda: work(history, patterns)


def report(path):
    work = rs.report
    return lambda: work(path, OUT)


def export(path, name):
    work, _ = rs.export, name in ("parquet", "csv") and rs.scan
    return lambda: work(path, name, OUT)


def widget(path):
    explore = rs.explore

    def work():
        began = time.perf_counter()
        shown = explore(path)
        figures, sizes = {"seconds": time.perf_counter() - began}, []
        views = []
        shown.send = views.append
        shown.act("hello")
        stops = random.Random(1).choices(range(views[0]["last"]), k=60)

        def slide(stop):
            shown.act("seek", str(stop))
            sizes.append(len(json.dumps(views[-1], ensure_ascii=False).encode()))

        figures["slider"] = p95(_each(slide, stops))
        shown.mark = len(shown.history) // 2
        figures["slider with diff"] = p95(_each(slide, stops))
        (figures["search"],) = _each(lambda text: shown.act("search", text), ["courier"])
        return figures | {"bytes": max(sizes)}

    return work


def diff_runs(kind):
    from benchmarks.inputs import capture, generate
    from replayscope.net.servers.nvoken.author import Author, text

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
        path = OUT.with_name(name)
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


def serve(path):
    work = rs.serve
    return lambda: AT_EXIT.enter_context(work(path))


def follow(path):
    work, (url, session_id) = rs.follow, programs.serving(path)
    return lambda: {"frames": len(work(session_id, OUT, until_idle=True, base_url=url))}


def drain(path):
    work, (url, session_id) = rs.drain, programs.serving(path)
    return lambda: work(session_id, OUT, base_url=url)


def sdk_follow(path):
    import nvoken
    from nvoken.stream import Reducer, stream_conversation

    seen, (url, session_id) = {"frames": 0}, programs.serving(path)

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


def main(name, *arguments):
    started = time.perf_counter()
    timed = (vars(programs) | vars(browsers) | vars(fleets) | globals())[name](*arguments)
    Path("/proc/self/clear_refs").write_text("5")  # Forget the set-up's peak.
    before, cpu, began = memory("VmRSS"), time.process_time(), time.perf_counter()
    outcome = timed()
    ended, cpu = time.perf_counter(), time.process_time() - cpu
    measured = {"seconds": ended - began, "cpu": cpu, "memory": memory("VmHWM") - before}
    measured["spent"] = ended - started
    print(json.dumps(measured | (outcome if isinstance(outcome, dict) else {})))


if __name__ == "__main__":
    with AT_EXIT:
        main(*sys.argv[1:])
