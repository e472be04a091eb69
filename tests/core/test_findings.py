import pytest
from helpers import (
    ROOT,
    begun,
    call,
    change,
    codes,
    delta,
    fold,
    message,
    page,
    read,
    recorded,
    result,
    resync,
    sse,
    update,
)

import replayscope as rs
from replayscope.core.model.findings import CODES

DONE = update(change(9, "completed"))
ASKED = update(message(2, content=[call()]))
ANSWERED = update(message(3, "tool", [result()]))
PLANTED = {
    "unreadable-frame": (2, sse(begun(), update(message(2, content=None)), DONE)),
    "message-rewritten": (2, sse(begun(), update(message(1, "user", "bye")), DONE)),
    "status-after-terminal": (3, sse(begun(), DONE, update(change(10, "running")))),
    "settled-before-message": (3, sse(begun(), DONE, update(message(2)))),
    "cursor-on-preview": (2, sse(("c1", begun()), ("p1", delta("he")), update(message(2)), DONE)),
    "preview-differs": (3, sse(begun(), delta("refunded"), update(message(2)), DONE)),
    "tool-call-unanswered": (3, sse(begun(), update(message(2, content=[call()])), DONE)),
    "orphan-tool-result": (2, sse(begun(), update(message(2, "tool", [result()])), DONE)),
    "stall": (3, recorded((0, "connected"), (1, begun()), (70, DONE))),
    "tool-call-stuck": (3, recorded((0, "connected"), (1, begun()), (2, ASKED), (130, ANSWERED), (131, DONE))),
    "truncated": (2, sse(begun(), DONE, delta("a"))[:-9]),
    "preview-gap": (3, sse(begun(), delta("x"), resync(), update(message(2)), DONE)),
    "preview-discarded": (3, sse(begun(), delta("a"), update(change(3, "failed")))),
    "stale-attempt": (3, sse(begun(), delta("he", 2), delta("x"), update(message(2)), DONE)),
    "sequence-gap": (3, sse(begun(), DONE, update(message(5, turn="b"), change(1, "failed", "b")))),
    "unfinished-turn": (1, sse(begun())),
    "unknown-frame": (2, sse(begun(), {"type": "novel"}, DONE)),
}  # fmt: skip


@pytest.mark.parametrize("code", PLANTED)
def test_a_planted_fault_is_found_at_its_frame_and_alone(code):
    frame, data = PLANTED[code]
    assert [(f.frame, f.code) for f in read(data).findings] == [(frame, code)]


def test_every_code_is_documented_with_its_severity():
    pages = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("findings.md", "replies.md")
    )
    assert [
        code for code, about in CODES.items() if f"`{code}` | {about.severity}" not in pages
    ] == []


REORDERED = [{"text": "hello", "type": "text"}]
HEALTHY = {
    "replayed duplicates": sse(begun(), update(message(2)), DONE) * 2,
    "a changed phase and key order": sse(
        update(message(1, phase="commentary")),
        update(message(1, content=REORDERED, phase="final_answer")),
    ),
    "a start in mid-session": sse(update(message(7, "tool", [result()])), DONE),
    "a start in mid-preview": sse(delta("llo"), update(message(2)), DONE),
    "a replayed start, then mid-preview": sse(begun(), delta("llo"), update(message(2)), DONE),
    "a cut that pages changes first": sse(
        page(change(2, "completed"), more=True), page(message(1, "user"), message(2))
    ),
    "a cut that stops in the middle": sse(page(*ASKED["messages"], change(2, "completed"), more=True)),
    "reading again from the start": recorded(
        (0, "connected"), (1, DONE), (2, "connected"), (3, begun())
    ),
    "an interrupted call": sse(begun(), ASKED, update(change(3, "completed", stop_reason="interrupted"))),
    "a server's own tool": sse(begun(), update(message(2, content=[call() | {"type": "server_tool_use"}])), DONE),
    "a slow tool": recorded((0, "connected"), (1, begun()), (2, ASKED), (100, update(message(3, "tool", [result()])))),
    "a call while nobody watched": recorded((0, "connected"), (1, begun()), (2, ASKED), (3, "stopped"), (900, "connected"), (901, ANSWERED)),
    "an outage": recorded((0, "connected"), (1, begun()), (2, "disconnected"), (900, "connected")),
    "a killed recorder": recorded((0, "connected"), (1, begun()), (900, "connected")),
    "an id repeated on a delta": sse(("c1", begun()), ("c1", delta("a"))),
    "a silent first message that lands late": sse(
        begun(), delta("two", iteration=2), ASKED, update(message(3, "tool", [result()])),
        update(message(4, content="two")), DONE,
    ),
}  # fmt: skip


@pytest.mark.parametrize("story", HEALTHY)
def test_no_false_alarm(story):
    assert codes(read(HEALTHY[story]), "error", "warning") == []


def test_a_one_turn_stream_may_skip_sequences():
    rows = [update(message(1), change(1, "queued")), update(message(5)), DONE]
    assert codes(fold(*rows)) == []
    assert codes(fold(begun(), *rows[1:])) == ["sequence-gap"]


def test_a_cured_finding_goes():
    history = fold(begun(), update(message(3, "tool", [result()])), ASKED, DONE)
    assert [f.code for f in history.at(2).findings] == ["sequence-gap", "unfinished-turn"]
    assert codes(history) == []


def test_the_first_message_and_the_first_final_status_stand():
    assert read(PLANTED["message-rewritten"][1]).at().messages[0].text == "hi"
    assert read(PLANTED["status-after-terminal"][1]).at().turns[0].status == "completed"


def test_text_lost_to_a_resync_and_then_a_retry_is_reported():
    history = fold(begun(), delta("refunded"), resync(), delta("no", attempt=2))
    assert "refunded" in next(f.message for f in history.findings if f.code == "preview-discarded")


def test_the_stall_limit_is_settable(write):
    path = write(recorded((0, "connected"), (1, begun()), (11, DONE)))
    assert (codes(rs.load(path)), codes(rs.load(path, stall_after=5))) == ([], ["stall"])


def test_a_hung_call_has_lasted_until_the_last_frame(write, tmp_path):
    path = write(recorded((0, "connected"), (1, begun()), (2, ASKED), (242, "stopped")))
    history = rs.load(path)
    assert "open for 4 min" in history.findings[0].message
    assert history.at().turns[0].duration.total_seconds() // 60 == 4
    rs.report(history, tmp_path / "report.md")
    assert "still open after 4 min" in (tmp_path / "report.md").read_text("utf-8")
    assert history.waterfall(1).data["end"][-1] >= 240 and "running · 4 min" in str(history.at())
    assert "tool-call-stuck" not in codes(rs.load(path, stuck_after=300))
