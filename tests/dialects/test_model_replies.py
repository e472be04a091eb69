"""What providers and their imitators really send."""

import json

import pytest
from helpers import call, codes, lines, read, sse
from traffic import USAGE, anthropic_stream, anthropic_whole, chunk, responses_stream

import replayscope as rs

DONE = b"data: [DONE]\n\n"
STOP = chunk("stop")


def chat(*chunks):
    return read(sse(*chunks) + DONE)


def only_turn(history):
    (turn,) = history.at().turns
    return turn


def texts(history):
    return [message.text for message in history.at().messages]


def calls(history):
    return history.table("tool_calls")["name", "input", "status"].rows()


def piece(arguments, index=0, id=None, name=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


CHAT = {"id": "c", "choices": [{"message": {"content": "Whole"}}], "usage": USAGE}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "Whole"}]}
RESPONSE = {"id": "r", "object": "response", "output": [SAID], "usage": USAGE}


@pytest.mark.parametrize(
    "whole",
    [
        anthropic_whole("Whole"),
        CHAT,
        RESPONSE,
        {"custom_id": "a", "result": {"type": "succeeded", "message": anthropic_whole("Whole")}},
        {"custom_id": "a", "response": {"status_code": 200, "body": CHAT}},
        {"custom_id": "a", "response": {"status_code": 200, "body": RESPONSE}},
    ],
)
def test_a_reply_that_was_not_streamed(whole):
    for data in (lines(whole), json.dumps(whole, indent=2).encode()):
        history = read(data)
        assert (texts(history), history.findings) == (["Whole"], [])
        assert (only_turn(history).status, only_turn(history).usage) == ("completed", USAGE)


def test_a_batch_keeps_its_failures():
    rows = [{"custom_id": kind, "result": {"type": kind}} for kind in ("expired", "canceled")]
    turns = read(lines(*rows)).at().turns
    assert [turn.status for turn in turns] == ["failed", "cancelled"]
    assert turns[0].error["message"].startswith("expired: ")


def test_whole_replies_of_several_providers_lose_nothing(write):
    histories = rs.load_all(write(lines(CHAT, anthropic_whole("Whole"), RESPONSE)))
    assert list(map(texts, histories)) == [["Whole"]] * 3


def test_a_stream_that_is_closed_with_no_reason_keeps_its_text():
    history = chat(chunk(content="Hi"))
    assert (texts(history), only_turn(history).status) == (["Hi"], "incomplete")


def test_tokens_that_only_the_iterations_hold():
    steps = [
        {"type": "compaction", "input_tokens": 900, "output_tokens": 30},
        {"type": "advisor_message", "model": "model-b", "input_tokens": 70, "output_tokens": 7},
        {"type": "message", **USAGE},
    ]
    history = read(anthropic_stream("Hi", usage=USAGE | {"iterations": steps}))
    spent = history.table("model_calls")["served_model", "input_tokens", "output_tokens"]
    assert sorted(spent.rows()) == [("model-a", 910, 35), ("model-b", 70, 7)]
    assert history.table("turns")["served_model", "output_tokens"].rows() == [("model-a", 42)]


def test_counts_that_are_not_written_as_integers():
    usage = {"input_tokens": 10.0, "output_tokens": "5"}
    assert only_turn(read(anthropic_stream(usage=usage))).usage == USAGE
    assert only_turn(chat(chunk("stop", usage=usage))).usage == USAGE


def test_thinking_tokens():
    usage = USAGE | {"output_tokens_details": {"thinking_tokens": 3}}
    assert only_turn(read(anthropic_stream(usage=usage))).tokens("reasoning_tokens") == 3


READ, WRITTEN = "cache_read_input_tokens", "cache_creation_input_tokens"


