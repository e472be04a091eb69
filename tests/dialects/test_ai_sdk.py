"""The AI SDK's stream folds to what its chat client holds, and each of its rules is checked."""

import json

import pytest
from browser_events import FINISH, START, STEP, STEP_END, event, given, ui_message, written
from helpers import AGENTS, codes, fold, needs_shared, read, sse
from traffic import exchange, har

import replayscope as rs

TEXT, RESET = written("0", "hi"), event("reset-step")
BEGUN = event("tool-input-start", toolCallId="c", toolName="lookup")
PIECE = event("tool-input-delta", toolCallId="c", inputTextDelta="{}")
OUTPUT = event("tool-output-available", toolCallId="c", output="ok")
ASKED = event("tool-approval-request", toolCallId="c", approvalId="a")
APPROVED = event("tool-approval-response", approvalId="a", approved=True)


def texts(history):
    return [m.text for m in history.at().messages if m.text]


def our_parts(snapshot):
    blocks = [block for message in snapshot.messages for block in message.content]
    results = {b["tool_use_id"]: b for b in blocks if b["type"] == "tool_result"}
    for block in blocks:
        kind = block["type"]
        if kind == "tool_use":
            result = results[block["id"]]
            yield block["name"], block["input"], result["content"], result.get("is_error", False)
        elif kind != "tool_result":
            yield block.get(kind, block.get("url"))


def their_parts(messages):
    for part in (part for message in messages for part in message["parts"]):
        if "toolCallId" in part:
            given, said = (
                part.get("input", part.get("rawInput")),
                part.get("output", part.get("errorText")),
            )
            yield part["type"].removeprefix("tool-"), given, said, part["state"] == "output-error"
        elif part["type"] != "step-start":
            yield next(part[name] for name in ("text", "data", "url") if name in part)


@needs_shared
@pytest.mark.parametrize("path", sorted(AGENTS.glob("ai-sdk/*.[sh]*[er]")), ids=lambda p: p.name)
def test_a_capture_folds_to_what_the_official_client_holds(path):
    expected, history = json.loads(path.with_suffix(".expected.json").read_text()), rs.load(path)
    assert list(our_parts(history.at())) == list(their_parts(expected["messages"]))
    assert (history.at().turns[-1].status == "failed") == (expected["status"] == "error")
    assert codes(history, "error", "warning") == []


RULES = {
    "unknown type": ([event("progress")], "`data-NAME`", [event("data-progress", data=1)]),
    "missing field": ([TEXT[0], event("text-delta", id="0")], "needs `delta`", written("0", "")),
    "delta not open": ([TEXT[1]], "between `text-start` and `text-end`", [*TEXT, *TEXT]),
    "end not open": ([*TEXT, TEXT[2]], "not open", [TEXT[0], *TEXT]),
    "open as another kind": ([TEXT[0], event("reasoning-delta", id="0", delta="x")], "`reasoning-start`", [TEXT[0], *written("0", "x", stem="reasoning"), TEXT[1]]),
    "closed by a reset": ([STEP, TEXT[0], RESET, TEXT[1]], "not open", [STEP, TEXT[0], RESET, *TEXT]),
    "input not started": ([PIECE], "Send `tool-input-start` first", [BEGUN, PIECE, given("c")]),
    "output of no call": ([STEP, OUTPUT], "`tool-input-available` first", [given("c"), STEP, OUTPUT]),
    "approval of no call": ([STEP, ASKED], "this message lacks", [given("c"), ASKED]),
    "answer to no approval": ([given("c"), APPROVED], "nothing requested", [given("c"), ASKED, APPROVED]),
    "older name": ([given("c"), event("tool-output-available", toolCallId="c", result=1)], "`output`", [given("c"), OUTPUT | {"output": None}]),
    "null field": ([FINISH | {"finishReason": None}], "Leave the field out", [FINISH | {"own": None}]),
    "unknown reason": ([FINISH | {"finishReason": "tool_calls"}], "Use one of", [FINISH | {"finishReason": "tool-calls"}]),
}  # fmt: skip


