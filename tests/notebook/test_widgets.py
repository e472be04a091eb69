import nbclient
import nbformat
import pytest
from helpers import (
    CONTROLS,
    HOSTILE,
    ROOT,
    SAMPLES,
    begun,
    change,
    delta,
    fold,
    message,
    sse,
    update,
)
from lab import cells_run
from playwright.sync_api import expect

import replayscope as rs

INCIDENT = SAMPLES / "refund-incident.jsonl"


def test_the_moment_is_a_trait_that_drives_and_follows_the_controls():
    widget, seen = rs.explore(INCIDENT), []
    widget.observe(lambda change: seen.append(change["new"]), "moment")
    widget.moment = "turn:1"
    assert widget.slider.value == 22 and "A refund, please" not in widget.transcript.value
    widget.query.value = '"refund issued"'
    assert "rs-chosen" in widget.transcript.value and "1 of 1" in widget.status.value
    widget.mark, widget.turns.value = widget.moment, 2
    assert "was discarded" in widget.changes.value
    widget.findings.value = 1
    widget.slider.value = 3
    assert seen == [22, 39, widget.history.at("turn:2").frame, 42, 3]
    with pytest.raises(rs.ReplayscopeError):
        widget.moment = "soon"


def test_a_drain_scrubs_row_by_row():
    widget = rs.explore(SAMPLES / "drained.json")
    widget.slider.value = 5
    assert (widget.slider.max, widget.snapshot.reconstructed) == (21, True)


def test_only_a_window_goes_to_the_browser():
    rows = [message(n, content='"<' * 30_000) for n in range(1, 200)]
    widget = rs.explore(fold(*map(update, rows)))
    widget.mark = 0
    assert len((widget.transcript.value + widget.changes.value).encode()) < 200_000


def test_a_scan_picks_a_session_first():
    picker = rs.explore(rs.scan(SAMPLES))
    assert picker.explorer is None
    picker.filter.value = "refund_order"
    assert "sess_refund_demo" in dict(picker.sessions.options).values()
    assert "sess_hung_tool" not in dict(picker.sessions.options).values()
    picker.filter.value = ""
    picker.sessions.value = "sess_hung_tool"
    assert "track_parcel" in picker.explorer.transcript.value


def test_statistics_show_as_a_table_and_an_empty_chart_says_why(write):
    scan = rs.scan(write(sse(begun(), update(change(3, "failed", error={"code": HOSTILE})))))
    page = scan.stats(by="error_code")._repr_html_()
    assert "&lt;b&gt;x" in page and "<b>x" not in page and "1 failed" in page
    assert "no previews" in rs.charts.latency(scan.table("turns"), "time_to_first_preview").title


def test_things_render_themselves_as_inert_html():
    history = fold(begun(), delta(HOSTILE), delta("x", 2), update(message(2, content=HOSTILE)))
    for thing in (history, history.at(), history.findings, rs.diff(history.at(0), history.at())):
        page = thing._repr_html_()
        assert "&lt;b&gt;x" in page and "<b>x" not in page and not set(CONTROLS) & set(page)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name
)
def test_the_notebooks_run(path):
    notebook = nbformat.read(path, 4)
    nbclient.NotebookClient(
        notebook, timeout=200, resources={"metadata": {"path": path.parent}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("text/html" in output.get("data", ()) for output in outputs)


def test_in_jupyterlab_live_frames_appear_the_slider_works_and_markup_is_text(
    browser_page, write, tmp_path
):
    markup = "<img src=x onerror=\"document.title='ran'\"> costs $5 or $6"
    write(
        sse(
            begun(), update(message(2, content=markup)), update(message(4, content="the last word"))
        ),
        "s.sse",
    )
    code = (
        "import replayscope as rs\nserver = rs.serve('s.sse', speed=1).start()\n"
        "rs.explore(rs.follow(server.session_id, 'live.jsonl', base_url=server.url))"
    )
    page = browser_page
    with cells_run(page, tmp_path, code) as output:
        expect(output).to_contain_text("the last word", timeout=60_000)
        expect(output).to_contain_text(markup)
        assert output.locator("img").count() == 0
        output.get_by_role("button", name="Stop following").click()
        expect(output).to_contain_text("stopped", timeout=20_000)
        output.locator(".noUi-handle").focus()
        for _ in range(2):
            page.keyboard.press("ArrowLeft")
            page.wait_for_timeout(200)
        expect(output).not_to_contain_text("the last word", timeout=20_000)
        expect(output).to_contain_text(markup)
