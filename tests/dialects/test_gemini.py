"""Gemini's replies, alone and with the requests that repeat them."""

import json

import pytest
import yaml
from helpers import AGENTS, codes, fold, needs_shared, read, shown, sse
from traffic import exchange, gemini_chunk, har, streamed_call

import replayscope as rs

PATH = "/v1beta/models/model-g:streamGenerateContent"
STOP = gemini_chunk(finish="STOP")


def tokens(turn):
    return tuple(turn.usage[f"{name}_tokens"] for name in ("input", "cache_read_input", "output"))


def calls(history):
    """Each call's input, with the result that was paired with it."""
    blocks = [block for message in history.at().messages for block in message.content]
    results = {b["tool_use_id"]: b["content"] for b in blocks if "tool_use_id" in b}
    return [(b["name"], b["input"], results.get(b["id"])) for b in blocks if "input" in b]


def cassette(name):
    entries = []
    for second, each in enumerate(
        yaml.safe_load((AGENTS / "gemini" / name).read_text())["interactions"]
    ):
        request, response = each["request"], each["response"]
        body = (
            response["parsed_body"]
            if "parsed_body" in response
            else response["body"]["string"].encode()
        )
        entries.append(exchange(request.get("parsed_body") or {}, body, second))
        entries[-1]["request"] |= {"url": request["uri"], "method": request["method"]}
    return read(har(*entries))


@needs_shared
def test_a_tool_loop_pairs_its_calls_although_the_client_invents_ids():
    history = cassette("tool-loop.yaml")
    assert calls(history) == [
        ("get_capital", {"country": "France"}, {"return_value": "Paris"}),
        ("get_temperature", {"city": "Paris"}, {"return_value": "30°C"}),
    ]
    roles = ["system", "user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert [m.role for m in history.at().messages] == roles and codes(history) == []
    assert list(map(tokens, history.at().turns)) == [(52, 0, 5), (64, 0, 5), (79, 0, 12)]


@needs_shared
def test_the_other_cassettes():
    fetched, cut, cached = map(
        cassette, ("url-context.yaml", "max-tokens-no-parts.yaml", "cached.yaml")
    )
    assert tokens(fetched.at().turns[0]) == (32 + 4610, 0, 25 + 37)
    assert fetched.at().messages[-1].content[0]["citations"][0]["url"] == "https://ai.pydantic.dev"
    assert [(t.status, tokens(t)) for t in cut.at().turns] == [("incomplete", (15, 0, 2))]
    assert [tokens(turn)[1] > 1000 for turn in cached.at().turns] == [True, True]
    assert codes(cached, "error", "warning") == []


@needs_shared
def test_the_raw_captures():
    thought, streamed = (
        rs.load(AGENTS / "gemini" / n)
        for n in ("thoughts-then-call.json", "streamed-arguments.chunks.txt")
    )
    assert [block["type"] for block in thought.at().messages[0].content] == ["thinking", "tool_use"]
    assert tokens(thought.at().turns[0]) == (131, 0, 110)
    assert [given for _, given, _ in calls(streamed)] == [{}, {"id": "A"}, {"id": "B"}, {"id": "C"}]
    assert tokens(streamed.at().turns[0]) == (249, 0, 241) and codes(streamed) == []


def test_text_is_a_preview_until_the_reason_comes_and_an_array_is_the_same():
    chunks = [
        gemini_chunk("One", usage={"prompt": 9}),
        gemini_chunk(" two"),
        gemini_chunk(".", finish="STOP"),
    ]
    streamed, array = fold(*chunks), read(json.dumps(chunks, indent=1).encode())
    assert shown(streamed, 2) == ["One two"] and streamed.at(3).messages[0].text == "One two."
    in_a_har = read(har(exchange({}, chunks, path=PATH)))
    assert array.at().messages == streamed.at().messages == in_a_har.at().messages


def test_arguments_are_set_at_nested_paths():
    values = [
        ("$.to.city", "Os"),
        ("$.to.city", "lo"),
        ("$.stops[0].n", 2),
        ("$.stops[1]", None),
        ("$['a b']", True),
    ]
    history = fold(*map(gemini_chunk, streamed_call("go", *values)), STOP)
    assert calls(history) == [
        ("go", {"to": {"city": "Oslo"}, "stops": [{"n": 2}, None], "a b": True}, None)
    ]
    assert shown(history, 3) == ['{"to.city": "Oslo'] and codes(history) == []


def test_a_path_that_cannot_be_followed_is_a_finding():
    history = fold(*map(gemini_chunk, streamed_call("go", ("$.a[999999999]", 1), ("$.b", 2))), STOP)
    assert codes(history) == ["tool-input-invalid"] and calls(history)[0][1]["b"] == 2


def test_each_candidate_is_a_message():
    history = fold(
        gemini_chunk("a"),
        gemini_chunk("b", index=1),
        gemini_chunk("c", finish="STOP"),
        gemini_chunk("d", index=1, finish="STOP"),
    )
    assert [m.text for m in history.at().messages] == ["ac", "bd"] and len(history.at().turns) == 1


ERROR = {"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}}


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (sse(gemini_chunk(finish="MAX_TOKENS")), "incomplete"),
        (sse(gemini_chunk(finish="RECITATION")), "incomplete"),
        (sse(gemini_chunk(finish="MALFORMED_FUNCTION_CALL")), "failed"),
        (sse(ERROR), "failed"),
        (json.dumps(ERROR, indent=2).encode() + b"\n", "failed"),
    ],
)
def test_every_ending_keeps_partial_text(ending, status):
    last = read(sse(gemini_chunk("Half")) + ending).at()
    assert ([m.text for m in last.messages], [t.status for t in last.turns]) == (["Half"], [status])