@pytest.mark.parametrize("rule", RULES)
def test_a_broken_rule_is_found_at_its_frame_and_its_near_miss_is_not(rule):
    broken, advice, healthy = RULES[rule]
    history = fold(START, *broken, *written("last", "still read"), FINISH)
    (found,) = (f for f in history.findings if f.code == "event-out-of-order")
    assert found.frame == len(broken) + 1 and advice in found.message
    assert texts(history)[-1].endswith("still read")
    assert codes(fold(START, *healthy, FINISH), "error") == []


def test_a_part_that_outlives_its_step_fails_only_in_version_6():
    history = fold(START, STEP, TEXT[0], STEP_END, *TEXT[1:], FINISH)
    assert codes(history) == ["older-client-rejects"] and texts(history) == ["hi"]


def test_no_start_no_finish_and_an_unended_part_are_tolerated():
    history = read(sse(*TEXT[:2]) + b"data: [DONE]\n\n")
    assert (texts(history), history.at().turns[0].status, codes(history)) == (
        ["hi"],
        "completed",
        [],
    )


def test_parts_that_interleave_stand_in_the_order_of_their_starts():
    first = written("a", "one")
    assert texts(fold(START, first[0], *written("b", "two"), *first[1:], FINISH)) == ["one", "two"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (FINISH | {"finishReason": "length"}, "incomplete"),
        (FINISH | {"finishReason": "error"}, "failed"),
        (event("error", errorText="no"), "failed"),
        (event("abort"), "cancelled"),
    ],
)
def test_every_ending_keeps_partial_text(ending, status):
    history = fold(START, *TEXT[:2], ending)
    assert (texts(history), history.at().turns[0].status) == (["hi"], status)


def chat(*exchanges):
    return read(har(*(
        exchange({"id": "chat", "trigger": trigger, "messages": rows}, sse(START, *events, FINISH), second, path="/api/chat")
        for second, (trigger, rows, events) in enumerate(exchanges)
    )))  # fmt: skip


def test_an_edited_prompt_takes_back_what_followed_it():
    asked, answer = ui_message("u", "user", "Tea?"), ui_message("own", "assistant", "Yes.")
    history = chat(
        ("submit-message", [asked], written("0", "Yes.")),
        ("submit-message", [asked, answer, ui_message("v", "user", "Milk?")], written("0", "No.")),
        (
            "submit-message",
            [asked, answer, ui_message("v", "user", "Sugar?")],
            written("0", "Two."),
        ),
    )
    assert texts(history) == ["Tea?", "Yes.", "Sugar?", "Two."]
    assert codes(history) == ["messages-withdrawn"] and history.session_id == "chat"


def test_a_result_from_the_client_appears_once():
    asked = ui_message("u", "user", "Where am I?")
    part = event("tool-lookup", toolCallId="c", state="output-available", input={}, output="Oslo")
    history = chat(
        ("submit-message", [asked], [given("c")]),
        ("submit-message", [asked, ui_message("a", "assistant", part)], written("0", "In Oslo.")),
        (
            "submit-message",
            [asked, ui_message("a", "assistant", part, "In Oslo."), ui_message("v", "user", "Ta.")],
            [],
        ),
    )
    assert list(our_parts(history.at())) == [
        "Where am I?",
        ("lookup", {}, "Oslo", False),
        "In Oslo.",
        "Ta.",
    ]


def test_a_resumed_stream_is_not_shown_twice():
    start = START | {"messageId": "a"}
    asked = {"id": "chat", "messages": [ui_message("u", "user", "Go.")]}
    cut = exchange(asked, sse(start, *written("0", "One")[:2]), path="/api/chat")
    resumed = exchange(
        {}, sse(start, *written("0", "One", ", two"), FINISH), 1, path="/api/chat/chat/stream"
    )
    assert texts(read(har(cut, resumed))) == ["Go.", "One, two"]
