"""`serve`."""

import time
from contextlib import suppress
from typing import Any

import click

import replayscope as rs
from replayscope.cli.common import (
    FILE,
    examples,
    fault_options,
    generation_option,
    port_option,
    say,
    speed_option,
)
lazy from replayscope.capture.recording import data_folder
lazy from replayscope.net.settings import read_key


@click.command(
    epilog=examples(
        "replayscope serve incident.jsonl --generation 3 --speed 0",
        "replayscope serve incident.jsonl --fault cut --fault 503 --seed 7",
        "replayscope serve --replies -o replies.jsonl --port 8700",
    )
)
@click.argument("files", nargs=-1, type=FILE)
@port_option
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True)
@generation_option(None)
@speed_option(1.0)
@fault_options(
    "cut, rotate, idle, lose, resync, attempt, repeat, stall, 429, 503, admission, or all."
)
@click.option("--api-key-file", type=FILE, help="Demand the bearer key in this file.")
@click.option("--replies", is_flag=True, help="Be a platform that takes snapshot replies.")
@click.option("-o", "--out", type=click.Path(), help="With --replies: the recording.")
def serve(
    files: tuple[str, ...],
    generation: int | None,
    speed: float,
    faults: tuple[str, ...],
    seed: int,
    fault_rate: float,
    api_key_file: str | None,
    replies: bool,
    out: str | None,
    **address: Any,
) -> None:
    """Serve recorded sessions as an nvoken server would, and print the URL.

    A session starts to play when it is first read.
    """
    if bool(files) == replies:
        raise click.UsageError("Give a FILE to replay, or --replies.")
    address["api_key"] = read_key(None, api_key_file).value if api_key_file else None
    server: Any
    if replies:
        path = out or data_folder() / time.strftime("replies-%Y%m%d-%H%M%S.jsonl")
        server = rs.ReplyPlatform(path, **address)
        news = f"POST replies to /v1/replies; recording to {path}"
    else:
        planned = rs.Faults.named(faults, seed=seed, rate=fault_rate)
        server = rs.serve(files, generation=generation, speed=speed, faults=planned, **address)
        others = len(server.session_ids) - 1
        news = f"serving {server.session_id}{f' and {others} more' if others else ''}"
        news += f" as generation {server.generation}"
    with server, suppress(KeyboardInterrupt):
        click.echo(server.url)
        say(news)
        while True:
            time.sleep(3600)