def test_a_blocked_prompt_is_declined_and_a_stream_with_no_reason_is_unfinished():
    (turn,) = fold({"promptFeedback": {"blockReason": "SAFETY"}}).at().turns
    assert (turn.status, turn.stop_reason) == ("incomplete", "SAFETY")
    cut = fold(
        gemini_chunk("a", usage={"prompt": 9}),
        gemini_chunk("b", usage={"prompt": 4, "candidates": 2}),
    )
    assert codes(cut) == ["unfinished-turn"] and tokens(cut.at().turns[0]) == (4, 0, 2)


def test_an_older_server_says_stop_in_every_chunk():
    history = fold(*(gemini_chunk(word, finish="STOP", id=None) for word in ("a", "b")))
    assert [m.text for m in history.at().messages] == ["ab"]


def test_results_without_ids_pair_by_name_and_order_in_a_history_kept_chunk_by_chunk():
    def row(role, *parts):
        return {"role": role, "parts": list(parts)}

    asked, words = row("user", {"text": "Weather?"}), [{"text": "One "}, {"text": "moment."}]
    made = [
        {"functionCall": {"name": "weather", "args": {"city": city}}} for city in ("Oslo", "Rome")
    ]
    told = [{"functionResponse": {"name": "weather", "response": {"c": c}}} for c in (4, 20)]
    later = {
        "contents": [asked, *(row("model", part) for part in (*words, *made)), row("user", *told)]
    }
    first = exchange(
        {"contents": [asked]}, sse(*map(gemini_chunk, (*words, *made)), STOP), path=PATH
    )
    second = exchange(later, gemini_chunk("Rome.", finish="STOP", id="g2"), 1, path=PATH)
    for history in (read(har(first, second)), read(har(second))):
        assert [m.text for m in history.at().messages] == ["Weather?", "One moment.", "", "Rome."]
        assert [(given["city"], result["c"]) for _, given, result in calls(history)] == [
            ("Oslo", 4),
            ("Rome", 20),
        ]
        assert codes(history) == []
