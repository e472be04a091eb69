import gc
import json
import random
import weakref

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
    eventually,
    fold,
    message,
    sse,
    update,
)

import replayscope as rs
from replayscope.present.web.component import KEYS

INCIDENT = SAMPLES / "refund-incident.jsonl"


class Browser:
    """Keeps what a widget sends, as its script does."""

    def __init__(self, widget):
        self.widget, self.view, self.sizes = widget, {}, []
        widget.send = self._receive
        widget.act("hello")

    def _receive(self, news):
        self.sizes.append(len(json.dumps(news)))
        known = dict(self.view.get("entries", ()))
        self.view |= news
        self.view["entries"] = [(n, html or known[n]) for n, html in self.view.get("entries", ())]

    @property
    def text(self):
        return "".join(html for _, html in self.view["entries"])


def test_the_moment_is_a_trait_that_drives_and_follows_the_controls():
    widget, seen = rs.explore(INCIDENT), []
    browser = Browser(widget)
    widget.observe(lambda change: seen.append(change["new"]), "moment")
    widget.moment = "turn:1"
    assert browser.view["stop"] == 22 and "A refund, please" not in browser.text
    widget.act("search", '"refund issued"')
    assert "1 of 1" in browser.view["matches"]
    widget.mark = widget.moment
    widget.act("go", "turn:2")
    assert "was discarded" in browser.view["side"]
    widget.act("seek", "3")
    assert seen == [22, 39, widget.history.at("turn:2").frame, 3]
    with pytest.raises(rs.ReplayscopeError):
        widget.moment = "soon"
    widget.act("search", "role:")
    assert browser.view["notice"] and widget.moment == 3


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("[!R]*")), ids=lambda path: path.name)
def test_every_key_works_in_every_pane(path):
    widget = rs.explore(rs.load_all(path)[0])
    browser, chance = Browser(widget), random.Random(path.name)
    for words in chance.choices(list(KEYS.values()), k=120):
        widget.act(*words.split(" "))
        with widget._lock:
            assert widget.snapshot.frame <= browser.view["last"]
            at = widget.snapshot.moment
            assert (f"row {at.row} " if at.row else f"frame {at.frame} ") in browser.view["status"]
    widget.close()


def test_a_drain_scrubs_row_by_row():
    widget = rs.explore(SAMPLES / "drained.json")
    browser = Browser(widget)
    widget.act("seek", "5")
    assert (browser.view["last"], widget.snapshot.reconstructed) == (21, True)


def test_only_a_window_goes_to_the_browser():
    rows = [message(n, content='"<' * 30_000) for n in range(1, 200)]
    widget = rs.explore(fold(*map(update, rows)))
    browser = Browser(widget)
    widget.mark = 0
    for stop in (7, 150, 80):
        widget.act("seek", str(stop))
    assert max(browser.sizes) < 50_000


def test_a_snapshot_opens_at_its_moment():
    assert rs.explore(rs.load(INCIDENT).at(41)).moment == 41


def test_switching_and_closing_free_the_history():
    picker, histories = rs.explore(rs.scan(SAMPLES)), []
    assert picker.explorer is None
    for number in range(5):
        picker.table.act("open", str(number))
        histories.append(weakref.ref(picker.explorer.history))

    def alive():
        gc.collect()
        return [number for number, each in enumerate(histories) if each() is not None]

    eventually(lambda: alive() == [4])
    picker.close()
    eventually(lambda: not alive())


def test_a_duration_can_be_charted_and_a_wrong_column_is_named():
    turns = rs.scan(SAMPLES).table("turns")
    assert "<svg" in rs.charts.over_time(turns, "duration")._repr_mimebundle_()[0]["image/svg+xml"]
    with pytest.raises(rs.ReplayscopeError, match="speed"):
        rs.charts.over_time(turns, "speed")


def test_statistics_show_as_a_table_and_an_empty_chart_says_why(write):
    scan = rs.scan(write(sse(begun(), update(change(3, "failed", error={"code": HOSTILE})))))
    page = scan.stats(by="error_code")._repr_html_()
    assert "&lt;b&gt;x" in page and "<b>x" not in page and "<th>failed</th>" in page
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
