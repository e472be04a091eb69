import json
from datetime import timedelta

import pytest
from helpers import at, call, codes, lines, read, result, run, text
from logs import Log

import replayscope as rs
from replayscope.capture.notes import read_notes
from replayscope.present.conversation.conversation import Conversation


def said(history):
    return [message.text for message in history.at().messages if message.text]


def outcomes(history):
    return [(turn.status, turn.tokens("output_tokens")) for turn in history.at().turns]


def delegating():
    parent = Log().user("Find it").model(call("start", "Agent", prompt="Look", description="Scout"))
    agent = Log(agent="a1", second=2).user("Look").model(call("grep", "Grep"), 100)
    agent.user([result("grep", is_error=True)]).model("Not here", 200)
    parent.second = 10
    parent.user([result("start")], toolUseResult={"agentId": "a1"}).model("It is gone")
    return parent, agent


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    _, agent = (log.save(folder) for log in delegating())
    agent.with_name("agent-a1.meta.json").write_text('{"agentType": "Explore"}')
    (folder / "empty.jsonl").touch()
    (folder / "title.jsonl").write_bytes(
        lines({"type": "summary", "summary": "T", "leafUuid": "x"})
    )
    return folder


def test_a_session_is_all_of_its_files(project):
    history, scan = rs.load(project / "s1.jsonl"), rs.scan(project)
    counts = ("messages", "tool_calls", "tool_errors", "turns", "output_tokens")
    assert history.table("sessions").select(counts).rows() == [(8, 2, 1, 1, 310)]
    assert scan.table("sessions").select(counts).collect().rows() == [(8, 2, 1, 1, 310)]
    names = ("thread_id", "parent_thread_id", "call_id", "title", "output_tokens")
    assert history.table("threads").select(names).rows() == [
        ("main", None, None, None, 10),
        ("a1", "main", "start", "Scout", 300),
    ]
    assert (scan.errors, history.findings, run("stats", project).returncode) == ([], [], 0)
    assert "  │ ✗ Grep  failed" in str(history.at())


def test_a_call_is_not_open_once_its_sub_agent_has_reported(tmp_path):
    parent, agent = delegating()
    del parent.rows[-1], agent.rows[2:]
    parent.rows[-1]["timestamp"] = at(600)
    agent.save(tmp_path)
    assert codes(rs.load(parent.save(tmp_path))) == ["unfinished-turn"]


def test_an_export_keeps_the_threads(project, out):
    rs.export(project / "s1.jsonl", "recording", out)
    assert rs.load(out).at().to_json() == rs.load(project / "s1.jsonl").at().to_json()


def test_no_output_replaces_a_sub_agents_log(project):
    log = project / "s1/subagents/agent-a1.jsonl"
    before = log.read_bytes()
    assert run("report", project / "s1.jsonl", "-o", log, "--force").returncode == 2
    assert log.read_bytes() == before


def test_a_note_from_before_sub_agents_were_read_stays_at_its_line(project):
    (project / "s1.jsonl.notes.json").write_text('[{"frame": 3, "text": "It is back"}]')
    history = rs.load(project / "s1.jsonl")
    (note,) = read_notes(history)
    assert history.frame(note.frame).payload["uuid"] == "s1-3"


def test_a_reply_that_another_file_copies_counts_once(tmp_path):
    Log("first").user("Q").model("A", 100, id="m1").save(tmp_path)
    Log("fork").user("Q").model("A", 100, id="m1").user("More").model("B", 7).save(tmp_path)
    sessions = rs.scan(tmp_path).table("sessions").collect()
    assert dict(sessions["session_id", "output_tokens"].rows()) == {"first": 100, "fork": 7}


ATTACHED = {"type": "queued_command", "prompt": "Wait"}


@pytest.mark.parametrize(
    "records",
    [
        lambda log: log.queue("enqueue", content="Wait").queue("remove"),
        lambda log: log.line("attachment", attachment=ATTACHED),
        lambda log: log.queue("enqueue", content="Wait").queue("remove").line("attachment", attachment=ATTACHED),
        lambda log: log.queue("enqueue", content="Wait").line("attachment", attachment=ATTACHED).queue("remove"),
        lambda log: log.queue("enqueue", content="Wait").queue("dequeue").user("Wait"),
    ],
)  # fmt: skip
def test_a_queued_prompt_is_shown_once(records):
    log = records(Log().user("Go").model(call()).user([result()])).model("Done")
    assert said(read(bytes(log))) == ["Go", "Wait", "Done"]


def test_each_model_gets_its_own_tokens(tmp_path):
    log = Log().user("Go").model(call(), 900).user([result()]).model("Done", 10, model="model-b")
    by_model = rs.scan(log.save(tmp_path)).stats(by="served_model")
    assert {name: each["output_tokens"] for name, each in by_model.items()} == {
        "model-a": 900,
        "model-b": 10,
    }


def test_a_command_that_sets_the_model_to_work_is_a_turn():
    log = Log().user("Hi").model("Hello").user("<command-name>/review</command-name>")
    log.user("How to review", isMeta=True).model(call(), 50).user([result()])
    log.model("API Error", 0, model="<synthetic>", isApiErrorMessage=True)
    assert outcomes(read(bytes(log))) == [("completed", 5), ("failed", 50)]


