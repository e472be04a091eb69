"""A secret split across frames goes in every format, and nothing but content ever changes."""

import dataclasses
import random

import pytest
from browser_events import FINISH, FINISHED, RUN, START, said, written
from helpers import (
    AGENT_CAPTURES,
    SAMPLES,
    SHARED,
    begun,
    delta,
    fragment,
    lines,
    read,
    reply,
    sse,
    stream_of,
)
from traffic import exchange, gemini_chunk, har, streamed_call

import replayscope as rs
from replayscope.dialects.registry import DIALECTS, dialect_named
from replayscope.dialects.traffic.dialect import FORMATS
from replayscope.net.servers.nvoken.generator import SHAPES, generate

SAID = '{"note": "so PASSWORD=qqqqqzzzzzqqqqq ok", "pin_secret": 770077}'
PIECES = [SAID[n : n + 3] for n in range(0, len(SAID), 3)]


def placed(path, value):
    """A payload with the value at a dotted path."""
    for name in reversed(path.split(".")):
        is_list = name in (
            "choices",
            "tool_calls",
            "reasoning_details",
            "content",
            "thinking",
            "summary",
        )
        value = {name: [value] if is_list and isinstance(value, dict) else value}
    return value


def nvoken(path):
    frame = {
        "text": delta,
        "thinking": lambda piece: delta("", type="thinking.delta", thinking=piece),
        "delta": lambda piece: fragment(piece, kind="tool_arguments"),
    }[path]
    return sse(begun(), *map(frame, PIECES))


def replies(path):
    return lines(*(reply(n, SAID[:n]) for n in range(1, len(SAID) + 1)))


def anthropic(path):
    place, name = path.split(".")
    block = {"type": "tool_use" if name == "partial_json" else name}
    opening, rest = ({name: SAID[:25]}, list(SAID[25:])) if place != "delta" else ({}, PIECES)
    return sse(
        {"type": "message_start", "message": {"id": "m"}},
        {"type": "content_block_start", "index": 0, "content_block": block | opening},
        *({"type": "content_block_delta", "index": 0, "delta": {name: piece}} for piece in rest),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_stop"},
    )


def chat(path):
    def chunk(piece):
        payload = placed(path, piece)
        parts = payload["choices"][0]["delta"].get("content")
        for part in parts if isinstance(parts, list) else ():
            part["type"] = "text" if "text" in part else "thinking"
            thoughts = part.get("thinking") or part.get("summary")
            for thought in thoughts if isinstance(thoughts, list) else ():
                thought["type"] = "text"
        payload["choices"][0]["logprobs"] = {"content": [{"token": piece}]}
        return {"id": "c", **payload}

    return sse(
        *map(chunk, PIECES), {"id": "c", "choices": [{"delta": {}, "finish_reason": "stop"}]}
    )


def responses(path):
    name = "output_text" if path == "delta" else "shell_call_output_content"
    return sse(
        {"type": "response.created", "response": {"id": "r"}},
        *({"type": f"response.{name}.delta", **placed(path, piece)} for piece in PIECES),
        {"type": "response.completed", "response": {}},
    )


def headless(path):
    head = {"type": "stream_event", "session_id": "s"}
    deltas = ({"index": 0, **placed(path, piece)["event"]} for piece in PIECES)
    return lines(*(head | {"event": each} for each in deltas))


def ag_ui(path):
    return sse(RUN, *said("m", *PIECES), FINISHED)


def ai_sdk(path):
    if path == "delta":
        return sse(START, *written("0", *PIECES), FINISH)
    pieces = ({"type": "tool-input-delta", "toolCallId": "c", path: each} for each in PIECES)
    return sse(START, {"type": "tool-input-start", "toolCallId": "c", "toolName": "t"}, *pieces)


