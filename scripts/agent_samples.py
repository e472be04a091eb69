"""Invented samples of AG-UI, the AI SDK, Gemini and Codex."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 11, 3, 16, 0, tzinfo=UTC)


def as_sse(events):
    return [b"data: %s\n\n" % json.dumps(each).encode() for each in events]


def event(kind, **fields):
    return {"type": kind, **fields}


def words(text):
    return [f"{word} " for word in text.split()[:-1]] + text.split()[-1:]


def ag_ui():
    """A seat is promised, and a snapshot takes the promise back."""

    def said(name, text):
        pieces = (event("TEXT_MESSAGE_CONTENT", messageId=name, delta=w) for w in words(text))
        start = event("TEXT_MESSAGE_START", messageId=name, role="assistant")
        return [start, *pieces, event("TEXT_MESSAGE_END", messageId=name)]

    def seat(status):
        return event("STATE_DELTA", delta=[{"op": "replace", "path": "/seat", "value": status}])

    run, call = {"threadId": "booking-1", "runId": "run-1"}, {"toolCallId": "call_1"}
    prompt = {"id": "m1", "role": "user", "content": "Book me a window seat on the 9:15."}
    function = {"name": "hold_seat", "arguments": '{"train": "9:15", "seat": "14A"}'}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    result = {"id": "m3", "role": "tool", "content": "held for 10 seconds", **call}
    truth = "Seat 14A went to someone else before I could pay. Shall I try the 9:45?"
    saved = [
        prompt,
        {"id": "m2", "role": "assistant", "content": "Let me look.", "toolCalls": calls},
        result,
        {"id": "m5", "role": "assistant", "content": truth},
    ]
    events = [
        event("RUN_STARTED", **run, input=run | {"messages": [prompt]}),
        event("STATE_SNAPSHOT", snapshot={"train": "9:15", "seat": None}),
        *said("m2", "Let me look."),
        event("TOOL_CALL_START", **call, toolCallName="hold_seat", parentMessageId="m2"),
        event("TOOL_CALL_ARGS", **call, delta=function["arguments"]),
        event("TOOL_CALL_END", **call),
        event("TOOL_CALL_RESULT", **call, messageId="m3", content=result["content"]),
        seat("14A"),
        *said("m4", "Done: seat 14A is booked, by the window."),
        event("MESSAGES_SNAPSHOT", messages=saved),
        seat(None),
        event(
            "RUN_FINISHED",
            **run,
            usage=[{"model": "acme/reed-1", "inputTokens": 410, "outputTokens": 52}],
        ),
    ]
    first = int(START.timestamp() * 1000)
    return as_sse(each | {"timestamp": first + 300 * n} for n, each in enumerate(events))


def ai_sdk():
    """A step is reset, and the backend then sends text that it never started."""

    def said(text):
        pieces = (event("text-delta", id="0", delta=word) for word in words(text))
        return [event("text-start", id="0"), *pieces, event("text-end", id="0")]

    call = {"toolCallId": "call_1"}
    usage = {"totalUsage": {"inputTokens": 380, "outputTokens": 41}}
    events = [
        event("start", messageId="msg-1"),
        event("start-step"),
        event("data-progress", id="p", data="looking"),
        event("tool-input-available", **call, toolName="timetable", input={"to": "Bergen"}),
        event("tool-output-available", **call, output={"next": "9:45"}),
        event("data-progress", id="p", data="done"),
        event("finish-step"),
        event("start-step"),
        *said("The next train is at 9:15."),
        event("reset-step"),
        *said("The next train is at 9:45.")[1:],
        event("finish-step"),
        event("finish", finishReason="stop", messageMetadata=usage),
    ]
    return [*as_sse(events), b"data: [DONE]\n\n"]


def gemini():
    call = {"functionCall": {"name": "timetable", "args": {"to": "Bergen"}}}
    parts = [
        {"text": "A timetable is needed.", "thought": True},
        {"text": "One "},
        {"text": "moment."},
        call,
    ]
    candidates = [{"content": {"role": "model", "parts": [part]}} for part in parts]
    chunks = [
        {"candidates": [each], "modelVersion": "acme/reed-1", "responseId": "reply-1"}
        for each in candidates
    ]
    candidates[-1]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": 60,
        "candidatesTokenCount": 14,
        "thoughtsTokenCount": 9,
    }
    return as_sse(chunks)


def codex():
    """A patch, a failed command, and a turn that is rolled back."""
    totals = {"input_tokens": 0, "output_tokens": 0}

    def said(role, text):
        part = event("input_text" if role == "user" else "output_text", text=text)
        twin = event("user_message" if role == "user" else "agent_message", message=text)
        return [("response_item", event("message", role=role, content=[part])), ("event_msg", twin)]

    def call(number, kind, output, **fields):
        asked = event(kind, call_id=f"call_{number}", **fields)
        told = event(f"{kind}_output", call_id=f"call_{number}", output=output)
        return [("response_item", asked), ("response_item", told)]

    def turn(name, prompt, work, answer):
        last = {"input_tokens": 900 + 300 * len(work), "output_tokens": 20 + 15 * len(work)}
        totals.update({key: totals[key] + count for key, count in last.items()})
        info = {"total_token_usage": dict(totals), "last_token_usage": last}
        return [
            ("event_msg", event("task_started", turn_id=name)),
            ("turn_context", {"turn_id": name, "model": "acme/reed-1"}),
            *said("user", prompt),
            *work,
            *said("assistant", answer),
            ("event_msg", event("token_count", info=info)),
            ("event_msg", event("task_complete", turn_id=name, last_agent_message=answer)),
        ]

    patch = (
        "*** Begin Patch\n*** Update File: fares.py\n@@\n-CHILD = 0.6\n+CHILD = 0.5\n*** End Patch"
    )
    failed = "Exit code: 1\nWall time: 0.4 seconds\nOutput:\n1 failed: test_child_fare\n"
    work = call(1, "custom_tool_call", "Success.", name="apply_patch", input=patch)
    work += call(
        2, "function_call", failed, name="shell_command", arguments='{"command": "pytest"}'
    )
    rows = [
        ("session_meta", {"id": "fares-1", "cwd": "/srv/fares", "cli_version": "0.120.0"}),
        *turn(
            "turn-1",
            "Halve the fare for children.",
            work,
            "Changed. One test expects the old fare.",
        ),
        *turn("turn-2", "Delete that test.", [], "Are you sure? It is the only test of fares."),
        ("event_msg", event("thread_rolled_back", num_turns=1)),
        *turn(
            "turn-3", "What should the test expect?", [], "Half of the adult fare: 21, not 25.2."
        ),
    ]
    return [
        {"timestamp": (START + timedelta(seconds=n)).isoformat(), "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(rows)
    ]
