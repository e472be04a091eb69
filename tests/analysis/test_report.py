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
    result,
    text,
    update,
)

import replayscope as rs
from replayscope.capture.notes import Annotation, add_note

INCIDENT = SAMPLES / "refund-incident.jsonl"
FIRST_SCREEN = """() => [...document.querySelectorAll("p, td, .rs-text")]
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
        "a higher attempt began",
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
        source, tmp_path / "r.md", start="turn:1", end="turn:2", compare=SAMPLES / "refund-good.sse"
    )
    page = (tmp_path / "r.md").read_text("utf-8")
    assert all(
        part in page
        for part in ("Refund issued", "First divergence", r"Ask [email-1] ![x\](y)")
    )
    conversation = page.split("## Conversation")[1]
    assert "cracked" not in conversation and "just told me" not in conversation
    assert "1 secret replaced" in page


def test_it_says_what_a_drain_could_not_have_seen_and_when_rules_were_broken(tmp_path):
    rs.report(SAMPLES / "drained.json", tmp_path / "d.md")
    rs.report(SAMPLES / "replies-broken.jsonl", tmp_path / "b.md")
    assert "It has no previews" in (tmp_path / "d.md").read_text("utf-8")
    assert "The protocol was broken: block-dropped" in (tmp_path / "b.md").read_text("utf-8")


def markdown(source, tmp_path):
    return rs.report(source, tmp_path / "r.md").path.read_text("utf-8")


def test_the_headline_names_a_hung_call_and_a_cut_off_turn(tmp_path):
    hung = markdown(SAMPLES / "hung-tool.sse", tmp_path)
    assert "1 tool call had no result yet at the end." in hung and "| still open |" in hung
    assert "went at frame 9" in hung and "shown until frame 9" in hung
    cut = markdown(SAMPLES / "anthropic-cut-off.sse", tmp_path)
    assert "**1 turn ended incomplete.**" in cut
    assert cut.rindex("I will print it.") < cut.index("it was cut off")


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
