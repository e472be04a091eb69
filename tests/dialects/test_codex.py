"""Codex rollouts: each thing once, each token once, and all the files of a session."""

import os
import shutil

import pytest
from helpers import AGENTS, SAMPLES, at, codes, eventually, lines, needs_shared, read, run

import replayscope as rs
from replayscope.api.folder_board import FolderSessions

CODEX = AGENTS / "codex"
ROOT, CHILD = "01900000-0000-7000-8000-000000000001", "01900000-5000-7000-8000-000000000002"


def spent(usages):
    usages = list(filter(None, usages))
    return tuple(
        sum(v for each in usages for k, v in each.items() if k.endswith(end))
        for end in ("input_tokens", "output_tokens")
    )


def tokens(history):
    return spent(turn.usage for turn in history.at().turns)


def talk(history):
    return [m.text for m in history.at().messages if m.text and m.label is None]


def statuses(history):
    return [turn.status for turn in history.at().turns]


def line(kind, **payload):
    return {"type": kind, "payload": payload}


def told(kind, **fields):
    return line("event_msg", type=kind, **fields)


def item(role, text):
    return line(
        "response_item", type="message", role=role, content=[{"type": "input_text", "text": text}]
    )


def counted(total, last):
    usage = {
        f"{name}_token_usage": {"input_tokens": n, "output_tokens": n // 10}
        for name, n in (("total", total), ("last", last))
    }
    return told("token_count", info=usage)


def turn(name, prompt, *work, answer="Done."):
    asked = [
        told("task_started", turn_id=name),
        item("user", prompt),
        told("user_message", message=prompt),
    ]
    return [
        *asked,
        *work,
        item("assistant", answer),
        told("task_complete", last_agent_message=answer),
    ]


def call(name, output, call_id="c"):
    asked = line("response_item", type="function_call", name=name, arguments="{}", call_id=call_id)
    return [
        asked,
        line("response_item", type="function_call_output", call_id=call_id, output=output),
    ]


def rollout(*rows, id=ROOT, second=0, ordinal=0, **meta):
    rows = [line("session_meta", id=id, **meta), *rows]
    return lines(
        *({"timestamp": at(second + n), "ordinal": ordinal + n} | row for n, row in enumerate(rows))
    )


@needs_shared
@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("v0.66-two-turns.jsonl", (26_740, 408)),
        ("v0.120-rollback-compaction.jsonl", (7_400, 206)),
        ("v0.120-fork.jsonl", (800, 7)),
        ("v0.177-parent.jsonl", (8_700, 202)),
        ("v0.177-sub-agent.jsonl", (300, 5)),
        ("v0.177-fork.jsonl.zst", (1_650, 14)),
    ],
)
def test_a_capture_alone_counts_its_own_tokens(name, own, tmp_path):
    history = rs.load(shutil.copy(CODEX / name, tmp_path))
    assert tokens(history) == own
    assert codes(history, "error", "warning") == []
    assert ("sub-agent-missing" in codes(history)) == ("parent" in name)


@needs_shared
def test_a_folder_counts_every_token_once():
    scan = rs.scan(CODEX)
    assert len(scan) == 5
    assert spent(
        scan.table("turns").collect().select("^.*put_tokens$").fill_null(0).to_dicts()
    ) == (45_590, 842)


@needs_shared
def test_a_sub_agent_is_a_thread_without_its_copied_history():
    history = rs.load(CODEX / "v0.177-parent.jsonl")
    _, child = history.at().threads
    assert [
        m.text for m in history.at().messages if m.thread_id == child.id and m.role == "assistant"
    ] == ["It has one row."]
    assert child.call_id == "call_38ebbc430ce7366339a579f2" and tokens(history) == (9_000, 207)
    assert statuses(history) == ["completed", "completed", "failed", "completed", "completed"]
    calls = history.table("tool_calls")["name", "status"].rows()
    assert calls[:3] == [
        ("exec", "finished"),
        ("apply_patch", "finished"),
        ("exec_command", "failed"),
    ]


