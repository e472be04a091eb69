"""A window's report holds all of the window, and nothing else."""

import random
import re

import pytest
from helpers import SAMPLES, SHARED, call, change, delta, message, read, recorded, result, update
from logs import Log

import replayscope as rs

INCIDENT = SAMPLES / "refund-incident.jsonl"


@pytest.fixture
def report(tmp_path):
    def written(source, start=None, end=None, **options):
        page = rs.report(source, tmp_path / "r.html", start=start, end=end, redact=False, **options)
        page = page.path.read_text("utf-8")
        ids = re.findall(r' id="([^"]+)"', page)
        assert set(re.findall(r'href="#([^"]*)"', page)) <= set(ids) and len(ids) == len(set(ids))
        return page

    return written


def messages_in(page):
    return {int(number) for number in re.findall(r'id="message-(\d+)"', page)}


def test_a_turn_at_either_end_is_inside(report):
    page = report(INCIDENT, "turn:2", "turn:2")
    assert messages_in(page) == {5, 6, 7, 8} and "only a window: turn 2, frames 23 to" in page
    assert "Refund issued" in page and "Every turn ended well" not in page
    page = report(INCIDENT, "turn:1", "turn:2")
    assert messages_in(page) == set(range(1, 9)) and "Not listening from" in page


def test_a_window_of_time(report):
    assert messages_in(report(INCIDENT, "14:02:09", "14:02:13")) == {7}
    assert messages_in(report(INCIDENT, "14:02:00", "14:02:00.020")) == {1}
    assert messages_in(report(INCIDENT, "message:4", "message:5")) == {4, 5}
    with pytest.raises(rs.ReplayscopeError, match="starts after it ends"):
        report(INCIDENT, "turn:3", "turn:2")


@pytest.mark.parametrize("other", ["refund-good.sse", "drained.json"])
def test_a_comparison_keeps_to_the_window(report, other):
    page = report(INCIDENT, end="turn:1", compare=SAMPLES / other)
    assert not any(words in page for words in ("A refund, please", "was issued", "just told me"))
    assert "cracked" not in report(INCIDENT, "message:2", compare=SAMPLES / other)


def test_a_turn_that_only_the_next_prompt_ends(report):
    log = Log().user("First").model("One", stop="tool_use").user("Second").model("Two")
    assert "Second" not in report(read(bytes(log)), end="turn:1")
    assert "First" not in report(read(bytes(log)), "turn:2")


def story(seed):
    """A recording, and for each word that only one thing holds, the frames that it needs."""
    chance, frames, words, sequence = random.Random(seed), ["connected"], {}, 0

    def add(frame, word=None):
        frames.append(frame)
        words[word] = range(len(frames), len(frames) + 1)

    def say(turn, role, content):
        nonlocal sequence
        sequence += 1
        word = f"zq{sequence}z"
        add(update(message(sequence, role, content(word), turn)), word)

    for number in range(6):
        turn = f"t{number}"
        say(turn, "user", str)
        add(update(change(1, "running", turn)))
        for id in (f"c{number}{n}" for n in range(chance.randrange(3))):
            say(turn, "assistant", lambda word, id=id: [call(id, note=word)])
            if chance.random() < 0.4:
                add("disconnected")
                add("connected")
                words[f"gap{len(frames)}"] = range(len(frames) - 1, len(frames) + 1)
            say(
                turn, "tool", lambda word, id=id: [result(id, word, is_error=chance.random() < 0.5)]
            )
        add(delta("…", turn=turn))
        add(update(change(2, chance.choice(["completed", "failed"]), turn)))
    del words[None]
    return read(recorded(*enumerate(frames))), words


@pytest.mark.parametrize("seed", range(5))
def test_a_window_holds_exactly_its_messages_failures_and_gaps(seed, report):
    history, words = story(seed)
    failed = history.table("blocks").filter(is_error=True)["frame"].to_list()
    chance = random.Random(seed)
    for _ in range(12):
        after, until = sorted(chance.sample(range(len(history) + 1), 2))
        page = report(history, after, until, compare=history)
        inside = {
            word for word, frames in words.items() if after < frames[-1] and frames[0] <= until
        }
        assert set(re.findall(r"zq\d+z", page)) == {word for word in inside if "gap" not in word}
        assert len(messages_in(page)) == sum("gap" not in word for word in inside)
        sections = {part.partition('"')[0]: part for part in page.split('<h2 id="')}
        assert sections["gaps"].count("disconnected") == sum("gap" in word for word in inside)
        assert sections.get("tools", "").count(">zq") == sum(after < n <= until for n in failed)


PATHS = [*SAMPLES.glob("*.[!m]*"), *SHARED.glob("ca[ps]*/*/**/*.[!my]*")]


def test_no_link_is_dead_in_any_window_of_any_file(report):
    chance = random.Random(1)
    for path in sorted(path for path in PATHS if path.is_file() and path.stat().st_size > 200):
        history = rs.load(path)
        last = history.at()
        assert len(messages_in(report(history))) == len(last.messages) + len(last.withdrawn), path
        report(history, *sorted(chance.choices(range(len(history) + 1), k=2)))
        if last.turns:
            report(history, *[f"turn:{chance.randint(1, len(last.turns))}"] * 2)


def test_a_window_is_compared_with_the_turns_that_match_it(report):
    ours, theirs = Log("a"), Log("b").user("Extra").model("More")
    for log in (ours, theirs):
        log.user("First").model("One").user("Second").model("Two")
    page = report(read(bytes(ours)), "turn:2", "turn:2", compare=read(bytes(theirs)))
    assert "No differences" in page and "First" not in page


def test_a_time_copied_from_the_report_and_a_window_that_cuts_a_turn(report):
    assert "1 tool call failed" in report(INCIDENT, end="14:02:12.974")
    page = report(INCIDENT, "message:2", "message:2")
    assert "<b>1 turn went on after this window.</b>" in page
