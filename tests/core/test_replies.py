import random

import pytest
from helpers import at, call, codes, generated, lines, read, reply, result

import replayscope as rs

THOUGHT = {"type": "thinking", "thinking": "hm", "signature": "s1"}
INTENT = {"type": "intent", "label": "looking"}
FIRST = reply(2, "Hel", call(n=1))
FINAL = reply(None, "Hello")

# Each case: the earlier replies, the reply, its outcome and its codes.
RULINGS = {
    "a final alone": ([], reply(None, "Hi", attempt=None), "accepted", []),
    "seq skips": ([FIRST], reply(9, "Hel", call(n=1)), "accepted", []),
    "a new attempt": ([FIRST], reply(1, "Other", attempt=2), "accepted", []),
    "growth": ([reply(1, "He", INTENT, THOUGHT)], reply(2, "Hello", dict(reversed(THOUGHT.items())), result()), "accepted", []),
    "an authoritative final": ([FIRST], reply(None, {"type": "card"}), "accepted", []),
    "a final with a stop reason": ([FIRST], reply(None, "Hel", stop_reason="max_tokens"), "accepted", []),
    "text shrinks": ([FIRST], reply(3, "H", call(n=1)), "accepted", ["text-rewritten"]),
    "a lower seq": ([FIRST], reply(1, "H"), "ignored", ["stale-reply"]),
    "a repeat": ([FIRST], FIRST, "ignored", ["stale-reply"]),
    "a lower attempt": ([reply(1, "a", attempt=2)], FINAL, "ignored", ["stale-reply"]),
    "seq reused": ([FIRST], reply(2, "Hello", call(n=1)), "rejected", ["seq-reused"]),
    "the final again": ([FINAL], FINAL, "ignored", ["stale-reply"]),
    "a partial after the final": ([FINAL], reply(1, {"type": "card"}, attempt=2), "ignored", ["stale-reply"]),
    "another final": ([FINAL], reply(None, "Bye"), "rejected", ["reply-after-final"]),
    "no dispatch_seq": ([], reply(1, "a", attempt=None), "rejected", ["partial-missing-field"]),
    "seq is true": ([], reply(True, "a"), "rejected", ["partial-missing-field"]),
    "an unlisted type": ([], reply(1, {"type": "card"}), "rejected", ["block-not-allowed"]),
    "no signature": ([], reply(1, {"type": "thinking", "thinking": "h"}), "rejected", ["block-incomplete"]),
    "half an input": ([], reply(1, call() | {"input": '{"a'}), "rejected", ["block-incomplete"]),
    "no call id": ([], reply(1, call(None)), "rejected", ["block-incomplete"]),
    "no tool_use_id": ([], reply(1, result(None)), "rejected", ["block-incomplete"]),
    "1 becomes true": ([FIRST], reply(3, "Hel", call(n=True)), "rejected", ["block-mutated"]),
    "a block is dropped": ([FIRST], reply(3, "Hel"), "rejected", ["block-dropped"]),
    "a stop reason in a partial": ([], reply(1, "a", stop_reason="x"), "rejected", ["stop-reason-in-partial"]),
    "intent in a final": ([FIRST], reply(None, INTENT), "rejected", ["intent-in-final"]),
    "several rules": ([FIRST], reply(3, {"type": "card"}, stop_reason="x"), "rejected", ["stop-reason-in-partial", "block-not-allowed", "block-dropped"]),
}  # fmt: skip


@pytest.mark.parametrize("case", RULINGS)
def test_each_ruling_in_the_validator_and_in_a_log(case):
    earlier, last, outcome, expected = RULINGS[case]
    validator = rs.ReplyValidator()
    assert all(map(validator.check, earlier))
    verdict = validator.check(last)
    assert (verdict.outcome, [problem.code for problem in verdict.problems]) == (outcome, expected)

    history = read(lines(*earlier, last))
    assert [code for code in codes(history) if code != "unfinished-turn"] == expected
    assert rs.diff(history.at(-2), history.at(-1)).equal == (
        outcome != "accepted" or case == "seq skips"
    )


def test_a_rejected_reply_changes_nothing():
    history = read(
        lines(FIRST, reply(9, {"type": "card"}, attempt=5), reply(3, "Hello", call(n=1)))
    )
    assert [(draft.attempt, draft.seq) for draft in history.at().drafts] == [(1, 3)]
    assert codes(history) == ["block-not-allowed", "unfinished-turn"]


def test_a_mutation_names_the_reply_the_block_and_the_field():
    said = read(lines(FIRST, reply(3, "Hel", call(n=2)))).findings[0].message
    assert all(part in said for part in ("Partial 3", "call_1", "input.n: 1 → 2"))


def test_finals_become_messages_in_arrival_order():
    last = read(lines(FIRST, reply(None, "B", delivery="d2"), FINAL | {"stop_reason": "cut"})).at()
    assert [(m.sequence, m.id, m.text) for m in last.messages] == [
        (1, "d2", "B"),
        (2, "d1", "Hello"),
    ]
    assert [(t.status, t.stop_reason) for t in last.turns] == [
        ("completed", None),
        ("completed", "cut"),
    ]
    assert last.drafts == []


def test_wrapped_lines_keep_their_time():
    history = read(lines({"time": at(1), "body": FIRST}, {"time": at(9), "body": FINAL}))
    assert history.at("+5s").drafts[0].seq == 2
    assert history.at().turns[0].duration.total_seconds() == 8


def test_draft_diffs_match_blocks_by_identity():
    second = reply(1, call("call_2"), "Hello", call(n=2), attempt=2)
    history = read(lines(FIRST, second, reply(None, "Hello", attempt=2)))
    changes = rs.diff(history.at(1), history.at(2)).changes
    assert [c.change for c in changes if c.subject == "draft"] == ["grew", "changed", "added"]
    assert [str(field) for field in changes[1].fields] == ["input.n: 1 → 2"]
    assert "final: tool_use lookup removed" in str(rs.diff(history.at(2), history.at(3)))


@pytest.mark.parametrize("seed", range(50))
def test_lost_repeated_and_reordered_partials_leave_the_newest(seed):
    chance = random.Random(seed)
    valid = [reply(n, "word " * n, *(call(f"c{i}") for i in range(n // 3))) for n in range(1, 15)]
    arrived = chance.choices(valid, k=chance.randint(1, 25))
    history = read(lines(*arrived))
    assert codes(history, "error", "warning") == []
    assert history.at().drafts[0].content == max(arrived, key=lambda body: body["seq"])["blocks"]


@pytest.mark.parametrize("seed", range(30))
def test_every_exported_log_passes_check(seed, out):
    history = generated(seed, 8, seed % 3 + 1)
    rs.export(history, "replies", out)
    exported = rs.load(out)
    assert codes(exported) == []
    assert [turn.id for turn in exported.at().turns] == [turn.id for turn in history.at().turns]
    assert exported.at().all_drafts


def test_a_mutated_copy_beside_the_original_is_a_mutation():
    original, copy = call(city="Oslo"), call(city="Bergen")
    for second in ([original, copy], [copy, original]):
        history = read(lines(reply(1, original), reply(2, *second)))
        assert codes(history, "error") == ["block-mutated"]
    assert codes(read(lines(reply(1, original), reply(2, original, original))), "error") == []
