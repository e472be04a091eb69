import re

import pytest
from helpers import (
    CONTROLS,
    HOSTILE,
    SAMPLES,
    begun,
    call,
    change,
    delta,
    fold,
    generated,
    message,
    read,
    recorded,
    result,
    sse,
    text,
    update,
)
from traffic import anthropic_stream, chunk

import replayscope as rs
from replayscope.capture.notes import Annotation, add_note

INCIDENT = SAMPLES / "refund-incident.jsonl"
FIRST_SCREEN = """() => [...document.querySelectorAll("p, li, td, .rs-text")]
    .filter(each => each.getBoundingClientRect().bottom < innerHeight)
    .map(each => each.innerText).join("\\n")"""
DEAD_LINKS = """() => [...document.links].filter(a => !document.getElementById(a.hash.slice(1)))
    .map(a => a.hash)"""


def test_the_first_screen_answers_the_question_with_no_request(browser_page, tmp_path):
    path, requests = tmp_path / "report.html", []
    rs.report(INCIDENT, path)
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(path.as_uri())
    seen = browser_page.evaluate(FIRST_SCREEN)
    for answer in (
        "Done. Refund issued: $84.00",
        "On screen from 14:02:0",
        "because the agent started over",
        "Sorry, no refund was issued",
        "payment gateway timed out",
        "No rule of the protocol was broken",
    ):
        assert answer in seen
    assert requests == [path.as_uri()]
    assert browser_page.evaluate(DEAD_LINKS) == []


def test_markup_in_a_transcript_stays_text(browser_page, tmp_path):
    markup = HOSTILE + "<img src=x onerror=\"document.title='ran'\">"
    rows = [
        message(2, content=[text(markup), call(markup, markup)]),
        message(3, "tool", [result(markup, markup, is_error=True)]),
    ]
    history = fold(
        begun(),
        delta(markup),
        delta("x", 2),
        update(*rows, change(3, "failed", error={"message": markup})),
    )
    rs.report(history, tmp_path / "r.html", compare=generated(1, 1))
    browser_page.goto((tmp_path / "r.html").as_uri())
    assert browser_page.locator("img, script").count() == 0
    body = browser_page.text_content("body")
    assert "<b>x</b> </script><!--" in body and not set(CONTROLS) & set(body)


def test_markdown_with_a_window_a_comparison_and_notes(write, tmp_path):
    source = write(INCIDENT.read_bytes())
    add_note(str(source), Annotation(41, "Ask kim@example.com ![x](y)"))
    rs.report(
        source, tmp_path / "r.md", start="turn:2", end="turn:2", compare=SAMPLES / "refund-good.sse"
    )
    page = (tmp_path / "r.md").read_text("utf-8")
    assert all(
        part in page for part in ("Refund issued", "First divergence", r"Ask [email-1] ![x\](y)")
    )
    conversation = page.split("## Conversation")[1]
    assert "cracked" not in conversation and "just told me" not in conversation
    assert "1 secret replaced" in page


def test_it_says_what_a_drain_could_not_have_seen_and_when_rules_were_broken(tmp_path):
    rs.report(SAMPLES / "drained.json", tmp_path / "d.md")
    rs.report(SAMPLES / "replies-broken.jsonl", tmp_path / "b.md")
    assert "It has no previews" in (tmp_path / "d.md").read_text("utf-8")
    assert "9 frames broke the protocol." in (tmp_path / "b.md").read_text("utf-8")


def markdown(source, tmp_path):
    return rs.report(source, tmp_path / "r.md").path.read_text("utf-8")


def test_the_headline_names_a_hung_call_and_a_cut_off_turn(tmp_path):
    hung = markdown(SAMPLES / "hung-tool.sse", tmp_path)
    assert "1 tool call had no result." in hung and "| still open |" in hung
    assert "vanished because the server reset the stream" in hung
    cut = markdown(SAMPLES / "anthropic-cut-off.sse", tmp_path)
    assert "the turn ended incomplete: it reached the limit of tokens" in cut
    assert cut.rindex("I will print it.") < cut.rindex("it was cut off")


def test_text_that_grew_across_a_gap_is_not_quoted_as_certain(tmp_path):
    closing = {"type": "stream.end", "reason": "rotate"}
    history = fold(begun(), delta("One. "), closing, delta("Three."), update(change(3, "failed")))
    assert "fragments may be missing or repeated" in markdown(history, tmp_path)
    assert "missing or repeated" not in markdown(INCIDENT, tmp_path)


def test_a_message_in_parts_has_the_times_of_its_parts(tmp_path):
    log = SAMPLES / "claude-code.jsonl"
    report, call = markdown(log, tmp_path), rs.load(log).table("tool_calls").row(0, named=True)
    assert call["latency"].total_seconds() == 2 and "Bash** `make test` · failed · 2.0 s" in report
    assert report.count("turn 1 running") == 1 and "assistant: Bash" in report


def test_a_window_keeps_a_late_status_of_a_turn_that_ended_before_it(tmp_path):
    history = fold(begun(), update(change(3, "completed")), update(change(4, "failed")))
    rs.report(history, tmp_path / "r.md", start=2)
    assert "turn 1 failed" in (tmp_path / "r.md").read_text("utf-8")


