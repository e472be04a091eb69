import random

import pytest
from helpers import begun, call, change, delta, fold, message, result, text, update

import replayscope as rs
from replayscope.core.diff.align import word_changes

STORY = [
    begun(),
    delta("refund "),
    delta("issued today"),
    delta("no", attempt=2),
    update(message(2, content=[text("no refund today"), call(name="pay", sum=5)])),
    update(message(3, "tool", [result(content="Gateway\nÜBER slow", is_error=True)])),
    update(change(3, "completed"), message(4, "user", "why", "t2"), change(1, "running", "t2")),
]


def outline(diff):
    return [(change.subject, change.change) for change in diff.changes]


def test_two_moments():
    history = fold(*STORY)
    (grown,) = rs.diff(history.at(2), history.at(3)).changes
    assert grown.words == [("same", "refund "), ("added", "issued today")]
    later = rs.diff(history.at(3), history.at("turn:1"))
    assert outline(later) == [
        ("preview", "discarded"),
        *[("message", "added")] * 2,
        ("turn", "changed"),
    ]
    assert ("removed", "issued") in [(op, words.strip()) for op, words in later.changes[0].words]
    assert ("message", "removed") in outline(rs.diff(history.at(5), history.at(1)))
    assert rs.diff(history.at(3), history.at(3)).equal


def test_what_came_and_went_in_between_is_told():
    history = fold(*STORY)
    assert ("preview", "discarded") in outline(rs.diff(history.at(1), history.at(5)))


def test_two_records_differ_only_in_what_was_saved():
    rich = change(3, "completed", stop_reason="end_turn", usage={"output_tokens": 1})
    live = fold(
        begun(), delta("hel"), update(message(2, phase="commentary"), rich), delta("x", turn="t1")
    )
    assert rs.diff(live, fold(begun(), update(message(2), change(3, "completed")))).equal
    other = rs.diff(live, fold(update(message(2, content="hullo"), change(3, "failed"))))
    assert other.mode == "records"
    assert outline(other) == [("message", "removed"), ("message", "changed"), ("turn", "changed")]


def run_of(name, city, answer, status="completed"):
    rows = [
        message(1, "user", "weather?", name, id=f"{name}1"),
        message(2, "assistant", [call(name, city=city)], name, id=f"{name}2"),
        message(3, "tool", [result(name)], name, id=f"{name}3"),
        message(4, "assistant", answer, name, id=f"{name}4"),
    ]
    return fold(update(*rows, change(1, status, name), session_id=name))


def test_two_runs_ignore_ids_and_lead_with_the_first_divergence():
    assert rs.diff(run_of("a", "Oslo", "It is cold"), run_of("b", "Oslo", "It is cold")).equal
    diff = rs.diff(run_of("a", "Oslo", "It is cold"), run_of("b", "Rome", "It is warm", "failed"))
    assert [str(field) for field in diff.changes[0].fields] == ['input.city: "Oslo" → "Rome"']
    assert diff.changes[1].words[1:] == [("removed", "cold"), ("added", "warm")]
    assert "completed → failed" in diff.changes[2].summary
    assert "First divergence: message 2" in str(diff)


def test_an_inserted_turn_does_not_shift_the_rest():
    def session(name, prompts):
        rows = [message(n, "user", words, f"{name}{n}") for n, words in enumerate(prompts, 1)]
        return fold(update(*rows, session_id=name))

    diff = rs.diff(session("a", "pqr"), session("b", "pxqr"))
    assert outline(diff) == [("turn", "added"), ("message", "added")]


@pytest.mark.parametrize("size", [5, 300, 40_000])
def test_word_changes_rebuild_both_sides(size):
    chance = random.Random(size)
    before = [f"w{chance.randrange(50)}" for _ in range(size)]
    after = [word if chance.random() > 0.003 else "new" for word in ["first", *before, "last"]]
    changes = word_changes(" ".join(before), " ".join(after))
    assert "".join(t for op, t in changes if op != "added") == " ".join(before)
    assert "".join(t for op, t in changes if op != "removed") == " ".join(after)
    assert sum(len(t) for op, t in changes if op == "same") > 0.9 * len(" ".join(before))


@pytest.mark.parametrize(
    ("query", "frames"),
    [
        ("REFUND", [3, 5]),
        ('"refund issued"', [3]),
        ("refund -issued", [5]),
        ("type:discarded", [3]),
        ("role:user", [1, 7]),
        ("role:user turn:2", [7]),
        ("role:user status:completed", [1]),
        ("tool:pay", [5, 6]),
        ("status:failed type:tool_use", [5]),
        ("über", [6]),
        ("text", []),
        ("turn:1-2 -role:assistant,tool", [1, 7]),
    ],
)
def test_the_filter_language(query, frames):
    assert [hit.frame for hit in fold(*STORY).search(query)] == frames
