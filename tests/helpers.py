"""Frame builders, and other things that many tests need."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import replayscope as rs
from replayscope.ingest.reader import Reader
from replayscope.net.servers.nvoken.generator import generate
from replayscope.net.servers.nvoken.wire import capture

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_logs"
SHARED = ROOT.parent / "shared"
AGENTS = SHARED / "agent-captures"
AGENT_CAPTURES = sorted(
    p for p in AGENTS.glob("*/*") if not p.name.endswith(("expected.json", "yaml"))
)
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
GENERATIONS = pytest.mark.parametrize("generation", [1, 2, 3])
QUICK = rs.Policy(first_delay=0.001, longest_delay=0.02, longest_poll=0.02, tries_failing=60)
HOSTILE = "[/x/y] a [b c \x1b[2J \x1b]52;c;aGk=\x07 \x00 \r \x9b \u202e <b>x</b> </script><!--"
CONTROLS = "\x1b\x07\x00\r\x9b\u202e"


def at(second):
    return f"2026-03-04T05:{second // 60:02}:{second % 60:02}Z"


def text(words):
    return {"type": "text", "text": words}


def call(call_id="call_1", name="lookup", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id="call_1", content="ok", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def message(sequence, role="assistant", content="hello", turn="t1", **more):
    return {
        "id": f"m{sequence}",
        "invocation_id": turn,
        "sequence": sequence,
        "role": role,
        "content": [text(content)] if isinstance(content, str) else content,
        "created_at": at(sequence),
        **more,
    }


def change(revision, status, turn="t1", **more):
    return {
        "invocation_id": turn,
        "revision": revision,
        "status": status,
        "occurred_at": at(revision),
        **more,
    }


def update(*rows, cursor=None, **more):
    return {
        "type": "transcript.update",
        "session_id": "sess_1",
        "messages": [row for row in rows if "sequence" in row],
        "invocation_changes": [row for row in rows if "revision" in row],
        "resume_cursor": cursor,
        **more,
    }


def page(*rows, cursor="head", more=False):
    body = update(*rows, cursor=cursor, has_more=more, next_page_token="next" if more else None)
    return {key: value for key, value in body.items() if key not in ("type", "session_id")}


def delta(words, attempt=1, iteration=1, turn="t1", **more):
    return {
        "type": "output_text.delta",
        "invocation_id": turn,
        "attempt": attempt,
        "iteration": iteration,
        "content_index": 0,
        "text": words,
        **more,
    }


def fragment(words, offset=None, message_id="m2", **more):
    return {
        "type": "message.delta",
        "turn_id": "t1",
        "attempt": 1,
        "message_id": message_id,
        "content_index": 0,
        "kind": "text",
        "delta": words,
        "offset": offset,
        **more,
    }


def resync(turn="t1"):
    return {"type": "stream.resync", "invocation_id": turn, "reason": "live_delivery_gap"}


def begun():
    return update(message(1, "user", "hi"), change(1, "queued"), change(2, "running"), cursor="c1")


def reply(seq, *blocks, attempt=1, delivery="d1", **more):
    content = [text(block) if isinstance(block, str) else block for block in blocks]
    streaming = {"partial": True, "seq": seq} if seq is not None else {}
    numbered = {"dispatch_seq": attempt} if attempt is not None else {}
    return {"in_reply_to_delivery_id": delivery, **numbered, **streaming, "blocks": content, **more}


def sse(*frames):
    """Frames are payloads, or pairs of an id and a payload."""
    blocks = []
    for frame in frames:
        event_id, payload = frame if isinstance(frame, tuple) else (None, frame)
        head = f"id: {event_id}\n" if event_id else ""
        head += f"event: {payload['type']}\n" if "type" in payload else ""
        blocks.append(f"{head}data: {json.dumps(payload, ensure_ascii=False)}\n\n")
    return "".join(blocks).encode()


def lines(*payloads):
    return "".join(json.dumps(payload) + "\n" for payload in payloads).encode()


def recorded(*entries):
    """A recording from pairs of a second and a payload, or of a second and a note's kind."""
    rows = [
        {"at": at(second), "event": f"replayscope.{each}", "data": {}}
        if isinstance(each, str)
        else {"at": at(second), "event": each["type"], "data": each}
        for second, each in entries
    ]
    return lines({"format": "replayscope", "version": 1, "source": {}}, *rows)


def read(data, chunk=None):
    reader = Reader()
    for start in range(0, len(data), chunk or len(data)):
        reader.feed(data[start : start + (chunk or len(data))])
    reader.finish()
    (history,) = reader.histories
    return rs.History(history, "test")


def fold(*frames):
    return read(sse(*frames))


def stream_of(script, generation=1):
    return b"".join(frame for _, frame in capture(script, generation))


def generated(seed, turns=6, generation=1, shape="brief"):
    return read(stream_of(generate(seed, turns, shape).script, generation))


def saved_state(snapshot):
    messages = [(m.id, m.sequence, m.turn_id, m.role, m.content) for m in snapshot.messages]
    return messages, [(turn.id, turn.status, turn.usage) for turn in snapshot.turns]


def codes(history, *severities):
    return [f.code for f in history.findings if not severities or f.severity in severities]


def shown(history, moment=-1):
    return [preview.text for preview in history.at(moment).previews]


def command(*arguments):
    return [sys.executable, "-m", "replayscope", *map(str, arguments)]


def run(*arguments, **options):
    options = {"capture_output": True, "timeout": 60, "encoding": "utf-8"} | options
    return subprocess.run(command(*arguments), check=False, **options)


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value