def gemini(path):
    chunks = [gemini_chunk({"text": piece}) for piece in PIECES]
    if path.endswith("stringValue"):
        chunks = [gemini_chunk(part) for part in streamed_call("t", *(("$.a", p) for p in PIECES))]
    chunks.append(gemini_chunk(finish="STOP"))
    return sse(*({"response": each} if path.startswith("response") else each for each in chunks))


GEMINI_FIELDS = " ".join(
    f"{wrapper}candidates.content.parts.{name}"
    for wrapper in ("", "response.")
    for name in ("text", "functionCall.partialArgs.stringValue")
)
CHAT_FIELDS = (
    "content content.text content.thinking content.thinking.text content.summary.text refusal reasoning "
    "reasoning_content reasoning_text reasoning_details.text reasoning_details.summary audio.transcript "
    "tool_calls.function.arguments tool_calls.custom.input function_call.arguments"
)
STREAMS = {
    "nvoken": (nvoken, "text thinking delta"),
    "replies": (replies, "blocks.text"),
    "anthropic": (anthropic, "delta.text delta.thinking delta.partial_json content_block.text content_block.thinking"),
    "openai-chat": (chat, " ".join(f"choices.delta.{name}" for name in CHAT_FIELDS.split())),
    "openai-responses": (responses, "delta delta.stdout delta.stderr"),
    "gemini": (gemini, GEMINI_FIELDS),
    "ag-ui": (ag_ui, "delta"),
    "ai-sdk": (ai_sdk, "delta inputTextDelta"),
    "claude-code": (None, ""),
    "codex": (None, ""),
    "claude-code-stream": (headless, "event.delta.text event.delta.thinking event.delta.partial_json"),
}  # fmt: skip
each_place = pytest.mark.parametrize(
    ("name", "path"), [(name, path) for name in STREAMS for path in STREAMS[name][1].split()]
)


def raw(history):
    return b"".join(history.frame(n + 1).data for n in range(len(history))).decode(errors="replace")


def test_every_place_that_a_dialect_declares_is_tried_here():
    tried = {name: set(paths.split()) for name, (_, paths) in STREAMS.items()}
    tried["traffic"] = set().union(*(tried[name] for name in (*FORMATS, "nvoken")))
    assert {name: set(dialect_named(name).fragments) for name in DIALECTS} == tried


@each_place
def test_a_split_secret_goes(name, path):
    history = read(STREAMS[name][0](path))
    clean = raw(rs.redact(history))
    assert history.traits.dialect == name and "q" in raw(history)
    assert not any(piece in clean for piece in ("qq", "zz", "77")) and "PA" in clean


@pytest.mark.parametrize("name", FORMATS)
def test_a_split_secret_goes_from_exchanges_that_overlap(name):
    build, paths = STREAMS[name]
    body = build(paths.split()[0])
    clean = raw(rs.redact(read(har(exchange(["a"], body, took=2), exchange(["b"], body, 1)))))
    assert not any(piece in clean for piece in ("qq", "zz", "77")) and "PA" in clean


@each_place
def test_a_dialect_that_leaves_a_place_out_is_refused(name, path, monkeypatch):
    dialect = dialect_named(name)
    monkeypatch.setattr(dialect, "fragments", tuple(p for p in dialect.fragments if p != path))
    with pytest.raises(rs.ReplayscopeError, match="would leave part of a secret in frame"):
        rs.redact(read(STREAMS[name][0](path)))


def test_equal_fragments_of_two_calls_in_one_frame():
    def chunk(*pieces):
        calls = [{"index": n, "function": {"arguments": each}} for n, each in enumerate(pieces)]
        return {"id": "c", "choices": [{"delta": {"tool_calls": calls}}]}

    done = {"id": "c", "choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    data = sse(
        chunk('{"city": "', '{"password": "'), chunk("Oslo", "Oslo"), chunk('"}', '"}'), done
    )
    inputs = [block["input"] for block in rs.redact(read(data)).at().messages[0].content]
    assert inputs == [{"city": "Oslo"}, {"password": "[1*]"}]


