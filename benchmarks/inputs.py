"""Seeded inputs of a given size, built once and kept in a scratch folder."""

import dataclasses
import json
import os
import random
import re
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import UUID

from replayscope.capture.recording import Received, frame_lines, header_line, note
from replayscope.framing import sse
from replayscope.net.servers.nvoken.author import Author, text
from replayscope.net.servers.nvoken.generator import SHAPES, Shape, generate
from replayscope.net.servers.nvoken.wire import capture

FOLDER = Path(os.environ.get("BENCH_FOLDER", Path(tempfile.gettempdir(), "replayscope-bench")))
MAIN_SHAPES = ("chat", "tools", "durable")
ODD_SHAPES = ("one-long-turn", "tiny-turns", "huge-results", "non-ascii")
OTHER_FORMATS = ("replies", "anthropic", "openai-chat", "openai-responses", "claude-code")
_SHAPES = SHAPES | {
    "huge-results": Shape(tool_rounds=(1, 2), result_rows=(25_000, 60_000)),
    "non-ascii": dataclasses.replace(
        SHAPES["chat"], words="配送 注文 返金 заказ возврат طلب 🙂 환불"
    ),
}
_WORDS = Shape().words.split()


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
        author.answer(text(" ".join(author.random.choices(_WORDS, k=140_000))))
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
    if shape in _WRITERS:
        return _built(f"{shape}-{megabytes}", lambda: _up_to(megabytes, _WRITERS[shape]))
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
        for line in _up_to(0.35, _claude_code, seed):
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


def _up_to(megabytes, writer, seed=1):
    chance, size, number = random.Random(seed), 0, 0

    def words(count):
        return " ".join(chance.choices(_WORDS, k=count))

    while size < megabytes * 1e6:
        number += 1
        for piece in writer(number, words):
            size += len(piece)
            yield piece


def _line(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def _event(value):
    return sse.encode(value.get("type", ""), _line(value)[:-1])


def _replies(number, words):
    head = {"version": "1", "in_reply_to_delivery_id": f"dlv_{number}", "dispatch_seq": 1}
    done, said = [{"type": "thinking", "thinking": words(60), "signature": f"s{number}"}], ""
    for seq in range(1, 61):
        said += words(4) + " "
        yield _line(head | {"partial": True, "seq": seq, "blocks": [*done, text(said)]})
        if seq % 15 == 0:
            rows = [{"line": line, "note": words(8)} for line in range(20)]
            asked = {"type": "tool_use", "id": f"c{seq}", "name": "find", "input": {"q": words(3)}}
            done += [
                text(said),
                asked,
                {"type": "tool_result", "tool_use_id": f"c{seq}", "content": rows},
            ]
            said = ""
    yield _line(head | {"blocks": done})


def _anthropic(number, words):
    yield _event(
        {"type": "message_start", "message": {"id": f"msg_{number}", "usage": {"input_tokens": 9}}}
    )
    yield _event({"type": "content_block_start", "index": 0, "content_block": text("")})
    for _ in range(150):
        yield _event(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": words(2)},
            }
        )
    yield _event({"type": "content_block_stop", "index": 0})
    yield _event(
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 9},
        }
    )
    yield _event({"type": "message_stop"})


def _chat(number, words):
    head = {
        "id": f"chatcmpl-{number:029}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "acme/m",
    }
    for last in [False] * 150 + [True]:
        choice = {
            "index": 0,
            "delta": {"content": words(2)},
            "logprobs": None,
            "finish_reason": "stop" if last else None,
        }
        yield _event(head | {"system_fingerprint": "fp_0123456789", "choices": [choice]})
    yield b"data: [DONE]\n\n"


def _responses(number, words):
    pieces = [words(2) for _ in range(150)]
    item = {"type": "message", "content": [{"type": "output_text", "text": "".join(pieces)}]}
    place = {"item_id": f"msg_{number:048}", "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        *({"type": "response.output_text.delta", **place, "delta": piece} for piece in pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {
            "type": "response.completed",
            "response": {"output": [item], "usage": {"input_tokens": 9}},
        },
    ]
    return (_event(event | {"sequence_number": n}) for n, event in enumerate(events))


def _claude_code(number, words):
    usage = {"input_tokens": 4, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 9000}
    usage |= {"output_tokens": 80, "service_tier": "standard"}

    def answer(step, block):
        said = {
            "id": f"msg_{number}_{step}",
            "type": "message",
            "role": "assistant",
            "model": "acme/m",
        }
        return "assistant", {
            "message": said | {"content": [block], "stop_reason": None, "usage": usage}
        }

    rows = [("user", {"message": {"role": "user", "content": words(20)}})]
    for step in range(4):
        call_id, output = f"toolu_{number}_{step}", words(250)
        told = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        rows += [
            answer(step, text(words(30))),
            answer(
                step,
                {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": words(6)}},
            ),
            (
                "user",
                {
                    "message": {"role": "user", "content": [told]},
                    "toolUseResult": {"stdout": output},
                },
            ),
        ]
    rows.append(answer(9, text(words(120))))
    return _log_lines(number, rows)


def _markdown_and_edits(number, words):
    def code(lines):
        return "".join(
            f'    total_{n} = add("{words(4)}", {n})  # {words(3)}\n' for n in range(lines)
        )

    def said(step, block, stop="tool_use"):
        usage = {"input_tokens": 9000 + 40 * (number % 500), "output_tokens": 80}
        message = {"id": f"msg_{number}_{step}", "content": [block], "stop_reason": stop}
        return "assistant", {"message": message | {"usage": usage}}

    path, old = f"/project/src/part_{number % 300}.py", code(12)
    numbered = "".join(f"{n:>6}→{line}\n" for n, line in enumerate(code(60).splitlines(), 1))
    calls = [
        ("Read", {"file_path": path}, numbered),
        ("Edit", {"file_path": path, "old_string": old, "new_string": old + code(6)}, "Done."),
        ("Bash", {"command": "pytest"}, f"{words(5)} \x1b[32mPASSED\x1b[0m\n" * 40),
    ]
    rows = [("user", {"message": {"content": words(20)}})]
    for step, (name, given, output) in enumerate(calls):
        call_id = f"toolu_{number}_{step}"
        told = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        asked = {"type": "tool_use", "id": call_id, "name": name, "input": given}
        rows += [said(step, asked), ("user", {"message": {"content": [told]}})]
    table = "".join(f"| `{words(1)}` | {words(6)} | {n} |\n" for n in range(5))
    points = "".join(f"- **{words(2)}**: {words(14)}\n" for _ in range(4))
    answer = f"## {words(3)}\n\n{points}\n| a | b | c |\n|---|---|--:|\n{table}\n```python\n{code(10)}```"
    return _log_lines(number, [*rows, said(9, text(answer), "end_turn")])


def _log_lines(number, rows):
    for index, (role, fields) in enumerate(rows, (number - 1) * len(rows)):
        head = {"parentUuid": f"{index - 1:036}" if index else None, "isSidechain": False}
        head |= {"userType": "external", "cwd": "/project", "sessionId": "s", "version": "2.1.0"}
        time = datetime.fromtimestamp(1.8e9 + index, UTC).isoformat()
        yield _line(head | {"type": role, **fields, "uuid": f"{index:036}", "timestamp": time})


_WRITERS = dict(
    zip(OTHER_FORMATS, (_replies, _anthropic, _chat, _responses, _claude_code), strict=True)
) | {"markdown-and-edits": _markdown_and_edits}