def test_a_notification_wakes_the_agent():
    log = Log().user("Build").model("Started").user("<task-notification>").model(call())
    history = read(bytes(log))
    assert outcomes(history) == [("completed", 5), ("running", 5)]
    (finding,) = history.findings
    assert finding.code == "unfinished-turn" and "drain" not in finding.advice


def test_lines_that_no_model_worked_on_are_no_turn():
    log = Log().user("Caveat", isMeta=True).user("<command-name>/clear</command-name>")
    log.second = 3000
    log.user("Hi").model("Hello").model("No response requested.", 0, model="<synthetic>")
    assert [turn.duration for turn in read(bytes(log)).at().turns] == [timedelta(seconds=1)]


def test_a_rewind_withdraws_messages_and_their_tokens_stay_spent():
    log = Log().user("Start").model("Ready").user("Use red").model("Red")
    history = read(bytes(log.user("Use blue", parentUuid="s1-2").model("Blue")))
    assert said(history) == ["Start", "Ready", "Use blue", "Blue"]
    assert [message.text for message in history.at(4).messages][2:] == ["Use red", "Red"]
    assert [(f.frame, f.code) for f in history.findings] == [(5, "messages-withdrawn")]
    assert history.table("messages")["withdrawn_frame"].to_list() == [None, None, 5, 5, None, None]
    assert history.table("sessions")["output_tokens"].item() == 15
    assert "2 messages withdrawn" in str(history.at())
    shown = Conversation(history, history.at(), discarded=True).entries(2)
    assert [entry.title for entry in shown] == [
        "Turn 2", "2 messages withdrawn", "withdrawn user", "withdrawn assistant", "Turn 3", "user", "assistant"
    ]  # fmt: skip
    assert "withdrawn" in str(rs.diff(history.at(4), history.at()))
    assert [hit.text for hit in history.search("type:withdrawn")] == ["Use red", "Red"]


@pytest.mark.parametrize("reason", ["max_tokens", "refusal"])
def test_a_stop_that_is_no_clean_end(reason):
    (turn,) = read(bytes(Log().user("Q").model("Half", stop=reason))).at().turns
    assert (turn.status, turn.stop_reason) == ("incomplete", reason)


def test_a_block_is_found_at_the_frame_that_brought_it():
    log = Log().user("Go").model("Running", id="m", stop="tool_use").model(call(run="make"), id="m")
    history = read(bytes(log))
    assert [hit.frame for hit in history.search("make")] == [3]
    assert [len(history.at(n).messages[1].content) for n in (2, 3)] == [1, 2]
    assert outcomes(history) == [("running", 5)]


def test_a_compaction_in_a_log_is_paid_for():
    steps = [{"type": "compaction", "input_tokens": 900, "output_tokens": 30}]
    log = Log().user("Q").model("A", usage={"iterations": steps})
    assert outcomes(read(bytes(log))) == [("completed", 35)]


def test_stream_json_ends_at_its_result():
    usage = {"input_tokens": 10, "output_tokens": 1}
    answer = {"id": "m", "model": "model-a", "content": [text("Done")], "usage": usage}
    totals = {"usage": usage | {"output_tokens": 180}, "total_cost_usd": 0.04}
    rows = [
        {"type": "system", "subtype": "init"},
        {"type": "assistant", "message": answer},
        {"type": "result", "subtype": "success", "result": "Done", **totals},
    ]
    rows = [row | {"session_id": "s1"} for row in rows]
    for data in (lines(*rows), json.dumps(rows).encode(), lines(rows[-1])):
        history = read(data)
        assert (outcomes(history), said(history)) == ([("completed", 180)], ["Done"])
        assert (history.at().turns[0].cost, codes(history)) == (0.04, [])


def test_stream_json_gives_each_model_and_each_run_its_own(write):
    def ending(out, **totals):
        by_model = {m: {"outputTokens": n, "costUSD": n / 100} for m, n in totals.items()}
        told = {"usage": {"output_tokens": out}, "modelUsage": by_model}
        return {
            "type": "result",
            "session_id": "s1",
            "total_cost_usd": sum(totals.values()) / 100,
            **told,
        }

    path = write(
        lines(ending(20, big=20, small=5), ending(10, big=30, small=5), ending(40, big=40))
    )
    by_model = rs.scan(path).stats(by="served_model")
    assert {m: (each["output_tokens"], round(each["cost"], 2)) for m, each in by_model.items()} == {
        "big": (70, 0.7),
        "small": (5, 0.05),
    }


def test_a_sub_agent_that_failed_or_whose_log_is_missing(tmp_path):
    parent, agent = delegating()
    parent.rows[2]["toolUseResult"]["status"] = "completed"
    assert codes(rs.load(parent.save(tmp_path))) == ["sub-agent-missing"]
    agent.rows[-1]["message"]["stop_reason"] = "max_tokens"
    agent.save(tmp_path)
    assert codes(rs.load(parent.save(tmp_path))) == ["sub-agent-failed"]
