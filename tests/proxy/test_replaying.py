import json
import sys
import time

import anthropic
import httpx
import pytest
from helpers import ROOT, SAMPLES, run
from scripted import STREAM, Scripted, answer
from traffic import anthropic_stream, anthropic_whole, exchange, har

import replayscope as rs

RUN, AGENT = SAMPLES / "agent-run.jsonl", ("--", sys.executable, ROOT / "examples/agent.py")
HTTP = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def asking(words, **more):
    return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": words}], **more}


def said(url, asked):
    response = HTTP.post(f"{url}/v1/messages", content=json.dumps(asked, sort_keys=True, indent=1))
    return (
        response.json()["content"][0]["text"] if response.is_success else response.json()["message"]
    )


@pytest.fixture
def capture(write):
    pairs = [(asking("a", metadata={"id": 1}), "one"), (asking("b"), "two"), (asking("b"), "three")]
    return write(
        har(
            *(
                exchange(
                    asked,
                    anthropic_whole(text, id=text),
                    n,
                    path="/gateway/v1/messages",
                    kind="application/json",
                )
                for n, (asked, text) in enumerate(pairs)
            )
        )
    )


def test_requests_match_by_value_in_any_order_and_equal_ones_in_turn(capture):
    with rs.replay(capture, ignore="metadata.id") as replay:
        asked = [asking("b"), asking("a", metadata={"id": 2}), asking("b")]
        assert [said(replay.url, each) for each in asked] == ["two", "one", "three"]
    assert replay.unused == []


def test_a_mismatch_is_not_retried_names_its_difference_and_fails_the_block(capture):
    with pytest.raises(
        rs.ReplayMismatchError, match=r'exchange 2.*\n  messages\[0\].content: "b" → "c"'
    ):
        with (
            rs.replay(capture) as replay,
            anthropic.Anthropic(base_url=replay.url, api_key="test") as client,
        ):
            client.messages.create(**asking("c"))
    assert len(replay.mismatches) == 1
    with pytest.raises(rs.ReplayMismatchError, match="3 requests"), rs.replay(capture) as replay:
        assert "metadata.id: 1 → true" in said(replay.url, asking("a", metadata={"id": True}))
        assert "recorded 2 times" in [said(replay.url, asking("b")) for _ in range(3)][-1]
        assert "never recorded" in HTTP.get(f"{replay.url}/v1/models").text


def test_the_sample_replays_as_a_test():
    done = run("replay", RUN, *AGENT)
    assert (done.returncode, done.stdout[:15], done.stderr) == (0, "Calais is first", "")
    done = run("replay", RUN, *AGENT, "Something else?")
    assert done.returncode == 1 and "Something else?" in done.stderr
    assert (
        run("replay", RUN, "--ignore", "messages[0].content", *AGENT, "Something else?").returncode
        == 0
    )
    assert "`replay`" in run("serve", RUN).stderr
    assert "`serve`" in run("replay", SAMPLES / "hung-tool.sse").stderr


def test_it_goes_live_at_the_first_divergence_and_the_fork_diffs(capture, out):
    with Scripted({"": [answer(anthropic_whole("live", id="live"))]}) as server:
        with rs.replay(capture, upstream=server.url, out=out) as replay:
            asked = [asking("a", metadata={"id": 1}), asking("c"), asking("b")]
            assert [said(replay.url, each) for each in asked] == ["one", "live", "live"]
    assert (len(server.requests), len(rs.exchanges(out))) == (2, 3) and '"c"' in replay.divergence
    changes = str(rs.diff(capture, out))
    assert "live" in changes and "one" not in changes.split()


def test_the_recorded_pace_is_kept_when_asked_for(out):
    body = anthropic_stream("hi")
    with (
        Scripted({"": [[STREAM, body[:400], 0.4, body[400:]]]}) as server,
        rs.record(server.url, out) as proxy,
    ):
        HTTP.post(proxy.url)
    with rs.replay(out, speed=2) as replay:
        began = time.monotonic()
        assert HTTP.post(replay.url).content == body and time.monotonic() - began >= 0.19


@pytest.mark.parametrize(
    ("fault", "error"),
    [("429", "429"), ("503", "503"), ("cut", "peer closed"), ("stall", "timed out")],
)
def test_a_fault_leaves_the_answer_for_the_next_try(fault, error, capture):
    outcomes = []
    with rs.replay(capture, faults=rs.Faults.named([fault], seed=1, rate=0.7)) as replay:
        while len(replay.unused) > 1:
            try:
                outcomes.append(
                    HTTP.post(f"{replay.url}/v1/messages", json=asking("b"), timeout=0.3)
                    .raise_for_status()
                    .json()["id"]
                )
            except httpx.HTTPError as raised:
                assert error in str(raised)
                outcomes.append(None)
    assert None in outcomes and list(filter(None, outcomes)) == ["two", "three"]


def test_two_recordings_are_two_runs_and_a_mistyped_path_is_refused(out):
    with rs.replay(RUN) as replay:
        assert run("record", "--upstream", replay.url, "-o", out, *AGENT).returncode == 0
    assert (rs.diff(RUN, out).mode, rs.diff(RUN, out).equal) == ("runs", True)
    with pytest.raises(rs.ReplayscopeError, match="looks like"):
        rs.replay(RUN, ignore="messages[")