@needs_shared
def test_doubled_lines_show_once_and_a_rollback_withdraws():
    path = CODEX / "v0.120-rollback-compaction.jsonl"
    assert talk(history := rs.load(path)) == [
        "Add a prices file.", "I will add it with a patch.", "Added prices.csv. There is no stock file.",
        "Sort the file.", "List the drinks slowly.", "Starting the list.", "What does tea cost?", "Tea costs 3.",
    ]  # fmt: skip
    assert statuses(history) == [*["completed"] * 3, "failed", "cancelled", "completed"]
    assert codes(history) == ["messages-withdrawn"] and len(history.at().compactions) == 1
    shown = run("show", path).stdout
    assert (
        "apply_patch prices.csv +1 −0" in shown
        and "exit code 1" in shown
        and "Chunk ID" not in shown
    )


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\n", "failed"),
        ("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 2", "finished"),
        ("Chunk ID: a\nWall time: 1 seconds\nProcess exited with code -9\nOutput:\n", "failed"),
        ("Chunk ID: a\nWall time: 1 seconds\nProcess running with session ID 1\nOutput:\nProcess exited with code 1", "finished"),
        ('{"output": "", "metadata": {"exit_code": 1}}', "failed"),
        ('{"output": "{\\"exit_code\\": 1}", "metadata": {"exit_code": 0}}', "finished"),
        ([{"type": "input_text", "text": '{"exit_code": 1}'}], "failed"),
        ("apply_patch verification failed: no such line", "failed"),
    ],
)  # fmt: skip
def test_a_call_fails_by_its_exit_code_and_not_by_what_it_printed(output, status):
    history = read(rollout(*turn("t", "Go.", *call("shell", output))))
    assert history.table("tool_calls")["status"].to_list() == [status]


def test_the_twin_of_a_direct_call_is_no_second_call():
    asked, answered = call("exec_command", "ok")
    twin = told("item_completed", item={"type": "CommandExecution", "id": "c", "command": ["ls"]})
    assert len(read(rollout(*turn("t", "Go.", asked, twin, answered))).table("tool_calls")) == 1


def test_only_a_twin_makes_a_prompt_whichever_comes_first():
    warning, typed = item("user", "Warning: use the patch tool."), "<b>Why</b> is this bold?"
    early = [
        told("user_message", message=typed),
        item("user", "<environment_context/>"),
        item("user", typed),
    ]
    assert talk(read(rollout(*turn("t", "Go.", warning, *early)))) == ["Go.", typed, "Done."]


def test_equal_calls_both_count_repeats_do_not_and_an_overflow_fails_the_turn():
    full = [*turn("u", "More.")[:3], counted(0, 0), told("task_complete")]
    first = turn("t", "Go.", counted(100, 100), counted(100, 100), counted(200, 100))
    history = read(rollout(*first, *full, *turn("v", "Again.", counted(50, 50))))
    assert tokens(history) == (250, 25)
    assert [t.error and t.error["code"] for t in history.at().turns] == [
        None,
        "context_window_exceeded",
        None,
    ]


def test_the_totals_that_a_fork_inherits_are_no_call():
    failed = [
        *turn("t", "Go.")[:3],
        counted(900, 300),
        told("task_complete", error={"message": "no"}),
    ]
    answered = turn("u", "Go.", item("assistant", "On it."), counted(1000, 100))
    assert tokens(read(rollout(*failed, *answered, forked_from_id="p", history_base={}))) == (
        100,
        10,
    )


def test_the_oldest_layout_has_bare_items():
    rows = [
        item("user", "<environment_context/>"),
        item("user", "Go."),
        *call("shell", "ok"),
        item("assistant", "Done."),
    ]
    history = read(
        lines(
            {"id": ROOT, "timestamp": at(0)},
            {"record_type": "state"},
            *(r["payload"] for r in rows),
        )
    )
    assert (history.session_id, talk(history), statuses(history), codes(history)) == (
        ROOT,
        ["Go.", "Done."],
        ["completed"],
        [],
    )


def test_joined_logs_are_two_sessions_and_a_fork_is_one(write):
    first = turn("01900000-1000-7000-8000-000000000000", "One.", counted(100, 100))
    own = turn("01900000-6000-7000-8000-000000000000", "Two.", counted(150, 50))
    fork = rollout(line("session_meta", id=ROOT), *first, *own, id=CHILD, forked_from_id=ROOT)
    histories = rs.load_all(write(rollout(*first) + fork))
    assert [(h.session_id, tokens(h)) for h in histories] == [(ROOT, (100, 10)), (CHILD, (50, 5))]


