"""Whole commands on a folder of sessions, beside the peers. Run it with no network but loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measuring import row, span


def main(home, ccusage, agentsview):
    environment = {"HOME": home, "PATH": os.environ["PATH"]}
    logs, ours = f"{home}/.claude/projects", [sys.executable, "-m", "replayscope"]
    for cache in (".cache", ".agentsview"):
        shutil.rmtree(Path(home, cache), ignore_errors=True)

    def timed(words, times=3):
        runs = []
        for _ in range(times):
            began = time.perf_counter()
            done = subprocess.run(words, env=environment, capture_output=True, check=True)
            runs.append(time.perf_counter() - began)
        return min(runs), done.stdout

    def compared(label, own, name, theirs):
        row(label, span(own), f"{name}: {span(theirs)}", f"{own / theirs:.2f}")

    stats, search = [*ours, "stats", logs, "--json"], [*ours, "search", "zeppelin", logs]
    first = [timed(each, 1)[0] for each in (stats, search)]
    (own, summary), found = timed(stats), timed(search)[0]
    theirs, daily = timed([ccusage, "claude", "daily", "--offline", "--json"])
    try:
        indexed = timed([agentsview, "sync"], 1)[0]
        compared("First `stats`", first[0], "agentsview's first sync", indexed)
        compared("First search", first[1], "the same", indexed)
        compared("`stats` again", own, "ccusage", theirs)
        searched = timed([agentsview, "session", "search", "zeppelin"])[0]
        compared("A search again, for a word in 1% of them", found, "agentsview", searched)
    finally:
        subprocess.run([agentsview, "daemon", "stop"], env=environment, capture_output=True)
    summary, totals = json.loads(summary), json.loads(daily)["totals"]
    for label, name, its_name in (
        ("Tokens out", "output_tokens", "outputTokens"),
        ("Cost", "cost", "totalCost"),
    ):
        row(
            label,
            f"{summary[name]:,.2f}",
            f"ccusage: {totals[its_name]:,.2f}",
            f"{summary[name] / totals[its_name]:.4f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
