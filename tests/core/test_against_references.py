"""The shared samples, nvoken's own fixture, and the official SDK's reducer."""

import asyncio
import json

import pytest
from helpers import SHARED, codes, fold, fragment, lines, needs_shared, read, shown, sse, stream_of
from nvoken.stream import Reducer, parse_sse

import replayscope as rs
from replayscope.net.servers.nvoken.generator import generate


@needs_shared
@pytest.mark.parametrize("name", ["gen1", "gen1-tools", "gen2", "gen3"])
def test_shared_samples(name):
    history = rs.load(SHARED / "samples" / f"{name}.sse")
    expected = json.loads((SHARED / "samples" / f"{name}.expected.json").read_text("utf-8"))
    last = history.at()
    assert {
        "messages": [{k: getattr(m, k) for k in expected["messages"][0]} for m in last.messages],
        "statuses": {turn.id: turn.status for turn in last.turns},
        "output_tokens": sum(turn.usage["output_tokens"] for turn in last.turns),
        "cursor": last.cursor,
        "frames": len(history),
    } == expected
    assert codes(history, "error", "warning") == []


@needs_shared
def test_the_published_reducer_fixture():
    fixture = json.loads((SHARED / "wire/public/reducer-gen1.json").read_text("utf-8"))
    history = read(lines(*fixture["events"]))
    assert {
        "message_sequences": [m.sequence for m in history.at().messages],
        "invocation_revisions": [row.revision for row in history.ledger.changes],
        "resume_cursor": history.at().cursor,
        "previews": history.at().previews,
    } == fixture["expected"]
    for case in fixture["preview_cases"]:
        wanted = {
            (each["invocation_id"], each["attempt"], kind, each[field])
            for each in case["expected_previews"]
            for kind, field in (("text", "output_text"), ("thinking", "thinking"))
            if each[field]
        }
        previews = read(lines(*case["events"])).at().previews
        assert {(p.turn_id, p.attempt, p.kind, p.text) for p in previews} == wanted, case["name"]


def official_snapshots(data):
    async def each_line():
        for line in data.decode().split("\n"):
            yield line

    async def reduce():
        reducer = Reducer()
        return [
            reducer.apply(event) or reducer.snapshot() async for event in parse_sse(each_line())
        ]

    return asyncio.run(reduce())


@pytest.mark.parametrize("seed", range(25))
def test_every_moment_agrees_with_the_official_reducer(seed):
    data = stream_of(generate(seed, 5).script, 3)
    history, snapshots = read(data), official_snapshots(data)
    assert len(snapshots) == len(history)
    for frame, theirs in enumerate(snapshots, 1):
        ours = history.at(frame)
        assert ours.cursor == theirs.cursor
        assert [m.id for m in ours.messages] == [m.id for m in theirs.messages]
        assert {t.id: t.status for t in ours.turns} == {
            row.turn_id: row.status.value for row in theirs.turn_changes
        }
        assert sorted((p.attempt, p.kind, p.text) for p in ours.previews) == sorted(
            (p.attempt, p.kind, p.delta) for p in theirs.previews
        )
    assert [m.content for m in ours.messages] == [m.to_dict()["content"] for m in theirs.messages]


@pytest.mark.parametrize(
    "frames",
    [
        [fragment("a", 0), fragment("z", 9)],
        [fragment("a", 0, attempt=2), {"type": "stream.resync"}, fragment("old", 0, "m9")],
    ],
    ids=["offset jump", "attempt after resync"],
)
def test_where_we_differ_on_purpose(frames):
    assert official_snapshots(sse(*frames))[-1].previews
    assert shown(fold(*frames)) == []
