"""Properties of generated sessions with threads, copies and withdrawals."""

import copy
import random

import pytest
from helpers import call, read, result, sse
from logs import Log
from traffic import anthropic_stream, chunk, exchange, har

import replayscope as rs

seeds = pytest.mark.parametrize("seed", range(6))
SPENT = ("input_tokens", "output_tokens")


def conversation(name, chance):
    """Requests, each with its status and reply: some fail first, and some go back."""
    said = []
    for number in range(chance.randint(1, 6)):
        if len(said) > 2 and chance.random() < 0.3:
            del said[-2:]
        said.append(f"{name} asks {number}")
        answer, id = f"{name} answers {number}", f"{name}{number}"
        if chance.random() < 0.3:
            yield said[:], 429, {}
        if name in "ab":
            yield said[:], 200, anthropic_stream(answer, id=id)
        else:
            yield said[:], 200, sse(*(chunk(id=id, content=c) for c in answer), chunk("stop", id))
        said.append(answer)


def traffic(seed, shuffle):
    """The same conversations for a seed, at other times for each shuffle."""
    chance, entries = random.Random(shuffle), []
    for name in "abcd":
        second, path = 0, "/v1/messages" if name in "ab" else "/v1/chat/completions"
        for asked, status, body in conversation(name, random.Random(f"{seed}{name}")):
            second, took = second + chance.randint(1, 9), chance.randint(1, 9)
            entries.append(exchange(asked, body, second, took=took, status=status, path=path))
            second += took
    chance.shuffle(entries)
    return read(har(*entries))


def threads_of(history):
    rows = history.table("messages").partition_by("thread_id")
    return sorted([(m["text"], bool(m["withdrawn_frame"])) for m in t.to_dicts()] for t in rows)


@seeds
def test_any_interleaving_of_exchanges_gives_the_same_threads(seed):
    first, *others = (threads_of(traffic(seed, shuffle)) for shuffle in range(4))
    assert len(first) == 4 and others == [first] * 3
    assert all(len({text[0] for text, _ in thread}) == 1 for thread in first)


def project(seed, folder):
    """Returns each session's log, and the output tokens of all that were not copies."""
    chance, paths, spent = random.Random(seed), [], 0

    def answer(log, block):
        nonlocal spent
        spent += (out := chance.randint(1, 999))
        log.model(block, out)

    for name in ("s1", "s2", "s3"):
        log, ends = Log(name), []
        for turn in range(chance.randint(2, 6)):
            back = {"parentUuid": ends.pop(-2)} if len(ends) > 1 and chance.random() < 0.4 else {}
            log.user(f"Prompt {turn}", **back)
            if chance.random() < 0.6:
                answer(log, call(f"{name}c{turn}", "Agent", prompt=f"Task {turn}"))
                agent = Log(name, f"{name}a{turn}", log.second).user(f"Task {turn}")
                answer(agent, "Found")
                agent.save(folder)
                log.second += 5
                log.user([result(f"{name}c{turn}")])
            answer(log, "Done")
            ends.append(log.last)
        fork = copy.deepcopy(log)
        fork.session = f"{name}-fork"
        for row in fork.rows:
            row["sessionId"] = fork.session
        answer(fork.user("Aside"), "Forked")
        paths += [log.save(folder), fork.save(folder)]
    return paths, spent


def totals(table_of, names, tables):
    return {table_of(name).lazy().select(names).sum().collect().row(0) for name in tables}


@seeds
def test_every_count_sums_alike(seed, tmp_path):
    _, spent = project(seed, tmp_path)
    scan = rs.scan(tmp_path)
    for source in (scan, traffic(seed, 0)):
        assert (
            len(totals(source.table, SPENT, ["model_calls", "threads", "turns", "sessions"])) == 1
        )
        assert (
            len(totals(source.table, ["messages", "tool_calls"], ["threads", "turns", "sessions"]))
            == 1
        )
    assert scan.stats()["output_tokens"] == spent


@seeds
def test_a_scan_equals_loading_its_sessions_in_any_order(seed, tmp_path):
    paths, _ = project(seed, tmp_path)
    files = list(tmp_path.rglob("*.jsonl"))
    random.Random(seed).shuffle(files)
    whole, *others = rs.scan(tmp_path), rs.scan(files), rs.scan([*map(rs.load, paths[::-1])])
    for name in ("sessions", "turns", "threads", "model_calls", "messages", "tool_calls"):
        assert all(
            other.table(name).collect().equals(whole.table(name).collect()) for other in others
        )


@seeds
def test_a_moment_equals_folding_that_many_frames(seed, tmp_path, out):
    paths, _ = project(seed, tmp_path / "project")
    for history in (traffic(seed, 0), rs.load(paths[0])):
        rs.export(history, "recording", out)
        header, *rows = out.read_bytes().splitlines(keepends=True)
        for n in random.Random(seed).sample(range(1, len(rows) + 1), min(len(rows), 25)):
            fresh, then = read(header + b"".join(rows[:n])).at(), history.at(n)
            assert (then.to_json(), then.withdrawn) == (fresh.to_json(), fresh.withdrawn)
            assert then.threads == fresh.threads