def test_lost_text_is_dated_by_its_own_end_and_not_by_later_thinking():
    resync = {"type": "stream.resync", "invocation_id": "t1"}
    thought = delta("Hm.") | {"type": "thinking.delta", "thinking": "Hm."}
    history = fold(begun(), delta("One."), resync, thought, update(change(3, "failed")))
    assert any("shown until frame 3 " in finding.message for finding in history.findings)


def test_the_end_of_a_long_block_is_kept_and_an_answer_is_whole(tmp_path):
    steps, answer = (
        "".join(f"step {n}\n" for n in range(600)),
        "word " * 30_000 + "middle " + "x " * 30_000,
    )
    rows = [
        message(1, content=[call(command="make")]),
        message(2, "tool", [result(content=steps + "FATAL: disk", is_error=True)]),
    ]
    history = fold(update(*rows, message(3, content=answer)))
    for name in ("r.html", "r.md"):
        short, full = (
            rs.report(history, tmp_path / name, full=wanted).path.read_text("utf-8")
            for wanted in (False, True)
        )
        assert short.count("FATAL: disk") == 4 and "step 0\n" in short and "middle" in short
        assert ("step 300" in short, "step 300" in full, "401 more lines" in short) == (
            False,
            True,
            True,
        )


DONE = update(message(2), change(3, "completed"))
CLEAN = "Every turn ended well, and nothing is missing."


@pytest.mark.parametrize(
    "data",
    [
        sse(begun(), delta("Half an ans")),
        sse(begun(), DONE, delta("a"))[:-9],
        sse(begun(), DONE) + b"data: {oops\n\n",
        sse(begun(), update(change(3, "cancelled"))),
        sse(begun(), update(change(3, "completed", stop_reason="interrupted"))),
        sse(begun(), DONE, update(message(5, turn="b"), change(1, "completed", "b"))),
        sse(update(message(1))),
        sse(update(message(41), change(1, "completed"))),
        recorded((0, "connected"), (1, begun()), (2, DONE), (3, "disconnected")),
        recorded(
            (0, "connected"), (1, begun()), (2, "disconnected"), (900, "connected"), (901, DONE)
        ),
        sse(chunk(refusal="No"), chunk("stop")),
        anthropic_stream("Half").partition(b"event: content_block_stop")[0],
    ],
)
def test_green_means_that_all_ended_well_and_nothing_is_missing(data, tmp_path):
    assert CLEAN not in markdown(read(data), tmp_path)
    assert CLEAN in markdown(fold(begun(), DONE), tmp_path)


def test_tokens_costs_dates_and_clocks(tmp_path):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 9000, "output_tokens": 5}
    usage["estimated_cost"] = {"total": 0.0045, "currency": "EUR"}
    later = change(3, "completed", usage=usage, occurred_at="2026-03-07T01:00:00Z")
    page = markdown(fold(begun(), update(message(2), later)), tmp_path)
    assert all(part in page for part in ("9,002 / 5", "0.0045 EUR", "| 2026-03-07 01:00:00.000 |"))
    page = markdown(INCIDENT, tmp_path)
    assert "when the recorder received" in page and set(re.findall(r"14:02:12\.\d+", page)) == {
        "14:02:12.974"
    }


def test_failed_calls_are_in_time_order(tmp_path):
    asked = message(1, content=[call("a", "slow"), call("b", "quick")])
    told = (
        update(message(n, "tool", [result(id, is_error=True)])) for n, id in ((2, "b"), (3, "a"))
    )
    page = markdown(fold(update(asked), *told), tmp_path).split("## Failed or open")[1]
    assert page.index("quick") < page.index("slow")


def test_it_does_not_deny_results_that_it_shows(tmp_path):
    asked = call("s1", "search") | {"type": "server_tool_use"}
    got = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
    assert "some are missing" not in markdown(read(anthropic_stream(asked, got)), tmp_path)
    assert "some are missing" in markdown(SAMPLES / "openai-chat.sse", tmp_path)


@pytest.mark.parametrize(
    ("options", "is_shown"), [({}, False), ({"images": True}, True), ({"redact": False}, True)]
)
def test_a_redacted_report_leaves_images_out_and_says_so(options, is_shown, tmp_path):
    page = rs.report(
        SAMPLES / "coding-session.jsonl", tmp_path / "r.html", **options
    ).path.read_text("utf-8")
    assert ("iVBORw0K" in page, "images are left out" in page) == (is_shown, not is_shown)


def test_a_comparison_names_its_files_and_what_vanished(tmp_path):
    rs.report(SAMPLES / "refund-good.sse", tmp_path / "r.md", compare=INCIDENT)
    page = (tmp_path / "r.md").read_text("utf-8").split("## Compared with")[1]
    assert "In refund-incident.jsonl, turn 2, “Done. Refund issued" in page
    assert "only in refund-incident.jsonl" in page and "refund-good.sse:" in page


def test_a_common_failure_does_not_hide_a_rare_one(tmp_path):
    outputs = ["FATAL: table dropped", *["No matches"] * 9]
    rows = [message(1, content=[call(f"c{n}") for n in range(10)])]
    rows += (
        message(n + 2, "tool", [result(f"c{n}", s, is_error=True)]) for n, s in enumerate(outputs)
    )
    assert "FATAL" in markdown(fold(*map(update, rows)), tmp_path).split("##")[0]
