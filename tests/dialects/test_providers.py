import json

import pytest
import yaml
from anthropic.lib.streaming._messages import accumulate_event
from helpers import (
    SHARED,
    call,
    codes,
    fold,
    lines,
    needs_shared,
    read,
    result,
    shown,
    sse,
    text,
)
from openai import omit
from openai._models import construct_type as construct_openai
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent

import replayscope as rs

CAPTURES = SHARED / "captures"


def captures(pattern, *without):
    found = (path for path in sorted(CAPTURES.glob(pattern)) if path.is_file())
    chosen = [path for path in found if not path.name.startswith(without)]
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.name)


def body_of(path):
    if path.suffix == ".yaml":
        return yaml.safe_load(path.read_bytes())["interactions"][0]["response"]["body"][
            "string"
        ].encode()
    return path.read_bytes()


def events_of(path):
    rows = (line.removeprefix(b"data:").strip() for line in body_of(path).split(b"\n"))
    return [json.loads(row) for row in rows if row.startswith(b"{")]


def replies_in(events, opening):
    starts = [n for n, event in enumerate(events) if event["type"] == opening]
    return [events[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]


def said_in(last, turn):
    own = [said(message) for message in last.messages if message.turn_id == turn.id]
    return own[0] if own else ("", [])


def said(message):
    inputs = [block["input"] for block in message.content if block["type"] == "tool_use"]
    return message.text, inputs


@needs_shared
@captures("*/**/*.*")
def test_every_capture_opens_and_exports_valid_replies(path, out):
    history = read(body_of(path))
    assert history.at().turns
    assert codes(history, "error") == []
    rs.export(history, "replies", out)
    assert not out.stat().st_size or codes(rs.load(out), "error", "warning") == []


@needs_shared
@captures("anthropic/*", "error-only")  # It has no message to accumulate.
def test_we_agree_with_the_anthropic_sdk(path):
    last = rs.load(path).at()
    replies = replies_in(events_of(path), "message_start")
    for events, turn in zip(replies, last.turns, strict=True):
        if not turn.is_final:
            assert events[-1]["type"] != "message_stop"
            continue
        theirs, buffers = None, {}
        for event in events:
            if event["type"] != "ping":
                theirs = accumulate_event(event=event, current_snapshot=theirs, json_bufs=buffers)
        whole = theirs.stop_reason != "max_tokens"  # The SDK keeps a call that was cut off.
        assert said_in(last, turn) == (
            "".join(block.text for block in theirs.content if block.type == "text"),
            [block.input for block in theirs.content if block.type == "tool_use" and whole],
        )
        thinking = (
            theirs.usage.output_tokens_details
            and theirs.usage.output_tokens_details.thinking_tokens
        )
        told = theirs.usage.model_dump() | {"reasoning_tokens": thinking}
        assert turn.usage == {name: told[name] for name in turn.usage}


@needs_shared
@captures("openai-responses/*", "rotating")  # The SDK raises on ids that change.
def test_we_agree_with_the_openai_sdk_on_responses(path):
    last = rs.load(path).at()
    replies = replies_in(events_of(path), "response.created")
    for events, turn in zip(replies, last.turns, strict=True):
        state = ResponseStreamState(input_tools=omit, text_format=omit)
        for event in events:
            handled = state.handle_event(construct_openai(type_=ResponseStreamEvent, value=event))
        theirs = handled[-1].response
        calls = [
            json.loads(item.arguments) for item in theirs.output if item.type == "function_call"
        ]
        assert said_in(last, turn) == (theirs.output_text, calls)
        if theirs.usage is None:
            assert (turn.status, turn.usage) == ("failed", None)
            continue
        assert (
            turn.usage["input_tokens"] + turn.usage["cache_read_input_tokens"]
            == theirs.usage.input_tokens
        )
        assert turn.usage["output_tokens"] == theirs.usage.output_tokens


@needs_shared
@captures("openai-chat/*", "mistral")  # The SDK raises on a call with no index.
def test_we_agree_with_the_openai_sdk_on_chat(path):
    last, state = read(body_of(path)).at(), ChatCompletionStreamState()
    for event in events_of(path):
        state.handle_chunk(construct_openai(type_=ChatCompletionChunk, value=event))
    theirs = state.current_completion_snapshot
    assert ([said(ours) for ours in last.messages] or [("", [])]) == [
        (
            m.content or m.refusal or "",
            [json.loads(c.function.arguments) for c in m.tool_calls or ()],
        )
        for m in (choice.message for choice in theirs.choices)
    ]
    usage = last.turns[0].usage
    assert (
        usage["input_tokens"] + usage.get("cache_read_input_tokens", 0)
        == theirs.usage.prompt_tokens
    )
    assert usage["output_tokens"] == theirs.usage.completion_tokens


@needs_shared
def test_the_captures_that_the_sdks_cannot_accumulate():
    (turn,) = rs.load(CAPTURES / "anthropic/error-only.txt").at().turns
    assert turn.status == "failed"
    path = CAPTURES / "openai-responses/rotating-ids.chunks.txt"
    pieces = [e["delta"] for e in events_of(path) if e["type"] == "response.output_text.delta"]
    assert [message.text for message in rs.load(path).at().messages] == ["".join(pieces)]
    path = CAPTURES / "openai-chat/mistral-call-no-index.chunks.txt"
    (asked,) = events_of(path)[-1]["choices"][0]["delta"]["tool_calls"]
    assert said(rs.load(path).at().messages[0])[1] == [json.loads(asked["function"]["arguments"])]


@needs_shared
def test_an_error_after_length_is_a_failure():
    (turn,) = read(body_of(CAPTURES / "openai-chat/openrouter-error.yaml")).at().turns
    assert (turn.status, turn.usage["output_tokens"]) == ("failed", 10)


@needs_shared
def test_a_har_gives_the_prompt_too():
    last = rs.load(CAPTURES / "har/anthropic-messages.har").at()
    assert [m.role for m in last.messages] == ["user", "assistant"]


def opened(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def grown(index, **piece):
    return {"type": "content_block_delta", "index": index, "delta": piece}


ANTHROPIC = [
    {
        "type": "message_start",
        "message": {"id": "m", "usage": {"input_tokens": 3, "output_tokens": 1}},
    },
    opened(0, type="text", text=""),
    grown(0, type="text_delta", text="So far"),
]


def test_a_stream_that_just_ends_is_unfinished():
    history = fold(*ANTHROPIC)
    assert (shown(history), history.at().messages) == (["So far"], [])
    assert (codes(history), history.at().time) == (["unfinished-turn"], None)


def test_an_error_inside_a_200_is_a_failed_turn_with_the_text_so_far():
    last = fold(*ANTHROPIC, {"type": "error", "error": {"type": "overloaded_error"}}).at()
    assert (last.turns[0].status, last.turns[0].error["code"]) == ("failed", "overloaded_error")
    assert last.messages[0].text == "So far"


def test_a_cut_off_call_remains_a_discarded_preview():
    limit = {
        "type": "message_delta",
        "delta": {"stop_reason": "max_tokens"},
        "usage": {"output_tokens": 9},
    }
    history = fold(*ANTHROPIC, opened(1, **call()), grown(1, partial_json='{"a'), limit)
    (turn,) = history.at().turns
    assert (turn.status, turn.usage) == ("incomplete", {"input_tokens": 3, "output_tokens": 9})
    assert history.at().messages[0].content == [text("So far")]
    assert [p.text_at() for p in history.at().all_previews if p.is_discarded_by(len(history))] == [
        '{"a'
    ]


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
def test_two_whole_calls_that_share_index_0_stay_two(ids):
    def chunk(call_id, n, finish=None):
        asked = {"index": 0, "id": call_id, "function": {"name": "f", "arguments": f'{{"n":{n}}}'}}
        return {"id": "c", "choices": [{"delta": {"tool_calls": [asked]}, "finish_reason": finish}]}

    last = fold(chunk(ids[0], 1), chunk(ids[1], 2, "tool_calls")).at()
    assert said(last.messages[0]) == ("", [{"n": 1}, {"n": 2}])


def test_a_final_response_with_empty_output_keeps_the_streamed_text():
    usage = {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2}
    last = fold(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "kept"},
        {"type": "response.completed", "response": {"output": [], "usage": usage}},
    ).at()
    assert last.messages[0].text == "kept"
    assert last.turns[0].usage == {
        "input_tokens": 6,
        "output_tokens": 2,
        "cache_read_input_tokens": 4,
    }


def logged(uuid, parent, role, content, session="s", sidechain=False, **said):
    envelope = {"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": session}
    return envelope | {"isSidechain": sidechain, "message": {"content": content, **said}}


def test_a_split_message_is_one_message_and_its_usage_counts_once():
    history = read(
        lines(
            logged("1", None, "user", "go"),
            logged("2", "1", "assistant", [call("a")], id="m", usage={"output_tokens": 3}),
            logged("3", "2", "user", [result("a")]),
            logged("4", "3", "assistant", [call("b")], id="m", usage={"output_tokens": 90}),
            logged("5", "4", "user", "look", sidechain=True),
            logged("6", "4", "user", [result("b", "second")]),
            {"type": "system", "subtype": "compact_boundary", "uuid": "7"},
            logged("8", "7", "user", "again"),
        )
    )
    last = history.at()
    assert [block["id"] for block in last.messages[1].content] == ["a", "b"]
    assert len(history.at(3).messages[1].content) == 1
    assert [(t.status, t.usage) for t in last.turns] == [
        ("completed", {"output_tokens": 90}),
        ("running", None),
    ]
    assert all(mark in str(last) for mark in ("  │ ●", "compacted", "out  second"))
    assert codes(history) == ["unfinished-turn"]


def test_other_lines_are_kept_whatever_they_hold_and_new_kinds_of_talk_are_reported():
    history = read(
        lines(
            logged("1", None, "user", "a"),
            {"type": "progress", "uuid": "2", "message": ["anything"]},
            logged("3", "2", "narrator", "b"),
            logged("4", "3", "user", 7),
        )
    )
    assert [(f.frame, f.code) for f in history.findings[:2]] == [
        (3, "unknown-frame"),
        (4, "unreadable-frame"),
    ]


def test_lines_written_again_count_once_but_a_reused_uuid_loses_nothing():
    said = [logged("1", None, "user", words) for words in "abab"]
    assert [message.text for message in read(lines(*said)).at().messages] == ["a", "b"]


def test_a_cycle_of_parents_does_not_hang():
    assert (
        len(read(lines(logged("1", "2", "user", "a"), logged("2", "1", "user", "b"))).at().turns)
        == 2
    )


def test_a_resumed_log_is_one_session_and_two_logs_are_two(write):
    first = logged("1", None, "user", "a")
    assert "resumed as t" in str(read(lines(first, logged("2", "1", "user", "b", "t"))).at())
    assert len(rs.load_all(write(lines(first, logged("2", None, "user", "b", "t"))))) == 2


def test_two_providers_in_one_file_are_two_sessions(write):
    histories = rs.load_all(
        write(sse(*ANTHROPIC, {"id": "c", "choices": [{"delta": {"content": "x"}}]}))
    )
    assert [shown(history) for history in histories] == [["So far"], ["x"]]
