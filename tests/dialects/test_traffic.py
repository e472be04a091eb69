"""HAR entries as exchanges."""

from datetime import timedelta

import pytest
from helpers import at, codes, read, sse
from traffic import USAGE, anthropic_stream, anthropic_whole, chunk, exchange, har, responses_stream

import replayscope as rs

FIRST = exchange(["Q1"], anthropic_stream("A1", id="m1"))
SECOND = exchange(["Q1", "A1", "Q2"], anthropic_stream("A2", id="m2"), 10)


def said(history):
    return [(message.thread_id, message.text) for message in history.at().messages]


def in_main(words):
    return [("main", word) for word in words.split()]


def test_entries_are_taken_in_time_order_streamed_or_not():
    whole = exchange(["Q1", "A1", "Q2", "A2", "Q3"], anthropic_whole("A3", id="m3"), 20)
    history = read(har(whole, SECOND, FIRST))
    assert (said(history), history.findings) == (in_main("Q1 A1 Q2 A2 Q3 A3"), [])
    calls = history.table("model_calls")["http_status", "time_to_first_byte", "duration"]
    assert calls.rows() == [(200, timedelta(seconds=0.1), timedelta(seconds=0.5))] * 3


def test_an_entry_with_no_timing_has_no_duration():
    history = read(har(exchange(["Q"], anthropic_stream("A"), took=0)))
    assert history.table("model_calls")["time_to_first_byte", "duration"].rows() == [(None, None)]
    assert history.at().turns[0].duration is None


@pytest.mark.parametrize("status", [429, 529, 0])
def test_a_request_sent_again_is_the_next_attempt(status):
    refused = exchange(["Q1", "A1", "Q2"], {"error": {"message": "Slow down"}}, 5, status=status)
    history = read(har(FIRST, refused, SECOND))
    assert (said(history), codes(history)) == (in_main("Q1 A1 Q2 A2"), ["http-error"])
    assert history.table("turns")["status", "retries"].rows() == [
        ("completed", 0),
        ("completed", 1),
    ]
    assert history.table("model_calls")["http_status"].to_list() == [200, status or None, 200]
    assert history.at(history.findings[0].frame).turns[-1].status == "failed"


def test_conversations_that_overlap_are_threads():
    other = exchange(["Other"], anthropic_stream("Yes", id="m9"), 1, took=30)
    assert said(read(har(FIRST, other, SECOND))) == [
        *in_main("Q1 A1"),
        ("thread-2", "Other"),
        *in_main("Q2 A2"),
        ("thread-2", "Yes"),
    ]


def test_an_edited_prompt_withdraws_what_followed():
    edited = exchange(["Q1", "A1", "Q2b"], anthropic_stream("A2b", id="m3"), 20)
    history = read(har(FIRST, SECOND, edited))
    assert (said(history), codes(history)) == (in_main("Q1 A1 Q2b A2b"), ["messages-withdrawn"])
    assert history.table("sessions")["output_tokens"].item() == 15


def test_a_tool_that_is_no_function_is_paired():
    prompt = {"role": "user", "content": "Fix it"}
    asked = {"type": "custom_tool_call", "call_id": "c1", "name": "patch", "input": "*** edit"}
    got = {"type": "custom_tool_call_output", "call_id": "c1", "output": "Rejected"}
    history = read(
        har(
            exchange({"input": [prompt]}, responses_stream(asked)),
            exchange({"input": [prompt, asked, got]}, responses_stream(id="resp_2"), 5),
        )
    )
    assert [message.role for message in history.at().messages] == ["user", "assistant", "tool"]
    assert history.table("tool_calls")["name", "status"].rows() == [("patch", "finished")]


def test_a_stream_that_chromium_saved_as_windows_1252():
    body = anthropic_stream("Grüße, 你好").decode("cp1252").encode()
    assert said(read(har(exchange(["Hi"], body))))[1][1] == "Grüße, 你好"


@pytest.mark.parametrize("body", [b"", {"outputs": []}])
def test_model_traffic_that_we_cannot_read_is_a_finding(body):
    unread = exchange({"contents": [{"parts": []}]}, body, 5, path="/m:generateContent?key=KEY1")
    (finding,) = read(har(FIRST, unread)).findings
    assert finding.code == "exchange-unread" and "Entry 2" in finding.message
    assert "KEY1" not in finding.message


