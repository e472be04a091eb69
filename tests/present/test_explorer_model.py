"""The explorer with no screen."""

import json

import pytest
from helpers import SAMPLES, call, eventually, read, result
from logs import Log
from traffic import anthropic_stream, exchange, har

import replayscope as rs
from replayscope.core.query.snapshot import Moment
from replayscope.present.explorer.context import context_sizes, largest_blocks
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.waterfall import waterfall

CODING = SAMPLES / "coding-session.jsonl"


@pytest.fixture
def model():
    return ExplorerModel(rs.load(CODING))


def outline(model):
    return [
        (e.depth, e.title, e.subject) for e in model.conversation().entries() if e.kind != "turn"
    ]


def test_jumps_a_mark_and_its_diff():
    model = ExplorerModel(rs.load(SAMPLES / "refund-incident.jsonl"))
    assert model.is_following and model.next_finding(1) and model.moment == Moment(42)
    assert [finding.code for finding in model.findings_here] == ["preview-discarded"]
    model.step(-1)
    model.mark = model.moment
    model.next_turn(1)
    assert "discarded" in {change.change for change in model.diff().changes}
    assert not model.is_following and not model.next_note(1)


def test_playing_reaches_the_end_and_follows(model):
    model.change_speed(1000)
    model.toggle_play(is_live=False)
    assert (model.moment, model.speed) == (Moment(0), 64)
    eventually(lambda: model.advance() and not model.is_playing)
    assert model.is_following and model.snapshot.frame == len(model.history)


def test_sub_agents_are_folded_under_their_calls(model):
    first, second = (entry for entry in model.conversation().entries() if entry.kind == "agent")
    assert first.detail == "16.0 s · 4 messages · 42 tokens out · #11"
    assert not any(depth for depth, *_ in outline(model))
    model.opened.add(first.key)
    start = outline(model).index((0, "Agent", first.subject))
    assert [row[:2] for row in outline(model)[start + 1 : start + 5]] == [
        (1, "user"),
        (1, "Grep"),
        (1, "assistant"),
        (0, "Agent"),
    ]
    model.go(Moment(14))
    assert second.key in [entry.key for entry in model.conversation().entries()]


def test_search_opens_what_holds_its_match():
    log = Log().user("Go").model(call("a", "Agent", prompt="One"))
    outer = Log(agent="outer", second=2).user("One").model(call("b", "Agent", prompt="Two"))
    inner = Log(agent="inner", second=4).user("Two").model(call("c", "Read", path="f"))
    inner.user([result("c", "a needle")])
    model = ExplorerModel(read(bytes(log) + bytes(outer) + bytes(inner)))
    model.search("needle")
    section, key = model.place_of_hit()
    (entry,) = model.conversation().section(section)
    assert (entry.depth, entry.title, entry.key) == (2, "Read", key) and key in model.opened
    assert model.search_status == "1 of 1 “needle”"


def test_a_sub_agents_own_file_is_open():
    model = ExplorerModel(read(bytes(Log(agent="a1").user("Look").model("Found"))))
    assert [row[:2] for row in outline(model)] == [
        (0, "side thread"),
        (1, "user"),
        (1, "assistant"),
    ]


def test_one_of_several_conversations_can_be_picked():
    entries = (
        exchange([name], anthropic_stream(name * 2, id=name), n) for n, name in enumerate("ab")
    )
    model = ExplorerModel(read(har(*entries)))
    assert [thread.title for thread in model.conversations()] == ["a", "b"]
    model.thread = "thread-2"
    assert [p.text for e in model.conversation().entries() for p in e.parts] == ["b", "bb"]
    model.search("aa")
    assert model.thread is None


def test_the_files_that_have_been_changed_by_a_moment():
    log = Log().user("Go", cwd="/p")
    for n, has_failed in enumerate([False, True, False]):
        edit = call(f"c{n}", "Edit", file_path="/p/a.py", old_string="a", new_string="b\nc")
        log.model(edit).user([result(f"c{n}", is_error=has_failed)])
    files = ExplorerModel(read(bytes(log))).files
    assert files.read_until(7)
    assert [files.at(frame) for frame in (2, 5, 7)] == [
        [],
        [("a.py", 1, 2, 1)],
        [("a.py", 2, 4, 2)],
    ]
    assert [files.diff_of(edit).text for edit in files.edits_of(files.at(7)[0])] == [
        "-a\n+b\n+c"
    ] * 2


def test_the_context_grows_until_it_is_compacted(model):
    history = model.history
    sizes, _ = context_sizes(history, history.at(), "main", 40)
    assert [size.tokens for size in sizes[3:5]] == [18_604, 6_404]
    assert [n for n, size in enumerate(sizes) if size.follows_compaction] == [4]
    assert len(context_sizes(history, history.at(), "main", 3)[0]) == 3
    titles = [largest_blocks(history, history.at(moment), "main", 1)[0].title for moment in (9, -1)]
    assert titles == ["result of Bash pytest -v", "Edit src/tides.py +6 −5"]


def test_parallel_sub_agents_are_side_by_side(model):
    bars = waterfall(model.history, model.snapshot, model.snapshot.turn_logs[1])
    assert [bar.label[:9] for bar in bars[1:5]] == [
        "✓ Agent L",
        "  ✓ Grep ",
        "✓ Agent L",
        "  ✓ Bash ",
    ]
    assert bars[1].start == bars[3].start


def test_a_running_call_is_no_failure_on_the_timeline():
    model = ExplorerModel(rs.load(SAMPLES / "hung-tool.sse"))
    assert model.next_troubled_call(1)
    assert (len(model.landmarks.stops["open"]), model.landmarks.stops["failed"]) == (1, [])


def test_a_note_is_left_changed_and_removed(write):
    history = rs.load(write(CODING.read_bytes()))
    model, other = ExplorerModel(history), ExplorerModel(history)
    other.write_note("At the end")
    model.go(Moment(6))
    for text, kept in [("One", ["One"]), ("Two", ["Two"]), ("", [])]:
        model.write_note(text)
        assert [note.text for note in model.notes] == [*kept, "At the end"]


@pytest.mark.parametrize(
    ("query", "seen"), [("line20", "line20"), ("日本", "日本"), ('"not run"', "run")]
)
def test_a_match_is_always_in_what_is_shown(query, seen):
    old = "".join(f"line{n}\n" for n in range(40))
    log = (
        Log()
        .user("Go")
        .model(call("a", "Edit", file_path="f", old_string=old, new_string=f"{old}x"))
    )
    log.user([result("a", json.dumps({"name": "日本"}))]).model("I did **not** run it")
    model = ExplorerModel(read(bytes(log)))
    model.search(query)
    section, key = model.place_of_hit()
    (entry,) = (each for each in model.conversation().section(section) if each.key == key)
    assert any(seen in part.text for part in entry.parts)
