"""Prints the headline figures as Markdown tables, in under ten minutes, or with --full all of them."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import time

from benchmarks import inputs
from benchmarks.grid import grid
from benchmarks.measuring import measure, peer, row, span, table, timed

_ALONE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
"""Peers have real hosts as their defaults, so they run with no network but loopback."""


def loading(options):
    table(
        "Loading with findings",
        "Shape",
        "MB",
        "SDK",
        "Ours, SSE and recording" if options.full else "Ours",
        "Times the SDK",
        "Memory / file",
    )
    main = [
        (shape, size)
        for shape in inputs.MAIN_SHAPES
        for size in options.sizes or [100]
        if size >= 10
    ]
    for shape, size in [*main, *((shape, 100) for shape in inputs.ODD_SHAPES if options.full)]:
        kinds = (inputs.stream, inputs.recording) if options.full else (inputs.stream,)
        paths = [kind(shape, size) for kind in kinds]
        theirs, ours = measure("sdk", paths[0]), [measure("load", path) for path in paths]
        row(
            shape,
            f"{paths[0].stat().st_size / 1e6:,.0f}",
            timed(theirs),
            "; ".join(map(timed, ours)),
            ", ".join(f"{theirs['seconds'] / each['seconds']:.1f}" for each in ours),
            ", ".join(
                f"{each['memory'] / path.stat().st_size:.2f}"
                for each, path in zip(ours, paths, strict=True)
            ),
        )


def formats(options):
    table(
        "Other formats",
        "Format",
        "MB",
        "Floor",
        "`json.loads` loop",
        "Ours",
        "Ours / loop",
        "Memory / file",
    )
    for name in inputs.OTHER_FORMATS:
        for size in options.sizes or [20]:
            path = inputs.stream(name, size)
            floor, loop, ours = (measure(case, path) for case in ("floor", "json_loop", "load"))
            times = (span(each["seconds"]) for each in (floor, loop, ours))
            row(
                name,
                f"{size:,}",
                *times,
                f"{ours['seconds'] / loop['seconds']:.2f}",
                f"{ours['memory'] / path.stat().st_size:.2f}",
            )


def claude_code(_):
    path = inputs.stream("claude-code", 50)
    code = (
        "import pathlib, sys, time; from claude_code_log.converter import load_transcript\n"
        "began = time.perf_counter(); load_transcript(pathlib.Path(sys.argv[1]), None, silent=True)\n"
        "print(time.perf_counter() - began)"
    )
    program = [peer("claude-code-log==1.7.0") / "python", "-c", code, path]
    theirs = min(float(subprocess.check_output(program).split()[-1]) for _ in range(3))
    table("A 50 MB Claude Code log", "", "Time", "Times claude-code-log")
    row("*claude-code-log*", span(theirs), "")
    for label, case in (
        ("*Floor*", "floor"),
        ("Load", "load_alone"),
        ("Load with findings", "load"),
    ):
        seconds = measure(case, path)["seconds"]
        row(label, span(seconds), f"{theirs / seconds:.1f}")


def starting(_):
    table("Starting, over a bare interpreter", "What", "Time")
    bare = measure("interpreter")["seconds"]
    row("*A bare interpreter*", span(bare))
    for label, words in (("`--help`", ["--help"]), ("`show` on a small file", ["show", "{file}"])):
        seconds = measure("command", "sample_logs/refund-incident.jsonl", *words)["seconds"]
        row(label, span(seconds - bare))


def others(_):
    table("Other figures", "What", "Figure")
    for kind, what in (
        ("alike", "Diff of two runs of 10,000 messages, nearly alike"),
        ("unlike", "The same, wholly different"),
        ("block", "A 5 MB block, diffed and redacted"),
    ):
        row(what, span(measure("diff_runs", kind)["seconds"]))
    folder = inputs.sessions(1000)
    for case, what in (("scan", "starting its workers"), ("scan_again", "with workers running")):
        one, two = (measure(case, folder, workers, budget=15)["seconds"] for workers in (1, 2))
        row(
            f"Scan of 1,000 sessions, {what}",
            f"{span(one)} on one core, {span(two)} on two: {one / two:.2f} times",
        )
    row("`stats` of those sessions", timed(measure("command", folder, "stats", "{file}")))
    small, large = inputs.stream("chat", 10), inputs.stream("chat", 100)
    ours, theirs, long = (
        r["frames"] / r["cpu"]
        for r in (measure("follow", small), measure("sdk_follow", small), measure("follow", large))
    )
    row(
        "Follow and record, frames per CPU second",
        f"{ours:,.0f} at 10 MB ({ours / theirs:.1f} times the SDK), {long:,.0f} at 100 MB",
    )
    row("Terminal, CPU when idle", f"{measure('idle_terminal', large)['share']:.1%}")
    row(
        "Terminal, key to paint at 5,000 live frames a second",
        span(measure("live_terminal", inputs.stream("chat", 30))["key"]),
    )


def reading(_):
    figures = ("first text", "step", "scroll", "seek", "seek with context", "seek with files")
    table("The terminal, at 100 MB", "Shape", *map(str.capitalize, figures))
    for shape in ("markdown-and-edits", "huge-results", "chat"):
        measured = measure("terminal", inputs.stream(shape, 100))
        row(shape, *(span(measured[name]) for name in figures))


def reports(_):
    table("The report", "Shape", "Messages", "Written in", "Size", "Opens in")
    for shape, size in (("markdown-and-edits", 22), ("claude-code", 24), ("chat", 100)):
        path = inputs.stream(shape, size)
        written, opened = measure("report", path), measure("open_report", path)
        size = f"{opened['bytes'] / 1e6:.0f} MB"
        row(shape, f"{opened['messages']:,}", timed(written), size, span(opened["opens"]))


def browsers(_):
    table("The widget in JupyterLab, at 100 MB", "Shape", "A move is painted in", "And sends")
    for shape in ("markdown-and-edits", "huge-results", "chat"):
        path = inputs.stream(shape, 100)
        sent = f"{measure('widget', path)['bytes'] / 1e3:.0f} kB"
        row(shape, span(measure("widget_in_jupyter", path)["move"]), sent)
    table("The replay page", "Shape", "Messages", "Written in", "Size", "Opens in", "A move")
    for shape, size in (("markdown-and-edits", 11), ("claude-code", 12), ("chat", 42)):
        page = measure("replay_page", inputs.stream(shape, size))
        times = (span(page[name]) for name in ("opens", "move"))
        size = f"{page['bytes'] / 1e6:.0f} MB"
        row(shape, f"{page['messages']:,}", span(page["written"]), size, *times)


def proxies(_):
    peers = (peer("claude-tap==0.1.146") / "claude-tap", peer("mitmproxy==11.0.2") / "mitmdump")
    measured = json.loads(
        subprocess.check_output([*_ALONE, sys.executable, "-m", "benchmarks.proxies", *peers])
    )
    table(
        "Delay added to the first byte", "", "Ours", "claude-tap", "mitmproxy", "Ours / the quicker"
    )
    for label, delays in measured["delays"].items():
        ours, *theirs = delays.values()
        row(label, *map(span, delays.values()), f"{ours / min(theirs):.2f}")
    print(
        f"\nThe loop's recording is {measured['size']:.2f} times its distinct bytes and its streams."
    )


def fleets(_):
    table("`follow --all`", "What", "Figure")
    busy = measure("busy_board")
    row(
        "500 sessions on one core",
        f"{busy['rate']:,.0f} frames a second, at {busy['share']:.0%} of the core",
    )
    row("A key on that board is painted in", span(busy["key"]))
    early, late = (measure("passing_sessions")[name] / 1e6 for name in ("early", "late"))
    row(
        "Memory after 1,000 and 10,000 short sessions",
        f"{early:.0f} and {late:.0f} MB: {late / early:.2f} times",
    )


def many_sessions(options):
    npm = inputs.FOLDER / "peer-ccusage"
    subprocess.run(["npm", "install", "--silent", "--prefix", npm, "ccusage@20.0.24"], check=True)
    peers = (npm / "node_modules/.bin/ccusage", peer("agentsview==0.46.1") / "agentsview")
    for count in options.sessions:
        home = inputs.home_with_logs(count)
        table(f"{count:,} Claude Code sessions", "", "Ours", "Theirs", "Ours / theirs")
        words = [sys.executable, "-m", "benchmarks.many_sessions", home, *peers]
        subprocess.run([*_ALONE, *words], check=True)


HEADLINES = (loading, formats, starting, claude_code, proxies, grid)
SECTIONS = {
    each.__name__: each
    for each in (*HEADLINES, many_sessions, reading, reports, browsers, fleets, others)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    parser.add_argument("--full", action="store_true", help="every section, size and shape")
    parser.add_argument(
        "--sizes", type=lambda text: sorted(map(int, text.split(","))), help="in megabytes"
    )
    parser.add_argument("--shapes", nargs="+", help="of the grid, such as chat or codex")
    parser.add_argument("--sessions", default=[1000], type=int, nargs="+")
    parser.add_argument("--only", default="", help="the rows of the grid whose label holds this")
    options = parser.parse_args()
    if options.full:
        options.sizes = options.sizes or [1, 10, 100, 1000]
    os.environ["REPLAYSCOPE_CATALOG"] = "off"  # `many_sessions` times it, in a home of its own.
    compileall.compile_dir("src", quiet=1)  # As pip does for the peers.
    usual = SECTIONS if options.full else [each.__name__ for each in HEADLINES]
    for name in options.sections or usual:
        began = time.monotonic()
        SECTIONS[name](options)
        print(f"{name} took {span(time.monotonic() - began)}", file=sys.stderr)
