"""AG-UI folds to what its official client holds, and each of the client's rules is checked."""

import json

import pytest
from browser_events import FINISHED, RUN, called, event, said
from helpers import AGENTS, SAMPLES, codes, fold, needs_shared, read, sse
from traffic import exchange, har

import replayscope as rs

ERROR = event("RUN_ERROR", message="overloaded")
AGAIN = RUN | {"runId": "run-2"}
STEP, STEP_END = (event(f"STEP_{each}", stepName="plan") for each in ("STARTED", "FINISHED"))
SPAN, SPAN_END = (event(f"REASONING_{each}", messageId="r") for each in ("START", "END"))
THOUGHT = said("r", "hm", stem="REASONING_MESSAGE")
TEXT, CALL = said("m", "hi"), called("c")


def agent(name, **more):
    started = event("SUBAGENT_STARTED", subagentRunId=name, name="helper", **more)
    return [started, event("SUBAGENT_FINISHED", subagentRunId=name)]


def snapshot(*rows):
    names = ("id", "role", "content")
    return event("MESSAGES_SNAPSHOT", messages=[dict(zip(names, r, strict=True)) for r in rows])


def chunk(**fields):
    return event("TEXT_MESSAGE_CHUNK", delta="a", **fields)


def texts(history, moment=-1):
    return [(m.id, m.text) for m in history.at(moment).messages]


def as_the_client_has_it(message):
    by_type = {block["type"]: block for block in message.content}
    if "activity" in by_type:
        return message.id, "activity", by_type["activity"]["data"], []
    if "thinking" in by_type:
        return message.id, "reasoning", by_type["thinking"]["thinking"], []
    calls = [(b["id"], b["name"], b["input"]) for b in message.content if b["type"] == "tool_use"]
    content = by_type["tool_result"]["content"] if message.role == "tool" else message.text
    return message.id, message.role, content, calls


