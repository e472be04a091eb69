import json
import random

import pytest
from helpers import (
    GENERATIONS,
    at,
    begun,
    change,
    delta,
    fold,
    generated,
    lines,
    message,
    page,
    read,
    saved_state,
    update,
)

import replayscope as rs
from replayscope.core.json_values import dumps
from replayscope.core.query.navigation import Axis
from replayscope.core.query.snapshot import Moment
from replayscope.net.servers.faults import Faults
from replayscope.net.servers.nvoken.generator import generate
from replayscope.net.servers.nvoken.playback import Playback
from replayscope.net.servers.nvoken.wire import capture


def pages_of(seed, generation, limit):
    playback, token = Playback(generate(seed, 5).script, generation, 0, Faults()), None
    while True:
        body = json.loads(dumps(playback.transcript(None, token, limit)))
        yield body
        if not (token := body["next_page_token"]):
            return


def assert_each_moment_is_a_fresh_fold(blocks):
    whole = read(b"".join(blocks))
    for n in range(1, len(blocks) + 1):
        fresh = read(b"".join(blocks[:n]))
        assert whole.at(n).to_json() == fresh.at().to_json()
        assert whole.at(n).findings == fresh.findings


@GENERATIONS
@pytest.mark.parametrize("seed", range(4))
def test_a_moment_equals_folding_that_many_frames(generation, seed):
    blocks = [frame for _, frame in capture(generate(seed, 4).script, generation) if frame]
    chance = random.Random(seed)
    for _ in range(seed * 4):  # Repeats, losses and disorder.
        blocks.insert(chance.randrange(len(blocks)), chance.choice(blocks))
        blocks.pop(chance.randrange(len(blocks)))
    assert_each_moment_is_a_fresh_fold(blocks)


@GENERATIONS
@pytest.mark.parametrize("seed", range(5))
def test_that_holds_for_shuffled_pages(generation, seed):
    blocks = [lines(body) for body in pages_of(seed, generation, 3)]
    in_order = read(b"".join(blocks))
    random.Random(seed).shuffle(blocks)
    assert_each_moment_is_a_fresh_fold(blocks)
    assert saved_state(read(b"".join(blocks)).at()) == saved_state(in_order.at())


def test_every_way_to_name_a_moment():
    history = fold(
        begun(), delta("a", emitted_at=at(10)), delta("b", emitted_at=at(20)),
        update(message(30), cursor="c2"), update(change(40, "completed")),
        update(message(50, "user", turn="t2")),
    )  # fmt: skip
    frames = {
        0: 0, -1: 6, "-2": 5, "3": 3, "cursor:c2": 4, "message:30": 4, "turn:1": 5, "turn:2": 6,
        "+8s": 2, "+18s": 3, "2026-03-04T05:00:19": 2, "2026-03-04T06:00:30+01:00": 4,
    }  # fmt: skip
    assert {moment: history.at(moment).frame for moment in frames} == frames


@pytest.mark.parametrize(
    "moment", [2, -3, "turn:0", "turn:2", "message:9", "cursor:x", "+1h", "2020-01-01", "soon", ""]
)
def test_a_bad_moment_is_an_error(moment):
    with pytest.raises(rs.ReplayscopeError):
        fold(begun()).at(moment)


def test_a_time_in_a_history_without_times_is_an_error():
    with pytest.raises(rs.ReplayscopeError, match="no times"):
        fold(delta("a")).at("+0s")


@pytest.mark.parametrize("limit", [4, 200])
def test_pages_replay_row_by_row(limit):
    live, drained = generated(3, 5), read(lines(*pages_of(3, 1, limit)))
    for number in range(1, 6):
        assert saved_state(drained.at(f"turn:{number}")) == saved_state(live.at(f"turn:{number}"))
    assert drained.at("turn:2").reconstructed
    time = live.at("message:4").messages[-1].created_at
    assert len(drained.at(time).messages) == len(drained.at("message:4").messages) == 4

    stops, moments = [Moment(0)], drained.moments
    while stops[-1] != moments.last:
        stops.append(moments.after(stops[-1]))
    assert len(stops) == 1 + len(live.ledger.messages) + len(live.ledger.changes)
    assert [moments.before(stop) for stop in stops[1:]] == stops[:-1]
    axis = Axis(drained)
    axis.refresh()
    assert [axis.moment_at(n) for n in range(axis.last + 1)] == stops
    assert [axis.stop_of(stop) for stop in stops] == list(range(len(stops)))


def test_a_final_status_never_comes_before_its_last_message():
    early = change(1, "completed", through_message_sequence=1)
    history = fold(page(message(1, "user"), message(2), message(3, turn="t2"), early))
    assert [m.sequence for m in history.at("turn:1").messages] == [1, 2]


def test_a_time_of_day_is_read_as_screens_show_it():
    times = ("2026-11-03T23:59:58Z", "2026-11-03T23:59:59Z", "2026-11-04T00:00:05Z")
    history = fold(*(update(message(n) | {"created_at": t}) for n, t in enumerate(times, 1)))
    assert [history.at(clock).frame for clock in ("23:59:58.5", "00:00", "00:00:05")] == [1, 2, 3]
    for clock in ("12:00", "25:00"):
        with pytest.raises(rs.ReplayscopeError):
            history.at(clock)
