"""Prints every figure as Markdown tables: python -m benchmarks [SECTION...] [--sizes 1,10,100]"""

import argparse
import compileall
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from benchmarks import inputs
from benchmarks.terminal import Terminal

CLI = [sys.executable, "-m", "replayscope"]


def measure(case, *arguments, runs=None):
    """The quickest of a few fresh processes."""
    command = [sys.executable, "-m", "benchmarks.cases", case, *map(str, arguments)]
    results = [json.loads(subprocess.check_output(command))]
    while len(results) < (
        runs or (5 if results[0]["seconds"] < 1 else 3 if results[0]["seconds"] < 8 else 1)
    ):
        results.append(json.loads(subprocess.check_output(command)))
    return min(results, key=lambda result: result["seconds"])


def wall(*command):
    times = []
    while len(times) < 5 and sum(times) < 3:
        began = time.perf_counter()
        done = subprocess.run(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        assert done.returncode in (0, 1), done.stderr
        times.append(time.perf_counter() - began)
    return min(times)


def peer(requirement):
    """The folder of programs of a peer, which gets a venv of its own."""
    home = inputs.FOLDER / f"peer-{requirement.partition('=')[0]}"
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", requirement], check=True)
        (home / "ready").touch()
    return home / "bin"


def span(seconds):
    return (
        f"{seconds:.2f} s"
        if seconds >= 1
        else f"{seconds * 1e3:.0f} ms"
        if seconds >= 0.01
        else f"{seconds * 1e3:.1f} ms"
        if seconds >= 0.001
        else f"{seconds * 1e6:.0f} µs"
    )


def timed(result):
    return f"{span(result['seconds'])}, {result['memory'] / 1e6:.0f} MB"


def table(title, *heads):
    print(f"\n### {title}\n")
    row(*heads)
    row(*["---"] * len(heads))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def p95(times):
    return sorted(times)[int(len(times) * 0.95) - 1]


def loading(sizes):
    table(
        "Loading with findings",
        "Shape",
        "MB",
        "Floor",
        "SDK",
        "Ours, SSE",
        "Ours, recording",
        "Times the SDK",
        "Memory / file",
    )
    odd = [(shape, min(100, max(sizes))) for shape in inputs.ODD_SHAPES]
    for shape, size in [*((shape, size) for shape in inputs.MAIN_SHAPES for size in sizes), *odd]:
        paths = (inputs.stream(shape, size), inputs.recording(shape, size))
        theirs, ours = measure("sdk", paths[0]), [measure("load", path) for path in paths]
        row(
            shape,
            f"{paths[0].stat().st_size / 1e6:.0f}",
            span(measure("floor", paths[0])["seconds"]),
            timed(theirs),
            *map(timed, ours),
            ", ".join(f"{theirs['seconds'] / each['seconds']:.1f}" for each in ours),
            ", ".join(
                f"{each['memory'] / path.stat().st_size:.2f}"
                for each, path in zip(ours, paths, strict=True)
            ),
        )


def formats(sizes):
    table("Other formats", "Format", "MB", "Floor", "`json.loads` loop", "Ours", "Ours / loop")
    for name in inputs.OTHER_FORMATS:
        for size in (size for size in sizes if 10 <= size <= 100):
            path = inputs.stream(name, size)
            floor, loop, ours = (measure(case, path) for case in ("floor", "json_loop", "load"))
            row(
                name,
                size,
                span(floor["seconds"]),
                span(loop["seconds"]),
                timed(ours),
                f"{ours['seconds'] / loop['seconds']:.2f}",
            )
    path = inputs.stream("claude-code", 50)
    code = (
        "import pathlib, sys, time; from claude_code_log.converter import load_transcript\n"
        "began = time.perf_counter(); rows = load_transcript(pathlib.Path(sys.argv[1]), None, silent=True)\n"
        "print(time.perf_counter() - began, len(rows))"
    )
    program = [peer("claude-code-log") / "python", "-c", code, path]
    theirs, rows = min(
        tuple(map(float, subprocess.check_output(program).split()[-2:])) for _ in range(3)
    )
    ours = measure("load", path)["seconds"]
    print(
        f"\n50 MB Claude Code log, {rows:,.0f} lines: claude-code-log {span(theirs)}, ours {span(ours)}: {theirs / ours:.1f} times."
    )


def _columns(sizes, shapes):
    columns = [("chat", size) for size in sizes if size <= 100]
    return columns + [(shape, columns[-1][1]) for shape in shapes if shape != "chat"]


def python(sizes):
    columns = _columns(sizes, (*inputs.MAIN_SHAPES, *inputs.ODD_SHAPES))
    table(
        "From Python and the notebook",
        "Input",
        "Seek",
        "Diff of 50 frames",
        "Search",
        "Load and 3 tables",
        "Times the SDK's fold",
        "Slider p95, most sent",
        "Redact",
        "Report",
        "Parquet export",
    )
    for shape, size in columns:
        path = inputs.stream(shape, size)
        tables, moved = measure("tables", path), measure("slider", path, runs=1)
        row(
            f"{shape} {path.stat().st_size / 1e6:.0f} MB",
            *(
                span(measure(case, path, runs=2)["seconds"] / 200)
                for case in ("seek", "diff_moments")
            ),
            span(measure("search", path, runs=2)["seconds"]),
            timed(tables),
            f"{measure('sdk', path, runs=1)['seconds'] / tables['seconds']:.1f}",
            f"{span(moved['p95'])}, {moved['bytes'] / 1e3:.0f} kB",
            *(
                timed(measure(*case, runs=1))
                for case in (("redact", path), ("report", path), ("export", path, "parquet"))
            ),
        )
    print()
    for kind, what in (
        ("alike", "Two runs of 10,000 messages, nearly alike"),
        ("unlike", "wholly different"),
        ("block", "a 5 MB block, diffed and redacted"),
    ):
        print(f"- {what}: {span(measure('diff_runs', kind, runs=2)['seconds'])}")
    folder = inputs.sessions(1000)
    for case, what in (("scan", "starting its workers"), ("scan_again", "with workers running")):
        one, two = (measure(case, folder, workers)["seconds"] for workers in (1, 2))
        print(
            f"- Scan of 1,000 sessions, {what}: {span(one)} on one core, {span(two)} on two: {one / two:.2f} times"
        )


def cli(sizes):
    bare = wall(sys.executable, "-c", "pass")
    table(
        "From the command line",
        "Input",
        "show",
        "show --json",
        "diff",
        "check",
        "stats",
        "export sse",
        "export replies",
    )
    with tempfile.TemporaryDirectory() as folder:
        for shape, size in _columns(sizes, inputs.MAIN_SHAPES):
            path = inputs.stream(shape, size)
            commands = [
                ("show", path),
                ("show", path, "--json"),
                ("diff", f"{path}@-200", path),
                ("check", path),
                ("stats", path),
            ]
            commands += [
                ("export", path, "--format", name, "-o", f"{folder}/{name}")
                for name in ("sse", "replies")
            ]
            row(f"{shape} {size} MB", *(span(wall(*CLI, *command)) for command in commands))
    helped, shown = wall(*CLI, "--help"), wall(*CLI, "show", "sample_logs/refund-incident.jsonl")
    print(
        f"\nOver a bare interpreter: `--help` {span(helped - bare)}, `show` on a small file {span(shown - bare)}."
    )


@contextmanager
def serving(path, speed=0):
    command = [*CLI, "serve", str(path), "--speed", str(speed)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip(), server.stderr.readline().split()[1]
        finally:
            server.kill()


def live(sizes):
    table(
        "Following and draining, while recording",
        "MB",
        "Serve, start-up",
        "Follow, frames per CPU second",
        "SDK's follower",
        "Times the SDK",
        "Drain",
    )
    for size in (size for size in sizes if size <= 100):
        path, rates = inputs.stream("chat", size), []
        for case in ("follow", "sdk_follow") if size <= 10 else ("follow",):
            began = time.perf_counter()
            with serving(path) as where:  # A server sends its previews once.
                ready = time.perf_counter() - began
                result = measure(case, *where, runs=1)
                drained = measure("drain", *where)
            rates.append(result["frames"] / result["cpu"])
        against = (f"{rates[1]:,.0f}", f"{rates[0] / rates[1]:.1f}") if rates[1:] else ("", "")
        row(size, span(ready), f"{rates[0]:,.0f}", *against, span(drained["seconds"]))


def _first_text(command, pattern):
    with Terminal(command) as terminal:
        return terminal.until(pattern) - terminal.began


def tui(sizes):
    table(
        "In the terminal, key to paint",
        "Input",
        "First text",
        "toolong",
        "Step p95",
        "Scroll p95",
        "Seek p95",
        "Search",
        "Idle CPU",
    )
    for shape, size in _columns(
        [sizes[0], min(100, sizes[-1])], (*inputs.MAIN_SHAPES, *inputs.ODD_SHAPES)
    ):
        path, status = inputs.stream(shape, size), rb"frame [\d,]+ of"
        first = min(_first_text([*CLI, "view", path], rb"#\d+") for _ in range(5))
        other = [peer("toolong==1.5.0") / "tl", inputs.payload_lines(shape, size)]
        theirs = min(_first_text(other, rb"transcript\.update|message\.delta") for _ in range(3))
        with Terminal([*CLI, "view", path]) as terminal:
            terminal.until(rb"watching the file")
            terminal.rest(2)
            idle = terminal.idle_share()
            steps = [terminal.press(b"\x1b[D", status) for _ in range(40)]
            scrolls = [
                terminal.press(b"\x1b[A" if n % 8 < 4 else b"\x1b[B", rb"\x1b\[30;")
                for n in range(40)
            ]
            columns = random.Random(1).sample(range(3, 138), 40)
            seeks = [
                terminal.press(b"\x1b[<0;%d;38M\x1b[<0;%d;38m" % (x, x), status) for x in columns
            ]
            terminal.press(b"/", rb"Search")
            terminal.press(b"courier", rb"courier")
            found = terminal.press(b"\r", rb"\d of [\d,]+ \xe2\x80\x9c|no match")
        row(
            f"{shape} {path.stat().st_size / 1e6:.0f} MB",
            span(first),
            span(theirs),
            *map(span, map(p95, (steps, scrolls, seeks))),
            span(found),
            f"{idle:.1%}",
        )

    steps = inputs.script("chat", 30).steps
    speed = 5000 * (steps[-1].time - steps[0].time).total_seconds() / len(steps)
    with (
        serving(inputs.stream("chat", 30), speed) as (url, session_id),
        tempfile.TemporaryDirectory() as folder,
    ):
        with Terminal([*CLI, "follow", session_id, "--base-url", url, "-o", folder]) as terminal:
            terminal.until(rb"#\d+")
            keys = [(b"w", rb"Waterfall"), (b"r", rb" Frame ")] * 40
            print(
                f"\nAt 5,000 live frames a second, key to paint at p95: {span(p95([terminal.press(*key) for key in keys]))}."
            )


SECTIONS = {section.__name__: section for section in (loading, formats, python, cli, live, tui)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    parser.add_argument("--sizes", default="1,10,100", help="megabytes; add 1000 for loading")
    options = parser.parse_args()
    compileall.compile_dir("src", quiet=1)  # As pip does for the peers.
    for name in options.sections or SECTIONS:
        SECTIONS[name](sorted(map(int, options.sizes.split(","))))
