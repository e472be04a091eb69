"""`record` and `replay`."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any
lazy import subprocess

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    FOUND_SOMETHING,
    TROUBLE,
    examples,
    fault_options,
    port_option,
    say,
    speed_option,
)
from replayscope.core.wording import count_of
lazy from replayscope.api.traffic import Recording

_NOT_RUN = 127
_command = click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
_UPSTREAM = "The server: a URL, or anthropic, openai or gemini."


def _run_command(words: tuple[str, ...], variables: dict[str, str]) -> int:
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1")))
    environment = os.environ | variables | {"NO_PROXY": direct, "no_proxy": direct}
    try:
        child = subprocess.Popen(words, env=environment)
    except OSError as error:
        say(f"replayscope: cannot run {words[0]}: {error.strerror}")
        return _NOT_RUN
    # The terminal sends Ctrl+C to both of us, and the command may well go on after it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    return status if status >= 0 else 128 - status


def _serve(server: Recording, command: tuple[str, ...]) -> int:
    """Returns the command's status or, with none, 0 once it is stopped."""
    server.start()
    try:
        if command:
            status = _run_command(command, server.environment)
        else:
            status = 0
            with suppress(KeyboardInterrupt):
                click.echo(server.url)
                say(" ".join(f"{name}={url}" for name, url in server.environment.items()))
                while True:
                    time.sleep(3600)
    finally:
        server.stop()
    if (recorder := server.recorder) and (recorder.count or status != _NOT_RUN):
        done = f"recorded {count_of(recorder.count, 'exchange')} in {recorder.path}"
        if recorder.earlier:
            done += f", after the {recorder.earlier:,} already there; remove it to start afresh"
        none = "no request came, so nothing was recorded; does the app set its own base URL?"
        say(f"replayscope: {recorder.failure or (done if recorder.count else none)}")
        return status or (TROUBLE if recorder.failure else 0)
    return status


@click.command(
    epilog=examples(
        "replayscope record --upstream anthropic -o run.jsonl -- python agent.py",
        "replayscope record --upstream http://127.0.0.1:11434 -o run.jsonl --port 8700",
    )
)
@click.option("--upstream", required=True, metavar="URL", help=_UPSTREAM)
@click.option("-o", "--out", required=True, type=click.Path(), help="The recording.")
@port_option
@_command
def record(upstream: str, out: str, port: int, command: tuple[str, ...]) -> None:
    """Record an app's own traffic, through a proxy.

    The COMMAND runs with the SDKs' base URL variables set. With none, the proxy's URL is printed.
    """
    sys.exit(_serve(rs.record(upstream, out, port=port), command))


@click.command(
    epilog=examples(
        "replayscope replay run.jsonl -- python agent.py",
        "replayscope replay run.jsonl --ignore metadata.user_id --fault 429 -- pytest",
        "replayscope replay run.jsonl --upstream anthropic -o fork.jsonl -- python agent.py",
    )
)
@click.argument("file", type=FILE)
@speed_option(0.0)
@click.option(
    "--ignore", multiple=True, metavar="PATH", help="A field that varies, such as a.b[*].c."
)
@fault_options("cut, stall, 429, 503, or all.")
@click.option("--upstream", metavar="URL", help="Go live here at the first request that differs.")
@click.option("-o", "--out", type=click.Path(), help="With --upstream: the recording of the fork.")
@port_option
@_command
def replay(
    file: str,
    faults: tuple[str, ...],
    seed: int,
    fault_rate: float,
    command: tuple[str, ...],
    **others: Any,
) -> None:
    """Answer an app's requests from a recording or a HAR.

    The exit status is 1 if a request matched nothing, and otherwise the COMMAND's.
    """
    server = rs.replay(file, faults=rs.Faults.named(faults, seed=seed, rate=fault_rate), **others)
    status = _serve(server, command)
    if server.mismatches:
        say(f"replayscope: {count_of(len(server.mismatches), 'request')} matched nothing")
    elif server.unused and not server.divergence:
        say(f"replayscope: {count_of(len(server.unused), 'recorded exchange')} went unused")
    sys.exit(FOUND_SOMETHING if server.mismatches else status)
