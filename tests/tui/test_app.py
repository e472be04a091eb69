"""The app driven by keys. Set UPDATE_SCREENS=1 to rewrite the snapshots in `screens/`."""

import asyncio
import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import (
    CONTROLS,
    HOSTILE,
    SAMPLES,
    SHARED,
    begun,
    call,
    change,
    command,
    delta,
    eventually,
    fold,
    message,
    read,
    result,
    sse,
    text,
    update,
)
from scripted import STREAM, Scripted, answer
from terminal import drive
from traffic import anthropic_stream, exchange, har

import replayscope as rs
from replayscope.capture.notes import Annotation, add_note, read_notes
from replayscope.core.model.traits import Patience
from replayscope.tui import feeds
from replayscope.tui.comparison import Comparison

INCIDENT = SAMPLES / "refund-incident.jsonl"
CODING = SAMPLES / "coding-session.jsonl"


def fixed(path):
    history = rs.load(path)
    history.source = Path(path).name
    return feeds.Feed(history)


def test_the_answer_appeared_vanished_then_hung(out):
    async def story(user, press):
        await user.sees("● live", "track_parcel id: P-19  running", "attempt 2 · 1 retry")
        await press("t")
        await user.sees("paused", "P-19  running")
        await press("home", "f", "left")
        await user.sees("preview  not saved", "it left this morning")
        await press("m", "end")
        await user.sees("was discarded", "reset", "● live")

    with rs.serve(SAMPLES / "hung-tool.sse") as server:
        drive(feeds.LiveFeed(rs.follow(server.session_id, out, base_url=server.url)), story)


def test_recording_goes_on_while_paused_and_the_status_tells_the_truth(out):
    routes = {
        "/transcript/stream": [
            [STREAM, sse(begun()), *[b":\n\n", 0.05] * 40, sse(delta("a"), delta("b"))]
        ]
    }
    routes["/transcript/stream"].append(answer({"code": "unavailable"}, 503, "Retry-After: 9\r\n"))

    async def story(user, press):
        await user.sees("● live", "frame 2 of 2")
        await press("left")
        await user.sees("paused, 3 new frames", "reconnecting in", "HTTP 503")
        assert len(rs.load(out)) == 5

    with Scripted(routes) as server:
        drive(feeds.LiveFeed(rs.follow("sess_1", out, base_url=server.url)), story, (170, 30))


def test_a_running_turn_that_says_nothing_shows_as_stalled(out):
    async def story(user, press):
        await user.sees("● live", "frame 2 of 2")
        live.ledger.patience = Patience(stall_after=0.1)
        await user.sees("stalled: no output for")

    with Scripted(
        {"/transcript/stream": [[STREAM, sse(begun()), *[b":\n\n", 0.1] * 200]]}
    ) as server:
        live = rs.follow("sess_1", out, base_url=server.url)
        drive(feeds.LiveFeed(live), story)


def test_travel_search_copy_and_notes(write):
    path = write(INCIDENT.read_bytes())

    async def story(user, press):
        await user.sees("watching the file", "⚑1")
        model = user.app.screen.model
        for keys, frame in [
            (["home", "right", "right"], 2),
            ([".", "."], 10),
            (["]"], 22),
            ([","], 11),
        ]:
            await press(*keys)
            assert model.snapshot.frame == frame
        await user.types("g", "turn:9")
        await user.sees("out of range")
        await user.types("g", "message:7")
        await press("c")
        assert user.app.clipboard == "c7.7"
        await press("y")
        assert "gateway timed out" in user.app.clipboard
        await user.types("a", "The gateway")
        await user.sees("✎ The gateway")
        await press("end")
        await user.types("/", '"refund issued"')
        await user.sees("1 of 1", "Done. Refund issued")
        await user.pilot.click("#timeline", offset=(1, 0))
        await user.sees("frame 0 of")
        await press(*"++++++", "space")
        await user.sees("watching the file", "Turn 3  completed")
        await press("ctrl+p", *"waterfall")
        await user.sees("Show the waterfall")

    drive(feeds.FileFeed(str(path), None), story)
    assert [note.text for note in read_notes(rs.load(path))] == ["The gateway"]