def test_an_export_keeps_the_exchanges(out):
    refused = exchange(["Q1", "A1", "Q2"], b"Bad gateway", 5, status=502)
    history = read(har(FIRST, refused, SECOND))
    for name in ("recording", "sse"):
        rs.export(history, name, out.with_name(name))
        assert rs.load(out.with_name(name)).at().to_json() == history.at().to_json()
    assert codes(rs.load(out.with_name("recording"))) == ["http-error"]


def chat(messages, second, *deltas):
    body = sse(*(chunk(id=f"c{second}", **d) for d in deltas), chunk("stop", f"c{second}"))
    return exchange({"messages": messages}, body, second, path="/v1/chat/completions")


def says(role, content):
    return {"role": role, "content": content}


def calling(*ids):
    function = {"name": "look", "arguments": "{}"}
    return {
        "tool_calls": [{"index": n, "id": id, "function": function} for n, id in enumerate(ids)]
    }


def answered(id):
    return [{"role": "assistant", **calling(id)}, says("tool", "ok") | {"tool_call_id": id}]


ASK = says("user", "Go")
LEGACY = {"function_call": {"name": "look", "arguments": "{}"}}
LOOPS = {
    "a note that is not kept": [
        chat([ASK, says("user", "note 1")], 0, calling("a")),
        chat([ASK, *answered("a"), says("user", "note 2")], 2, calling("b")),
        chat([ASK, *answered("a"), *answered("b"), says("user", "note 3")], 4, {"content": "Done"}),
    ],
    "parallel calls sent back one by one": [
        chat([ASK], 0, calling("a", "b")),
        chat([ASK, *answered("a"), *answered("b")], 2, {"content": "Done"}),
    ],
    "an id that is used again": [
        chat([ASK], 0, calling("a")),
        chat([ASK, *answered("a")], 2, calling("a")),
        chat([ASK, *answered("a") * 2], 4, {"content": "Done"}),
    ],
    "calls with no ids": [
        chat(
            [
                ASK,
                *[{"role": "assistant", **LEGACY}, says("function", "ok") | {"name": "look"}] * n,
            ],
            n,
            delta,
        )
        for n, delta in enumerate([LEGACY, LEGACY, {"content": "Done"}])
    ],
}


@pytest.mark.parametrize("how", LOOPS)
def test_a_tool_loop_stays_one_thread(how):
    history = read(har(*LOOPS[how]))
    assert history.table("tool_calls")["thread_id", "status"].rows() == [("main", "finished")] * 2
    assert history.findings == []


def test_the_conversation_is_what_the_model_was_sent():
    first = chat([says("system", "Kind"), ASK], 0, {"content": "Yes"})
    later = [says("system", "Rude"), ASK, says("assistant", "No"), says("user", "Why")]
    history = read(har(first, chat(later, 2, {"content": "So"})))
    assert said(history) == in_main("Kind Go Rude No Why So")
    assert [message.text for message in history.at().withdrawn] == ["Yes"]


def test_an_answer_that_the_client_began():
    begun = exchange(["Q1", "A"], anthropic_stream("1"))
    assert said(read(har(begun, SECOND))) == in_main("Q1 A 1 Q2 A2")


def test_a_stream_that_was_aborted_ends_with_its_exchange():
    cut = anthropic_stream("Half").partition(b"event: content_block_stop")[0]
    history = read(har(exchange(["Q1"], cut), exchange(["Other"], anthropic_stream(id="m9"), 900)))
    turn = history.at().turns[0]
    assert (turn.status, turn.duration) == ("incomplete", timedelta(seconds=0.5))
    assert (said(history)[1][1], codes(history)) == ("Half", ["truncated"])
    assert said(read(har(exchange(["Q1"], cut), FIRST | {"startedDateTime": at(9)}))) == in_main(
        "Q1 A1"
    )


def test_polls_of_a_background_response_are_one_model_call():
    def response(second, status, **more):
        body = {"id": "r1", "object": "response", "status": status, **more}
        entry = exchange({"input": "Go"}, body, second, path="/v1/responses" + "/r1" * bool(second))
        return entry | {"request": entry["request"] | {"method": "GET" if second else "POST"}}

    done = (response(second, "completed", usage=USAGE) for second in (4, 6))
    history = read(har(response(0, "queued"), response(2, "in_progress"), *done))
    assert history.table("turns")["status", "output_tokens"].rows() == [("completed", 5)]


def test_a_har_that_was_cut_off_says_so(write):
    with pytest.raises(rs.ReplayscopeError, match="a HAR that was cut off"):
        rs.load(write(har(FIRST)[:-40]))
