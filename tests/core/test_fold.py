import sys

import pytest
from helpers import (
    at,
    begun,
    change,
    codes,
    delta,
    fold,
    fragment,
    message,
    page,
    read,
    recorded,
    resync,
    shown,
    sse,
    update,
)

import replayscope as rs
from replayscope.ingest.reader import Reader


def test_messages_apply_before_changes_in_one_frame():
    history = fold(begun(), delta("hel"), update(change(3, "completed"), message(2)))
    assert history.at().all_previews[0].end_reason == "saved"
    assert codes(history) == []


def test_no_watcher_sees_a_frame_half_applied():
    """Looks between every two lines that the fold runs, as another thread could."""
    reader, seen = Reader(), set()
    history = rs.History(reader.writer.history)

    def look(frame, event, argument):
        snapshot = history.at()
        finished = sum(turn.is_final for turn in snapshot.turns)
        seen.add((snapshot.frame, len(snapshot.messages), len(snapshot.turns), finished))
        return look

    sys.settrace(look)
    try:
        for n in range(1, 4):
            reader.feed(sse(update(message(n, turn=f"t{n}"), change(1, "completed", f"t{n}"))))
    finally:
        sys.settrace(None)
    assert seen == {(n, n, n, n) for n in range(4)}


@pytest.mark.parametrize(
    ("ending", "reason", "left"),
    [
        (resync(), "resync", []),
        (resync(None), "resync", []),
        (delta("new", attempt=2), "attempt", ["new"]),
        (update(message(2)), "saved", []),
        (update(change(3, "cancelled")), "final", []),
    ],
)
def test_a_preview_goes_and_is_remembered(ending, reason, left):
    history = fold(begun(), delta("he"), delta("l"), ending)
    assert [shown(history, n) for n in (1, 2, 3, 4)] == [[], ["he"], ["hel"], left]
    log = history.at().all_previews[0]
    assert (log.text_at(), log.ended, log.end_reason) == ("hel", 4, reason)


@pytest.mark.parametrize("status", ["completed", "incomplete", "failed", "cancelled"])
def test_a_final_status_ends_the_turn(status):
    history = fold(begun(), update(change(3, status)), delta("late"))
    assert history.at().turns[0].is_final
    assert shown(history) == []


@pytest.mark.parametrize("status", ["queued", "waiting", "paused", "budget_hold", "brand_new"])
def test_no_other_status_ends_it(status):
    ending = change(3, status, terminal=status != "brand_new")
    history = fold(begun(), delta("Done!"), update(ending))
    assert history.at().turns[0].status == status
    assert (shown(history), codes(history)) == (["Done!"], ["unfinished-turn"])


def test_a_message_drops_only_its_own_preview():
    by_iteration = fold(begun(), delta("hel"), delta("next", iteration=2), update(message(2)))
    by_id = fold(begun(), fragment("hel"), fragment("next", message_id="m3"), update(message(2)))
    assert shown(by_iteration) == shown(by_id) == ["next"]


def test_only_a_new_assistant_message_drops_previews():
    frames = [begun(), delta("hel"), update(message(2)), delta("two", iteration=2)]
    assert shown(fold(*frames, update(message(2)), update(message(3, "tool")))) == ["two"]


@pytest.mark.parametrize("late", [delta, fragment])
def test_deltas_for_a_saved_message_are_ignored(late):
    assert shown(fold(begun(), late("hel"), update(message(2)), late("lo"))) == []


def test_the_highest_attempt_is_never_forgotten():
    history = fold(begun(), delta("a", attempt=2), resync(), delta("old", attempt=1))
    assert (shown(history), history.at().turns[0].attempt) == ([], 2)


def test_offsets_count_bytes_and_catch_repeats_and_jumps():
    history = fold(
        begun(), fragment("é", 0), fragment("é", 0), fragment("a", 2), fragment("z", 9),
        fragment("b", 3),
    )  # fmt: skip
    assert [shown(history, n) for n in range(2, 7)] == [["é"], ["é"], ["éa"], [], []]


def test_a_preview_survives_a_reconnect_with_a_gap():
    history = read(recorded((0, "connected"), (1, delta("a")), (2, "connected"), (3, delta("c"))))
    assert [(p.text, p.gap) for n in (2, 4) for p in history.at(n).previews] == [
        ("a", False),
        ("ac", True),
    ]


def test_a_turn_seen_only_in_deltas_has_no_status():
    (turn,) = fold(delta("a")).at().turns
    assert (turn.status, turn.usage) == (None, None)


def test_repeats_count_once_and_only_fill_in():
    done = change(3, "completed", usage={"output_tokens": 5})
    bare = change(3, "completed", stop_reason="end_turn")
    history = fold(begun(), begun(), update(done), update(bare), update(change(3, "completed")))
    (turn,) = history.at().turns
    assert (len(history.at().messages), turn.usage, turn.stop_reason) == (
        1,
        done["usage"],
        "end_turn",
    )
    assert history.at(3).turns[0].stop_reason is None


def test_a_turn_object_is_ranked_by_its_time():
    def read_at(second):
        turn = {"id": "t1", "status": "waiting", "attempt": 1, "updated_at": at(second)}
        return {"type": "invocation.update", "invocation": turn, "new_messages": []}

    assert fold(read_at(9), begun()).at().turns[0].status == "waiting"
    assert fold(begun(), read_at(1)).at().turns[0].status == "running"


def test_messages_and_turns_are_in_saved_order():
    history = fold(update(message(3, turn="b")), update(message(1, turn="a"), message(2, turn="a")))
    assert [m.sequence for m in history.at().messages] == [1, 2, 3]
    assert [turn.id for turn in history.at().turns] == ["a", "b"]


def test_a_rise_after_waiting_is_no_retry():
    def retries(*between):
        snapshot = fold(begun(), delta("a"), *between, delta("b", attempt=2)).at()
        return len(snapshot.retries_of(snapshot.turn_logs[0]))

    assert (retries(), retries(update(change(3, "waiting")))) == (1, 0)


def test_a_cursor_comes_only_from_a_durable_frame_or_a_whole_cut():
    closing = {"type": "stream.end", "reason": "rotate", "resume_cursor": "no"}
    history = fold(
        ("id-1", update(message(1))), ("id-2", update(cursor="own")), ("no", delta("a")), closing,
        page(message(2), cursor="no", more=True), page(message(3), cursor="cut"),
    )  # fmt: skip
    assert [history.at(n).cursor for n in range(7)] == [None, "id-1", *["own"] * 4, "cut"]


def test_unknown_things_are_kept_and_do_no_harm():
    block = {"type": "hologram", "depth": 3}
    news = {"type": "weather.report", "sunny": True}
    history = fold(update(message(1, content=[block, 7], frame="x"), extra=1), news, news)
    assert history.at().messages[0].content == [block, 7]
    assert (history.frame(2).payload, codes(history)) == (news, ["unknown-frame"])
    assert "hologram" in str(history.at())