def saved(folder, day, name, data):
    path = folder / "2024" / "06" / day / f"rollout-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_a_sub_agent_is_found_in_the_folder_of_a_later_day(tmp_path):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": ROOT}}}
    spawn = call("spawn_agent", f'{{"agent_id": "{CHILD}"}}')
    parent = saved(
        tmp_path, "10", "a", rollout(*turn("t", "Go.", *spawn, *[counted(100, 100)] * 20))
    )
    work = [
        item("assistant", "Hm."),
        counted(150, 50),
        told("task_complete", error={"message": "no"}),
    ]
    saved(
        tmp_path,
        "11",
        "b",
        rollout(*turn("c", "Count.")[:3], *work, id=CHILD, second=6, source=source),
    )
    history = rs.load(parent)
    assert [(t.id, t.call_id) for t in history.at().threads][1:] == [(CHILD, "c")]
    assert (tokens(history), codes(history), len(rs.scan(tmp_path))) == (
        (150, 15),
        ["sub-agent-failed"],
        1,
    )


def test_a_rollback_into_another_file_is_one_session_from_either_file(tmp_path):
    kept, undone = turn("t", "One.", counted(100, 100)), turn("u", "Two.", counted(300, 200))
    first = saved(tmp_path, "10", "a", rollout(*kept, *undone))
    base, again = len(kept) + 1, turn("v", "Three.", item("assistant", "So."), counted(150, 50))
    second = saved(
        tmp_path,
        "20",
        f"b-{ROOT}",
        rollout(*again, second=60, ordinal=base, history_base={"end_ordinal_exclusive": base}),
    )
    shutil.copy(first, first.with_suffix(".jsonl.zst"))  # A plain twin wins.
    os.utime(first, (0, 0))
    for history in map(rs.load, (first, second)):
        assert talk(history) == ["One.", "Done.", "Three.", "So.", "Done."]
        assert (tokens(history), codes(history)) == ((350, 35), ["messages-withdrawn"])
    assert rs.scan(tmp_path).table("turns").collect()["input_tokens"].sum() == 350


def test_the_report_sets_a_rolled_back_answer_against_nothing(tmp_path):
    page = rs.report(SAMPLES / "codex.jsonl", tmp_path / "report.md").path.read_text()
    assert "Are you sure?" in (vanished := page.partition("## Shown")[2].partition("\n## ")[0])
    assert "Half of the adult fare" not in vanished


def test_show_lists_the_files_that_were_changed():
    listed = run("show", SAMPLES / "codex.jsonl", "--changes", "--full").stdout
    assert "fares.py  +1 −1 · 1 edit" in listed and "+ CHILD = 0.5" in listed


def test_a_folders_board_notices_a_sub_agent_at_work_while_its_parent_waits(tmp_path):
    saved(tmp_path, "10", "a", rollout(*turn("t", "Go.")[:3]))
    board = FolderSessions([str(tmp_path)])
    board.start()
    try:
        (before,) = eventually(board.rows)
        source = {"subagent": {"thread_spawn": {"parent_thread_id": ROOT}}}
        failed = turn("c", "Count.", *call("shell", "Exit code: 1\n"))
        saved(tmp_path, "10", "b", rollout(*failed, id=CHILD, second=9, source=source))
        eventually(lambda: [row.failed_tools for row in board.rows()] == [1])
        assert before.failed_tools == 0
    finally:
        board.stop()


@needs_shared
def test_statistics_give_a_sub_agent_its_own_tokens_and_a_fork_its_copied_calls():
    by_thread = rs.scan(CODEX / "v0.177-parent.jsonl").stats("thread")
    assert sorted(each["output_tokens"] for each in by_thread.values()) == [5, 202]
    (fork,) = rs.scan(CODEX / "v0.120-fork.jsonl").stats("session_id").values()
    assert sum(tool["calls"] for tool in fork["tools"]) == 4
