"""HAR entries as exchanges."""

from datetime import timedelta

import pytest
from helpers import codes, read
from traffic import anthropic_stream, anthropic_whole, exchange, har, responses_stream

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


@pytest.mark.parametrize("body", [b"", {"candidates": []}])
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