@needs_shared
@pytest.mark.parametrize("path", sorted(AGENTS.glob("ag-ui/*.[sh]*[er]")), ids=lambda p: p.name)
def test_a_capture_folds_to_what_the_official_client_holds(path):
    expected, last = json.loads(path.with_suffix(".expected.json").read_text()), rs.load(path).at()
    rows = [
        (row["id"], row["role"], row.get("content", ""), [
            (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"] or "{}"))
            for c in row.get("toolCalls", ())
        ])
        for row in expected["messages"]
    ]  # fmt: skip
    assert list(map(as_the_client_has_it, last.messages)) == rows
    assert last.state == expected["state"]
    statuses = {"success": "completed", "interrupt": "completed", "cancelled": "cancelled"}
    outcomes = [statuses.get(run.get("outcome"), "failed") for run in expected["runs"]]
    assert [turn.status for turn in last.turns] == outcomes
    assert codes(rs.load(path), "error") == []


A, B = agent("a"), agent("b", parentSubagentRunId="a")
OWN = said("m", "hi", subagentRunId="a")
NAMED = event("TOOL_CALL_CHUNK", toolCallId="c", toolCallName="lookup", delta="{}")
RULES = {
    "first event": ([*TEXT, FINISHED], 1, "Send `RUN_STARTED` first", [ERROR]),
    "run in a run": ([RUN, AGAIN, FINISHED], 2, "inside another run", [RUN, FINISHED, AGAIN, FINISHED]),
    "after an error": ([RUN, ERROR, FINISHED], 3, "after `RUN_ERROR`", [RUN, ERROR, AGAIN, FINISHED]),
    "after the finish": ([RUN, FINISHED, *TEXT], 3, "after `RUN_FINISHED`", [RUN, FINISHED, ERROR]),
    "text not open": ([RUN, *TEXT[1:]], 2, "`TEXT_MESSAGE_START`", [RUN, *TEXT, *TEXT]),
    "text open twice": ([RUN, TEXT[0], *TEXT], 3, "open already", [RUN, TEXT[0], *said("n", "x"), *TEXT[1:]]),
    "call not open": ([RUN, *CALL[1:]], 2, "`TOOL_CALL_START`", [RUN, *CALL, *CALL]),
    "call open twice": ([RUN, CALL[0], *CALL], 3, "open already", [RUN, said("c")[0], *CALL, said("c")[1]]),
    "span not open": ([RUN, SPAN_END], 2, "`REASONING_START`", [RUN, SPAN, *THOUGHT, SPAN_END]),
    "thought not open": ([RUN, SPAN, *THOUGHT[1:]], 3, "`REASONING_MESSAGE_START`", [RUN, *THOUGHT]),
    "step not open": ([RUN, STEP_END], 2, "`STEP_STARTED`", [RUN, STEP, STEP_END, STEP, STEP_END]),
    "step open twice": ([RUN, STEP, STEP], 3, "open already", [RUN, A[0], STEP, STEP | {"subagentRunId": "a"}]),
    "sub-agent not open": ([RUN, A[1]], 2, "`SUBAGENT_STARTED`", [RUN, *A]),
    "open at the finish": ([RUN, *TEXT[:2], STEP, FINISHED], 5, "`STEP_FINISHED` for step “plan”", [RUN, *TEXT[:2], STEP, ERROR]),
    "sub-agent id again": ([RUN, *A, *A], 4, "a new `subagentRunId`", [RUN, *A, FINISHED, AGAIN, *A]),
    "parent not started": ([RUN, *B], 2, "Start the parent first", [RUN, *A, *B]),
    "another's text": ([RUN, A[0], TEXT[0], OWN[1]], 4, "the same `subagentRunId`", [RUN, A[0], OWN[0], TEXT[1]]),
    "another's message": ([RUN, A[0], *TEXT, *called("c", parentMessageId="m", subagentRunId="a")], 6, "the same `subagentRunId`", [RUN, A[0], *OWN, *called("c", parentMessageId="m")]),
    "chunk with no id": ([RUN, chunk()], 2, "needs `messageId`", [RUN, chunk(messageId="m"), event("RAW", event=1), chunk(), FINISHED]),
    "chunk after its end": ([RUN, chunk(messageId="m"), STEP, chunk()], 4, "needs `messageId`", [RUN, chunk(messageId="m"), STEP, chunk(messageId="m")]),
    "chunk with no name": ([RUN, event("TOOL_CALL_CHUNK", toolCallId="c")], 2, "needs `toolCallName`", [RUN, NAMED, FINISHED]),
    "chunk contradicts": ([RUN, NAMED, NAMED | {"toolCallName": "other", "delta": ""}], 3, "changes the `toolCallName`", [RUN, NAMED, NAMED | {"delta": ""}]),
    "null field": ([RUN, TEXT[0] | {"name": None}], 2, "Leave the field out", [RUN, *called("c", parentMessageId=None)]),
    "unknown role": ([RUN, TEXT[0] | {"role": "model"}], 2, "`role`", [RUN, TEXT[0] | {"role": "user"}]),
    "time as text": ([RUN | {"timestamp": "2026-01-01"}], 1, "`timestamp`", [RUN | {"timestamp": 1}]),
    "row with no id": ([RUN, snapshot((None, "user", "a"))], 2, "`id`", [RUN, snapshot((None, "new-role", "a"))]),
    "path with no slash": ([RUN, event("STATE_DELTA", delta=[{"op": "remove", "path": "a"}])], 2, "`path`", [RUN, event("STATE_DELTA", delta=[{"op": "remove", "path": "/a"}])]),
    "missing field": ([RUN, TEXT[0], event("TEXT_MESSAGE_CONTENT", messageId="m")], 3, "needs `delta`", [RUN, *said("m", "")]),
}  # fmt: skip


@pytest.mark.parametrize("rule", RULES)
def test_a_broken_rule_is_found_at_its_frame_and_its_near_miss_is_not(rule):
    broken, frame, advice, healthy = RULES[rule]
    history = fold(*broken, *said("last", "still read"))
    first, *_ = (f for f in history.findings if f.code == "event-out-of-order")
    assert first.frame == frame and advice in first.message
    assert texts(history)[-1] == ("last", "still read")
    assert codes(fold(*healthy), "error") == []


def test_what_the_client_tolerates_is_no_error():
    stray = event("TOOL_CALL_RESULT", messageId="t", toolCallId="unknown", content="ok")
    history = fold(RUN, event("NEW_KIND"), stray, FINISHED | {"runId": "other"}, AGAIN, *TEXT[:2])
    assert codes(history, "error", "warning") == []
    assert [turn.status for turn in history.at().turns] == ["completed", "running"]


def test_messages_stand_in_the_order_of_their_starts_and_a_restart_appends():
    first, second = said("a", "one"), said("b", "two")
    history = fold(RUN, first[0], *second, *first[1:], *said("a", " more"), FINISHED)
    assert texts(history) == [("a", "one more"), ("b", "two")]
    assert codes(history) == []


def test_a_result_stands_behind_its_call_and_a_call_started_again_gets_new_arguments():
    result = event("TOOL_CALL_RESULT", messageId="t", toolCallId="c", content="ok")
    last = fold(RUN, *CALL, *TEXT, *called("c", '{"n": 2}'), result, FINISHED).at()
    assert [m.id for m in last.messages] == ["c", "t", "m"]
    assert last.messages[0].content[0]["input"] == {"n": 2}


def test_older_servers_think_without_ids():
    kinds = ("START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "END")
    history = fold(RUN, *[event(f"THINKING_{kind}", delta="hm") for kind in kinds] * 2, FINISHED)
    assert [m.content[0]["thinking"] for m in history.at().messages] == ["hm", "hm"]
    assert codes(history) == []


def test_a_snapshot_takes_back_rewrites_and_adds_in_one_finding():
    rows = [("new", "assistant", "d"), ("c", "assistant", "kept"), ("a", "assistant", "changed")]
    history = fold(
        RUN, *said("a", "1"), *said("b", "2"), *said("c", "kept"), snapshot(*rows), FINISHED
    )
    assert texts(history) == [("a", "changed"), ("c", "kept"), ("new", "d")]
    assert texts(history, 10) == [("a", "1"), ("b", "2"), ("c", "kept")]
    assert [(f.frame, f.code) for f in history.findings] == [(11, "messages-withdrawn")]


def test_the_rest_of_a_message_that_a_snapshot_left_out_is_never_shown():
    start, first, *rest = said("m", "Your seat ", "is booked.")
    history = fold(RUN, start, first, snapshot(("u", "user", "Book.")), *rest, FINISHED)
    assert texts(history) == [("u", "Book.")]
    assert codes(history) == ["messages-withdrawn", "preview-discarded"]


def test_reasoning_that_has_only_begun_outlives_a_snapshot():
    history = fold(RUN, THOUGHT[0], snapshot(("u", "user", "Book.")), *THOUGHT[1:], FINISHED)
    assert history.at().messages[0].content == [{"type": "thinking", "thinking": "hm"}]


def test_the_same_text_under_a_new_id_takes_nothing_back():
    history = fold(RUN, *TEXT, snapshot(("saved", "assistant", "hi")), FINISHED)
    assert texts(history) == [("saved", "hi")] and codes(history) == []


def test_the_state_is_shown_at_any_moment_and_a_failed_patch_changes_nothing():
    def patch(*operations):
        return event("STATE_DELTA", delta=list(operations))

    add = {"op": "add", "path": "/list/-", "value": 1}
    frames = [
        event("STATE_SNAPSHOT", snapshot={"list": []}),
        patch(add),
        patch(add, {"op": "remove", "path": "/no"}),
    ]
    history = fold(RUN, *frames, FINISHED)
    assert [history.at(n).state for n in (2, 3, 4)] == [{"list": []}, {"list": [1]}, {"list": [1]}]
    assert [(f.frame, f.code) for f in history.findings] == [(4, "patch-failed")]
    assert "list[0]" in str(rs.diff(history.at(2), history.at(3)))


def test_usage_is_summed_over_models_with_cached_tokens_apart():
    usage = [
        {"model": "a", "inputTokens": 100, "cachedInputTokens": 60, "cacheWriteInputTokens": 10, "outputTokens": 5},
        {"model": "b", "inputTokens": 7, "outputTokens": 3, "reasoningTokens": 2},
    ]  # fmt: skip
    spent = fold(RUN, ERROR | {"usage": usage}).at().turns[0].usage
    names = (
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "output_tokens",
    )
    assert [spent[name] for name in names] == [37, 60, 10, 8]


def test_each_thread_of_a_har_is_a_session_and_a_failed_request_keeps_its_prompt(write):
    def run(thread, second, **more):
        asked = {
            "threadId": thread,
            "runId": f"r{second}",
            "messages": [{"id": "u", "role": "user", "content": thread}],
        }
        return exchange(asked, sse(RUN, *TEXT, FINISHED), second, path="/agent", **more)

    one, two = rs.load_all(write(har(run("one", 0), run("two", 1, status=500), run("two", 2))))
    assert (one.session_id, texts(one)) == ("one", [("u", "one"), ("m", "hi")])
    assert (two.session_id, texts(two)) == ("two", [("u", "two"), ("m", "hi")])
    assert [turn.status for turn in two.at().turns] == ["failed", "completed"]


def test_where_the_input_is_cut_makes_no_difference():
    data = sse(
        RUN, *said("m", *"many small pieces"), *CALL, snapshot(("m", "assistant", "x")), FINISHED
    )
    whole, bytewise = read(data), read(data, 1)
    assert all(whole.at(n).to_json() == bytewise.at(n).to_json() for n in range(len(whole) + 1))


def test_an_answer_that_is_taken_back_has_vanished_since_its_first_word(tmp_path):
    path = SAMPLES / "ag-ui.sse"
    page = rs.report(path, tmp_path / "report.md").path.read_text()
    assert "from 16:00:03.900 to 16:00:06.600" in page
    lost = len("Done: seat 14A is booked, by the window.")
    assert rs.load(path).table("turns")["discarded_chars"].to_list() == [lost]