def test_hostile_text_stays_text_in_every_pane(write):
    rows = [message(2, HOSTILE, [text(HOSTILE), call(HOSTILE, HOSTILE)], HOSTILE)]
    failure = change(1, HOSTILE, HOSTILE, error={"code": HOSTILE})
    frames = [
        delta(HOSTILE),
        delta("x", 2),
        update(*rows, failure, session_id=HOSTILE, cursor=HOSTILE),
    ]

    async def story(user, press):
        await user.sees("[/x/y] a [b c ␛[2J")
        for key in ["x", "r", "d", "w", "i", "left", "left", "r", "end", "c", "tab", "z", "z"]:
            await press(key)
            assert not set(CONTROLS) & set(user.screen + user.app.clipboard)
        await user.types("g", HOSTILE)
        await user.sees("“[/x/y]")
        await user.types("/", "[/x/y]")
        await user.sees("1 of 3")

    drive(feeds.FileFeed(str(write(sse(*frames), "[bold]\x1b[2J")), None), story)


@pytest.mark.parametrize(
    "body", ["x" * 5_000_000 + " needle", "line\n" * 200_000 + "needle"], ids=["wide", "tall"]
)
def test_a_huge_result_is_collapsed_and_opens(body):
    history = fold(update(message(1, content=[call()]), message(2, "tool", [result(content=body)])))

    async def story(user, press):
        await user.sees("earlier", "click or Enter")
        await press("enter", "pagedown")
        assert "click or Enter" not in user.screen
        await user.types("/", "needle")
        await user.sees("1 of 1")
        assert any("needle" in line[:70] for line in user.screen.splitlines()[:-3])

    drive(feeds.Feed(history), story)


def test_a_mixed_file_gets_a_picker(write):
    both = (SAMPLES / "hung-tool.sse").read_bytes() + (SAMPLES / "refund-good.sse").read_bytes()

    async def story(user, press):
        await user.sees("holds several sessions")
        await press("down", "enter")
        await user.sees("sess_refund_good", "Your refund was issued")

    drive(feeds.FileFeed(str(write(both)), None), story)


SCREENS = {
    "discarded": (INCIDENT, (130, 40), ["f", "left", "m", "]", "x"]),
    "small": (INCIDENT, (80, 24), ["f", "left"]),
    "waterfall": (INCIDENT, (130, 40), ["f", "]", "w"]),
    "reconstructed": (SAMPLES / "drained.json", (130, 30), ["t"]),
    "replies": (SAMPLES / "replies-broken.jsonl", (130, 40), ["f", "f", "i"]),
    "coding": (CODING, (160, 48), ["o"]),
    "failed-command": (CODING, (80, 24), ["t"]),
    "files": (CODING, (80, 24), ["e", "enter"]),
    "help": (INCIDENT, (80, 24), ["f", "?"]),
    "comparison": (None, (110, 36), []),
}


@pytest.mark.parametrize("name", SCREENS)
def test_the_main_screens(name):
    path, size, keys = SCREENS[name]
    kept = Path(__file__).parent / "screens" / f"{name}.txt"

    async def story(user, press):
        await press(*keys)
        if os.environ.get("UPDATE_SCREENS"):
            await asyncio.sleep(1)
            kept.write_text(user.screen + "\n", "utf-8")
        await user.sees(kept.read_text("utf-8")[:-1])

    compared = Comparison(rs.diff(SAMPLES / "refund-good.sse", INCIDENT), "good", "incident")
    drive(fixed(path) if path else compared, story, size)


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_a_pipe_with_the_keyboard_in_a_real_terminal(tmp_path):
    def tmux(*arguments):
        return subprocess.check_output(
            ["tmux", "-u", "-S", tmp_path / "tmux", *arguments], encoding="utf-8"
        )

    piped = f"cat {shlex.quote(str(SAMPLES / 'hung-tool.sse'))}"
    view = shlex.join(command("view", "-"))
    tmux(
        "new",
        "-d",
        "-x",
        "80",
        "-y",
        "24",
        f"{piped} | NO_COLOR=1 {view}; echo left with $?; sleep 60",
    )
    try:
        eventually(lambda: "track_parcel" in tmux("capture-pane", "-p"))
        tmux("send-keys", "x")
        eventually(lambda: "discarded preview" in tmux("capture-pane", "-p"))
        tmux("send-keys", "q")
        eventually(lambda: "left with 0" in tmux("capture-pane", "-p"))
    finally:
        tmux("kill-server")


