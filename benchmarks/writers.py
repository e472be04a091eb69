"""Writes one turn of each format that the seeded generator does not speak."""

import json
import random
from datetime import UTC, datetime
from uuid import UUID

from replayscope.framing import sse
from replayscope.net.servers.nvoken.author import text
from replayscope.net.servers.nvoken.generator import Shape

WORDS = Shape().words.split()


def up_to(megabytes, writer, seed=1):
    chance, size, number = random.Random(seed), 0, 0

    def words(count):
        return " ".join(chance.choices(WORDS, k=count))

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


def _unnamed(value):
    return b"data: %s\n" % _line(value)


def _ag_ui(number, words):
    run, said = {"threadId": "t", "runId": f"run-{number}"}, {"messageId": str(UUID(int=number))}
    call = {"toolCallId": f"call_{number}"}
    events = [
        {"type": "RUN_STARTED", **run},
        {"type": "TEXT_MESSAGE_START", **said, "role": "assistant"},
        *({"type": "TEXT_MESSAGE_CONTENT", **said, "delta": words(2)} for _ in range(150)),
        {"type": "TEXT_MESSAGE_END", **said},
        {"type": "TOOL_CALL_START", **call, "toolCallName": "find"},
        {"type": "TOOL_CALL_ARGS", **call, "delta": json.dumps({"q": words(3)})},
        {"type": "TOOL_CALL_END", **call},
        {"type": "TOOL_CALL_RESULT", **call, "messageId": f"r{number}", "content": words(80)},
        {"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/step", "value": number}]},
        {"type": "RUN_FINISHED", **run},
    ]
    first = 1_800_000_000_000 + 5000 * number
    return (_unnamed(each | {"timestamp": first + 20 * n}) for n, each in enumerate(events))


def _ai_sdk(number, words):
    call = {"toolCallId": f"call_{number}"}
    events = [
        {"type": "start", "messageId": f"msg-{number}"},
        {"type": "start-step"},
        {"type": "text-start", "id": "0"},
        *({"type": "text-delta", "id": "0", "delta": words(2)} for _ in range(150)),
        {"type": "text-end", "id": "0"},
        {"type": "tool-input-available", **call, "toolName": "find", "input": {"q": words(3)}},
        {"type": "tool-output-available", **call, "output": words(80)},
        {"type": "finish-step"},
        {"type": "finish", "finishReason": "stop"},
    ]
    return [*map(_unnamed, events), b"data: [DONE]\n\n"]


def _gemini(number, words):
    for count in range(1, 31):
        candidate = {"content": {"parts": [{"text": words(12)}], "role": "model"}, "index": 0}
        usage = {"promptTokenCount": 90, "candidatesTokenCount": 15 * count}
        usage |= {"promptTokensDetails": [{"modality": "TEXT", "tokenCount": 90}]}
        candidate |= {"finishReason": "STOP"} if count == 30 else {}
        head = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "acme/m"}
        yield _unnamed(head | {"responseId": f"{number:023}"})


def _codex(number, words):
    def said(role, twin, text):
        item = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        return [("response_item", item), ("event_msg", {"type": twin, "message": text})]

    def counted(calls):
        names = ("input", "cached_input", "output", "reasoning_output", "total")
        info = {
            f"{which}_token_usage": {f"{name}_tokens": 100 * n for name in names}
            for which, n in (("total", 5 * number + calls), ("last", 1))
        }
        limits = {
            name: {"used_percent": 1.0, "window_minutes": 300} for name in ("primary", "secondary")
        }
        return "event_msg", {"type": "token_count", "info": info, "rate_limits": limits}

    turn = {"turn_id": str(UUID(int=number))}
    rows = [("session_meta", {"id": "s", "cwd": "/project"})] * (number == 1)
    rows += [
        ("event_msg", {"type": "task_started", **turn}),
        ("turn_context", turn | {"model": "acme/m"}),
    ]
    rows += said("user", "user_message", words(20))
    for step in range(4):
        call, thought = {"call_id": f"call_{number}_{step}"}, words(25)
        summary = [{"type": "summary_text", "text": thought}]
        output = f"Exit code: 0\nWall time: 0.1 seconds\nOutput:\n{words(250)}"
        given = {"name": "shell_command", "arguments": json.dumps({"command": words(6)})}
        rows += [
            counted(step),
            ("event_msg", {"type": "agent_reasoning", "text": thought}),
            (
                "response_item",
                {"type": "reasoning", "summary": summary, "encrypted_content": "gA" * 500},
            ),
            ("response_item", {"type": "function_call", **given, **call}),
            counted(step + 1),
            ("response_item", {"type": "function_call_output", **call, "output": output}),
        ]
    rows += [*said("assistant", "agent_message", answer := words(120)), counted(5)]
    rows.append(("event_msg", {"type": "task_complete", **turn, "last_agent_message": answer}))
    for index, (kind, payload) in enumerate(rows, 40 * number):
        time = datetime.fromtimestamp(1.8e9 + index, UTC).isoformat()
        yield _line({"timestamp": time, "type": kind, "payload": payload})


WRITERS = {
    "replies": _replies,
    "anthropic": _anthropic,
    "openai-chat": _chat,
    "openai-responses": _responses,
    "gemini": _gemini,
    "ag-ui": _ag_ui,
    "ai-sdk": _ai_sdk,
    "claude-code": _claude_code,
    "codex": _codex,
    "markdown-and-edits": _markdown_and_edits,
}
