"""Seeded inputs of a given size, built once and kept in a scratch folder."""

import dataclasses
import os
import re
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import UUID

from benchmarks.writers import WORDS, WRITERS, up_to
from replayscope.capture.recording import Received, frame_lines, header_line, note
from replayscope.net.servers.nvoken.author import Author, text
from replayscope.net.servers.nvoken.generator import SHAPES, Shape, generate
from replayscope.net.servers.nvoken.wire import capture

FOLDER = Path(os.environ.get("BENCH_FOLDER", Path(tempfile.gettempdir(), "replayscope-bench")))
MAIN_SHAPES = ("chat", "tools", "durable")
ODD_SHAPES = ("one-long-turn", "tiny-turns", "huge-results", "non-ascii")
OTHER_FORMATS = [name for name in WRITERS if name != "markdown-and-edits"]
_SHAPES = SHAPES | {
    "huge-results": Shape(tool_rounds=(1, 2), result_rows=(25_000, 60_000)),
    "non-ascii": dataclasses.replace(
        SHAPES["chat"], words="配送 注文 返金 заказ возврат طلب 🙂 환불"
    ),
}


def _built(name, pieces):
    path = FOLDER / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{path}.part", "wb") as file:
            file.writelines(pieces())
        os.replace(f"{path}.part", path)
    return path


def script(shape, megabytes, seed=1):
    if shape == "one-long-turn":
        author = Author(seed, datetime(2026, 1, 1, tzinfo=UTC))
        author.prompt("Write at length.")
        author.answer(text(" ".join(author.random.choices(WORDS, k=140_000))))
        author.end("completed", (10, 10), "acme/m")
        return author.script
    if shape == "tiny-turns":
        return generate(
            seed, 50_000, Shape(tool_rounds=(0, 0), answer_words=(1, 2), retry_rate=0)
        ).script
    trial = 4 if shape == "huge-results" else 300
    size = sum(len(frame) for _, frame in capture(generate(0, trial, _SHAPES[shape]).script, 3))
    return generate(seed, max(1, round(trial * megabytes * 1e6 / size)), _SHAPES[shape]).script


def stream(shape, megabytes, seed=1):
    """Generation 3, which is what the SDK that we compare with speaks."""
    if shape in WRITERS:
        return _built(f"{shape}-{megabytes}", lambda: up_to(megabytes, WRITERS[shape]))
    return _built(
        f"{shape}-{megabytes}-{seed}.sse",
        lambda: (frame for _, frame in capture(script(shape, megabytes, seed), 3)),
    )


def _frames(path):
    with path.open("rb") as file:
        event = event_id = None
        for line in file:
            name, _, value = line.rstrip().partition(b": ")
            if name == b"data":
                yield Received(event, value, event_id)
                event_id = None
            event = value.decode() if name == b"event" else event
            event_id = value.decode() if name == b"id" else event_id


def recording(shape, megabytes):
    def pieces():
        yield header_line({})
        yield frame_lines([note("connected")], [datetime.fromtimestamp(1.8e9, UTC)])
        for number, frame in enumerate(_frames(stream(shape, megabytes))):
            yield frame_lines([frame], [datetime.fromtimestamp(1.8e9 + number / 997, UTC)])

    return _built(f"{shape}-{megabytes}.recording", pieces)


def payload_lines(shape, megabytes):
    source = stream(shape, megabytes)
    return _built(f"{shape}-{megabytes}.jsonl", lambda: (f.data + b"\n" for f in _frames(source)))


def with_secrets(shape, megabytes):
    """Each prompt gains one of a thousand addresses, and one in fifty a password too."""
    opening = b'"role":"user","content":[{"type":"text","text":"'

    def pieces():
        prompts = 0
        with stream(shape, megabytes).open("rb") as file:
            for line in file:
                if opening in line:
                    password = b"" if prompts % 50 else b"password=pw%06d " % prompts
                    line = line.replace(
                        opening, opening + b"user%d@example.com %s" % (prompts % 1000, password)
                    )
                    prompts += 1
                yield line

    return _built(f"{shape}-{megabytes}.secrets", pieces)


def sessions(count):
    for seed in range(count):
        _built(
            f"sessions-{count}/{seed}.sse",
            lambda s=seed: (f for _, f in capture(generate(s, 8, "chat").script, 3)),
        )
    return FOLDER / f"sessions-{count}"


def home_with_logs(count):
    """A home folder with Claude Code sessions of about 350 kB. One in a hundred says `zeppelin`."""
    home = FOLDER / f"home-{count}"

    def log(seed):
        name = str(UUID(int=seed + 1))
        for line in up_to(0.35, WRITERS["claude-code"], seed):
            line = line.replace(b'"sessionId":"s"', b'"sessionId":"%s"' % name.encode())
            line = line.replace(b"acme/m", b"claude-sonnet-4-5-20250929")
            line = line.replace(b"msg_", b"msg_%d_" % seed).replace(b"+00:00", b".000Z")
            line = re.sub(
                rb'"message":\{"id":"(\w+)"', rb'"requestId":"req_\1",\g<0>', line, count=1
            )
            yield line if seed % 100 else line.replace(b'"command":"', b'"command":"zeppelin ')

    for seed in range(count):
        _built(
            f"{home.name}/.claude/projects/p{seed % 20}/{UUID(int=seed + 1)}.jsonl",
            partial(log, seed),
        )
    return home
