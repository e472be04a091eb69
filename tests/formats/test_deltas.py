import json
import random

import pytest
from helpers import at, begun, codes, fragment, read, shown, sse

from replayscope.dialects.nvoken.deltas import DELTAS


def frame_by_frame(runs):
    return [
        (run.turn_id, run.attempt, run.slot, run.index, run.kind, *each)
        for run in runs
        for each in zip(run.fragments, run.emitted, run.offsets, strict=True)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_deltas_read_together_as_they_do_alone_in_any_order_of_fields(seed):
    chance, reader = random.Random(seed), DELTAS["message.delta"]
    names = list(fragment("", 0, emitted_at=None))
    if seed % 2:
        names.insert(chance.randrange(len(names)), names.pop(chance.randrange(len(names))))
    payloads, preview = [], {}
    for number in range(60):
        if chance.random() < 0.2:
            preview = {"message_id": chance.choice("ab"), "attempt": chance.choice([1, 2])}
        words = chance.choice(["a", '"delta":', "é}\n{", ""])
        payload = fragment(words, number // 2, emitted_at=at(number // 3)) | preview
        payloads.append(json.dumps({name: payload[name] for name in names}).encode())
    alone = [run for payload in payloads for run in reader.runs([payload])]
    assert frame_by_frame(reader.runs(payloads)) == frame_by_frame(alone)


@pytest.mark.parametrize("damage", [b'"delta": "c"}', b'%s {"delta": "x"}', b"%s,"])
def test_damage_inside_a_run_costs_one_frame(damage):
    whole = json.dumps(fragment("c")).encode()
    data = sse(begun(), *map(fragment, "abcde")).replace(whole, damage.replace(b"%s", whole))
    history = read(data)
    assert (len(history), shown(history)) == (6, ["abde"])
    assert codes(history, "error") == ["unreadable-frame"]
    assert "line 11" in history.findings[0].message


def test_an_empty_event_inside_a_run_is_no_frame():
    empty = b"event: message.delta\ndata: \n\n"
    history = read(sse(begun(), fragment("a")) + empty + sse(*map(fragment, "bc")))
    assert (len(history), shown(history)) == (4, ["abc"])