def test_a_value_goes_whose_name_is_only_in_a_path():
    patch = [{"op": "add", "path": "/db/password", "value": "hunter2zz"}]
    arguments = streamed_call(
        "t", ("$.db.password", "hunt"), ("$.db.password", "er2zz"), ("$.pin_secret", 770077)
    )
    for data in (
        sse(
            RUN,
            {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/db", "value": {}}, *patch]},
        ),
        sse(*map(gemini_chunk, arguments), gemini_chunk(finish="STOP")),
    ):
        clean = raw(rs.redact(read(data)))
        assert "password" in clean and not any(piece in clean for piece in ("hunt", "zz", "77"))


def test_a_value_goes_whose_name_came_in_another_frame():
    state = {"type": "STATE_SNAPSHOT", "snapshot": {"env": [{"name": "DB_PASSWORD", "value": ""}]}}
    patch = {
        "type": "STATE_DELTA",
        "delta": [{"op": "replace", "path": "/env/0/value", "value": "Zq8xLeak77Vw"}],
    }
    arguments = streamed_call(
        "t", ("$.env[0].name", "DB_PASSWORD"), ("$.env[0].value", "Zq8xLeak77Vw")
    )
    for data in (
        sse(RUN, state, patch),
        sse(*map(gemini_chunk, arguments), gemini_chunk(finish="STOP")),
    ):
        assert "Leak" not in raw(rs.redact(read(data)))


def shape_of(history):
    last = history.at()
    return (
        [(history.frame(n + 1).event, history.frame(n + 1).id) for n in range(len(history))],
        [(m.id, m.role, m.turn_id, [b.get("type") for b in m.content]) for m in last.messages],
        [(t.id, t.status, t.stop_reason, t.usage, t.duration) for t in last.turns],
        [(f.frame, f.code, f.turn_id) for f in history.findings],
        last.cursor,
    )


NASTY = (
    "order parcel the PASSWORD=completed PASSWORD=Tr0ub4dor&3 Tr0ub4dor&3 kim@example.com "
    'token:messages secret=transcript.update {"password":"assistant"} api_key=os.environ.get("X") '
    'password: zq zoë@example.com postgres://a:tool_use@db 4111111111111111 \\ " sk-abcdefgh1234567'
)


@pytest.mark.parametrize("seed", range(12))
def test_a_generated_session_keeps_its_shape(seed, out):
    script = generate(seed, 5, dataclasses.replace(SHAPES["chat"], words=NASTY)).script
    frames = stream_of(script, seed % 3 + 1).split(b"\n\n")
    chance = random.Random(seed)
    if seed >= 6:  # Begun late, with a repeat, and cut off.
        frames.insert(at := chance.randrange(len(frames)), frames[at])
        frames = frames[chance.randrange(30) : -chance.randrange(1, 30)]
    history = read(b"\n\n".join([*frames, b""]))
    for name in ("recording", "replies"):
        rs.export(history, name, out.with_name(name))
        source = rs.load(out.with_name(name))
        rs.export(source, "recording", out, redact=True)
        assert shape_of(rs.load(out)) == shape_of(source)
        assert not any(secret in raw(rs.load(out)) for secret in ("Tr0ub4dor&3", "kim@example.com"))


CAPTURES = [*SAMPLES.glob("*.[!m]*"), *(SHARED / "captures").glob("*/**/*.[!my]*"), *AGENT_CAPTURES]


@pytest.mark.parametrize(
    "path", sorted(filter(lambda p: p.is_file(), CAPTURES)), ids=lambda p: p.name
)
def test_a_capture_keeps_its_shape_whatever_is_redacted(path):
    for history in rs.load_all(path):
        for patterns in ([], ["[aeiou]{2}|[A-Z]{2}|\\d{3,}"], ["text|type|id|role|completed|stop"]):
            clean = rs.redact(history, patterns)
            assert shape_of(clean) == shape_of(history)