def test_notes_show_when_a_file_is_opened_again_and_the_way_out_always_shows(write):
    path = str(write(INCIDENT.read_bytes()))
    for frame in (2, 10**6, -(10**6)):
        add_note(path, Annotation(frame, "Look here"))

    async def story(user, press):
        await user.sees("watching the file", "━✎━", "q quit")
        await press("home", "right", "right")
        await user.sees("✎ Look here")

    drive(feeds.FileFeed(path, None), story, (80, 24))


def test_reading_a_coding_session_on_a_small_screen(write):
    async def story(user, press):
        await user.sees("forecast.py │ no")
        await press("s")
        await user.sees("| `forecast.py` | no |")
        await press("s")
        await user.types("/", "test_port[77]")
        await user.sees("test_port[77] PASSED", "1 of 1")
        marked = (
            s.text
            for strip in user.app.screen._compositor.render_strips()
            for s in strip
            if s.style.reverse
        )
        assert "test_port[77]" in marked
        await user.types("/", "Dover type:tool_result")
        await user.sees("│   out  4be1c07 Add Dover")
        await press("r")
        await user.sees("Raw frame")
        await press("escape", "escape", "a", *"Hm", "enter")
        await user.sees("The note is kept", "‖ paused", "━━")
        assert "Raw frame" not in user.screen
        await press("a")
        await user.sees("Note at frame 18: Hm")
        await press("backspace", "backspace", "enter")
        await user.sees("The note is gone")

    drive(feeds.FileFeed(str(write(CODING.read_bytes())), None), story, (80, 24))


def test_a_conversation_is_picked():
    async def story(user, press):
        await user.sees("all of 2 conversations", "applesapples")
        await press("p", *"pears", "enter")
        await user.sees("thread-2 of 2", "pearspears")
        assert "apples" not in user.screen

    names = enumerate(["apples", "pears"])
    history = read(har(*(exchange([s], anthropic_stream(s * 2, id=s), n) for n, s in names)))
    drive(feeds.Feed(history), story, (80, 24))


UNREADABLE = re.compile(r'␛|\{ ?"\w+": ?|[A-Za-z0-9+/]{70}|<command-|\*\*[\w ]+\*\*')


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
def test_every_capture_reads_well(size):
    async def story(user, press):
        for history in histories:
            user.app.screen.feed = feeds.Feed(history)
            user.app.screen._tick()
            view, seen = user.app.screen.conversation, []
            while (screen := user.screen) not in seen:
                assert not UNREADABLE.search(screen), f"{history.source}\n{screen}"
                seen.append(screen)
                view.action_page(-1)

    paths = [CODING, *(SHARED / "captures").glob("*/**/*.[!my]*")]
    histories = [h for path in paths if path.is_file() for h in rs.load_all(path)]
    # Where the answer itself is JSON, lists quote it.
    histories = [h for h in histories if not any(m.text[:1] == "{" for m in h.at().messages)]
    drive(feeds.Feed(histories[-1]), story, size)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEY_ROUNDS", "2"))))
def test_no_run_of_keys_and_sizes_crashes(seed):
    chance = random.Random(seed)
    keys = "tab z home end left right [ ] f t enter up down j k s x e o w r i m d escape pageup"

    async def story(user, press):
        await press("tab", "z", "home", "z")
        for _ in range(50):
            await press(chance.choice(keys.split()))
            if chance.random() < 0.1:
                await user.pilot.resize_terminal(
                    chance.choice([20, 80, 160]), chance.choice([5, 24, 48])
                )
            assert "frame" in user.screen or user.app.size.width < 80 or user.app.screen.maximized

    drive(fixed(chance.choice([CODING, INCIDENT])), story)