@pytest.mark.parametrize(
    ("told", "ours"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60}}, {"input_tokens": 40, READ: 60}),
        ({"prompt_cache_hit_tokens": 60}, {"input_tokens": 40, READ: 60}),
        ({"cached_tokens": 60}, {"input_tokens": 40, READ: 60}),
        ({"num_cached_tokens": 60}, {"input_tokens": 40, READ: 60}),
        ({"prompt_tokens_details": {"cache_write_tokens": 60}}, {"input_tokens": 40, WRITTEN: 60}),
        ({WRITTEN: 60}, {"input_tokens": 40, WRITTEN: 60}),
        ({READ: 60, "total_tokens": 170}, {"input_tokens": 100, READ: 60}),
        ({"total_tokens": 410, "reasoning_tokens": 300}, {"output_tokens": 310, "reasoning_tokens": 300}),
        ({"total_tokens": 410}, {"output_tokens": 310, "reasoning_tokens": 300}),
        ({"total_tokens": 110, "reasoning_tokens": 4}, {"reasoning_tokens": 4}),
    ],
)  # fmt: skip
def test_each_imitators_usage(told, ours):
    usage = {"prompt_tokens": 100, "completion_tokens": 10} | told
    turn = only_turn(chat(chunk(content="Hi"), chunk("stop", usage=usage)))
    assert turn.usage == {"input_tokens": 100, "output_tokens": 10} | ours


@pytest.mark.parametrize(
    "told", [{"cost": 0.5}, {"cost": {"total_cost": 0.5}}, {"cost_in_usd_ticks": 5 * 10**9}]
)
def test_a_cost_that_the_server_states(told):
    assert only_turn(chat(chunk("stop", usage=USAGE | told))).cost == 0.5


@pytest.mark.parametrize(
    "last",
    [
        {"id": "chat_1", "choices": [{"delta": {}, "finish_reason": "stop", "usage": USAGE}]},
        STOP | {"x_groq": {"usage": USAGE}},
        {"id": "chat_1", "choices": [], "usage": USAGE},
    ],
)
def test_usage_counts_wherever_it_is_and_with_no_finish(last):
    assert only_turn(chat(chunk(content="Hi"), last)).usage == USAGE


def test_the_model_changes_in_mid_reply():
    change = {"type": "fallback", "from": {"model": "model-a"}, "to": {"model": "model-b"}}
    history = read(anthropic_stream("One", change, "Two"))
    assert history.table("turns")["served_model"].item() == "model-b"


def test_a_block_closed_as_incomplete_is_not_saved():
    assert calls(read(anthropic_stream(call(a=1), closing={"incomplete": True}))) == []


def test_a_servers_tool_that_fails():
    asked = call("s1", "web_search") | {"type": "server_tool_use"}
    error = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    got = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": error}
    assert calls(read(anthropic_stream(asked, got))) == [("web_search", "{}", "failed")]
    item = {"type": "mcp_call", "id": "s1", "name": "refund", "arguments": "{}", "error": "502"}
    assert calls(read(responses_stream(item))) == [("refund", "{}", "failed")]


def test_a_filters_chunk_does_not_split_a_reply():
    verdict = {"id": "", "choices": [{"index": 0, "content_filter_results": {}}]}
    assert texts(chat(chunk(content="Hello"), verdict, chunk(content=" you"), STOP)) == [
        "Hello you"
    ]


@pytest.mark.parametrize("later", [{"id": "other"}, {"index": 1}, {"index": None}])
def test_a_call_whose_id_or_index_drifts(later):
    history = chat(piece('{"a":', id="c1", name="read"), piece("1}", **later), chunk("tool_calls"))
    assert [row[:2] for row in calls(history)] == [("read", '{"a":1}')]
    assert history.findings == []


def test_arguments_that_are_not_json_are_kept():
    history = chat(piece("{oops", id="c1", name="read"), chunk("tool_calls"))
    assert (calls(history)[0][:2], codes(history)) == (("read", "{oops"), ["tool-input-invalid"])


def test_a_surrogate_pair_across_two_deltas():
    history = read(lines(chunk(content="Done \ud83d"), chunk(content="\ude42"), STOP))
    assert texts(history) == ["Done 🙂"]


def test_the_transcript_of_speech():
    assert texts(chat(chunk(audio={"transcript": "Noon", "data": "AAAA"}), STOP)) == ["Noon"]


def test_two_streams_in_one_file():
    woven = [chunk(id=id, content=id) for _ in range(3) for id in "ab"]
    assert texts(chat(*woven, chunk("stop", "a"), chunk("stop", "b"))) == ["aaa", "bbb"]
    first, second = (anthropic_stream(id * 3, id=id).splitlines(keepends=True) for id in "ab")
    mixed = b"".join(
        b"".join(first[n : n + 3] + second[n : n + 3]) for n in range(0, len(first), 3)
    )
    assert "streams-interleaved" in codes(read(mixed))
