"""Runs cases in fresh processes, and prints figures as Markdown."""

import json
import subprocess
import sys
from functools import cache

from benchmarks import inputs


@cache
def measure(case, *arguments, budget=4):
    """The quickest of up to five fresh processes, for as long as `budget` seconds last."""
    command = [sys.executable, "-m", "benchmarks.cases", case, *map(str, arguments)]
    results = [json.loads(subprocess.check_output(command))]
    while len(results) < 5 and (len(results) + 1) * results[0]["spent"] < budget:
        results.append(json.loads(subprocess.check_output(command)))
    return min(results, key=lambda result: result["seconds"])


def peer(requirement):
    """The folder of programs of a peer, which gets a venv of its own."""
    home = inputs.FOLDER / f"peer-{requirement.partition('=')[0]}"
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", requirement], check=True)
        (home / "ready").touch()
    return home / "bin"


def span(seconds):
    if seconds >= 1:
        return f"{seconds:.{1 if seconds >= 10 else 2}f} s"
    if seconds >= 0.001:
        return f"{seconds * 1e3:.{0 if seconds >= 0.01 else 1}f} ms"
    return f"{seconds * 1e6:.0f} µs"


def timed(result):
    return f"{span(result['seconds'])}, {result['memory'] / 1e6:.0f} MB"


def table(title, *heads):
    print(f"\n## {title}\n")
    row(*heads)
    row(*["---"] * len(heads))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
