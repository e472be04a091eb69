"""The official SDKs get the same directly, through the proxy, and from the replay."""

import asyncio
import inspect
import json
import subprocess
import sys

import anthropic
import openai
import pytest
from helpers import ROOT, SAMPLES, codes, saved_state
from stand_in import StandIn

import replayscope as rs


async def got(value):
    """For a client that is async or not."""
    value = await value if inspect.isawaitable(value) else value
    if hasattr(value, "__aiter__"):
        return [each async for each in value]
    return list(value) if hasattr(value, "response") else value


async def with_anthropic(url, is_async, stream):
    client = (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
        base_url=url, api_key="test"
    )
    messages, seen = [{"role": "user", "content": "Go."}], []
    for step in range(3):
        ask = client.messages.create(
            model="m", max_tokens=9, system="Be brief.", messages=messages, stream=stream
        )
        seen.append(reply := await got(ask))
        block = reply[1].content_block if stream else reply.content[0]
        if block.type == "tool_use":
            result = {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": f"result of {step}",
            }
            messages += [
                {"role": "assistant", "content": [block]},
                {"role": "user", "content": [result]},
            ]
    await got(client.close())
    return seen


async def with_chat(url, is_async, stream):
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(
        base_url=f"{url}/v1", api_key="test"
    )
    messages, seen = (
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}],
        [],
    )
    for step in range(3):
        seen.append(
            reply := await got(
                client.chat.completions.create(model="m", messages=messages, stream=stream)
            )
        )
        said = reply[0].choices[0].delta if stream else reply.choices[0].message
        for call in said.tool_calls or ():
            messages += [
                said.to_dict(),
                {"role": "tool", "tool_call_id": call.id, "content": f"result of {step}"},
            ]
    await got(client.close())
    return seen


async def with_responses(url, is_async, stream):
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(
        base_url=f"{url}/v1", api_key="test"
    )
    items, seen = [{"role": "user", "content": "Go."}], []
    for step in range(3):
        ask = client.responses.create(
            model="m", instructions="Be brief.", input=items, stream=stream
        )
        seen.append(reply := await got(ask))
        (item,) = (reply[-1].response if stream else reply).output
        if item.type == "function_call":
            items += [
                item.to_dict(),
                {
                    "type": "function_call_output",
                    "call_id": item.call_id,
                    "output": f"result of {step}",
                },
            ]
    await got(client.close())
    return seen


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("loop", [with_anthropic, with_chat, with_responses])
def test_a_tool_loop(loop, is_async, stream, out):
    with StandIn() as model:
        direct = asyncio.run(loop(model.url, is_async, stream))
        with rs.record(model.url, out) as proxy:
            assert asyncio.run(loop(proxy.url, is_async, stream)) == direct
    with rs.replay(out) as replay:
        assert asyncio.run(loop(replay.url, is_async, stream)) == direct
    assert [each.request for each in rs.exchanges(out)] == model.bodies[:3] == model.bodies[3:]
    history = rs.load(out)
    last = history.at()
    assert (codes(history), len(last.threads), [t.status for t in last.turns]) == (
        [],
        1,
        ["completed"] * 3,
    )
    assert [m.text for m in last.messages if m.text] == ["Be brief.", "Go.", "Done, señor."]
    assert history.table("tool_calls")["is_error"].to_list() == [False, False]
    assert history.table("model_calls")["time_to_first_byte"].null_count() == 0


def test_nvoken_reconnects_with_its_cursors(out):
    original = rs.load(SAMPLES / "refund-incident.jsonl")

    def follow(url):
        words = [
            sys.executable,
            ROOT / "tests/server/official_client.py",
            url,
            original.session_id,
            original.at().cursor,
        ]
        return json.loads(subprocess.check_output(words, timeout=60))

    faults = rs.Faults(frozenset({"cut"}), seed=1, rate=0.2)
    with rs.serve(original, generation=3, faults=faults, retry_ms=1) as server:
        with rs.record(server.url, out) as proxy:
            seen = follow(proxy.url)
    with rs.replay(out) as replay:
        assert follow(replay.url) == seen
    history = rs.load(out)
    assert (
        seen["messages"]
        == [m.id for m in history.at().messages]
        == [m.id for m in original.at().messages]
    )
    connections = history.table("connections")
    assert len(connections) == len(rs.exchanges(out)) > 1 and not codes(history, "error")
    cursors = [note.cursor for _, note in history.connections.notes("connected")]
    assert cursors[0] is None and cursors[-1] in history.connections.cursors


@pytest.mark.parametrize("generation", [1, 2, 3])
def test_each_nvoken_session_is_read_apart(generation, out, tmp_path):
    originals = [rs.load(SAMPLES / name) for name in ("refund-incident.jsonl", "refund-good.sse")]
    with rs.serve(originals, generation=generation) as server, rs.record(server.url, out) as proxy:
        followed = [
            rs.follow(each.session_id, tmp_path / f"{n}.jsonl", base_url=proxy.url, until_idle=True)
            for n, each in enumerate(originals)
        ]
    recorded = rs.load_all(out)
    assert [saved_state(each.at()) for each in recorded] == [
        saved_state(each.at()) for each in followed
    ]
    assert [codes(each, "error") for each in recorded] == [[], []]
    assert recorded[0].search('"refund issued"') and rs.redact(recorded[0])
