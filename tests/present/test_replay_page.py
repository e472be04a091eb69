"""The exported page, in a browser."""

import pytest
from helpers import HOSTILE, SAMPLES, begun, delta, fold, generated, message, run, update
from playwright.sync_api import expect

import replayscope as rs
from replayscope.core.query.navigation import Axis
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media.html_entries import EntryWriter
from replayscope.present.web import page as pages

INCIDENT = SAMPLES / "refund-incident.jsonl"
_COMPARE = """async (expected) => {
    const slider = document.querySelector("[type=range]"), list = document.querySelector(".rs-entries");
    const words = (node) => [...node.children].map((each) => each.textContent.replace(/\\s+/g, ""));
    const wanted = document.createElement("div");
    for (const [stop, html] of expected.entries()) {
        slider.value = stop;
        slider.dispatchEvent(new Event("input"));
        await new Promise((done) => setTimeout(done));
        wanted.innerHTML = html;
        const shown = words(list), right = words(wanted).slice(-Math.max(40, shown.length));
        if (`${shown}` !== `${right}`) {
            const place = right.findIndex((each, n) => each !== shown[n]);
            return `at ${stop}, ${shown.at(place)} should be ${right.at(place)}`;
        }
    }
}"""


@pytest.fixture
def opened(browser_page, tmp_path):
    def opened(source, address="", **options):
        path = rs.export(source, "html", tmp_path / "page.html", force=True, **options).path
        browser_page.goto("about:blank")
        browser_page.goto(path.as_uri() + address)
        return browser_page

    return opened


def drawn(history, moment):
    """From the snapshot alone. The page shows a preview as the plain text that it is so far."""
    snapshot, writer = history.at(moment), EntryWriter(full=False, images=True)
    conversation = Conversation(history, snapshot, opened=(), ages=False)
    as_sent = Conversation(history, snapshot, source=True)
    previews = {e.key: e for e in as_sent.section(len(as_sent) - 1) if "preview" in e.key}
    entries = (e for n in range(len(conversation)) for e in conversation.section(n))
    return "".join(writer.in_explorer(previews.get(e.key, e), is_open=False) for e in entries)


def test_the_page_shows_what_the_history_does_at_every_frame(opened):
    samples = [each for path in sorted(SAMPLES.glob("[!R]*")) for each in rs.load_all(path)]
    wrong = {}
    for history in [*samples, generated(1), generated(2, generation=3)]:
        axis = Axis(history)
        axis.refresh()
        expected = [drawn(history, axis.moment_at(stop)) for stop in range(axis.last + 1)]
        wrong[history.name] = opened(history, redact=False).evaluate(_COMPARE, expected)
    assert not any(wrong.values()), "\n".join(map(str, wrong.items()))


def test_it_opens_at_a_frame_plays_and_searches(opened):
    page = opened(INCIDENT, "#41")
    entries = page.locator(".rs-entries")
    expect(entries).to_contain_text("Refund issued")
    page.keyboard.press("ArrowRight")
    expect(entries).not_to_contain_text("Refund issued")
    page.wait_for_url("**#42")
    for key in "+++++ ":
        page.keyboard.press(key)
    expect(page.locator(".rs-status")).to_contain_text("frame 74 of 74")
    page.wait_for_url("**#74")
    page.get_by_label("Search").fill('"refund issued"')
    page.keyboard.press("Enter")
    expect(entries.locator("mark")).to_be_in_viewport()


def test_text_cannot_run_and_nothing_is_requested_or_leaked(opened, browser_page, tmp_path):
    evil = f"{HOSTILE}<img src=x onerror=\"document.title='ran'\"> ![](http://127.0.0.1:9/x)"
    secret = [delta("PASSWORD=Tr0u"), delta("b4dor "), delta(evil)]
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    page = opened(fold(begun(), *secret, update(message(2, content=evil))), "#4")
    expect(page.locator(".rs-entries")).to_contain_text("<img src=x")
    page.keyboard.press("End")
    expect(page.locator(".rs-entries")).to_contain_text("<b>x</b>")
    page.evaluate(
        "document.body.insertAdjacentHTML('beforeend', '<img src=x onerror=\"document.title=1\">')"
    )
    page.wait_for_function("() => document.querySelector('body > img').complete")
    assert page.title().startswith("Replay") and not [each for each in requests if "127.0" in each]
    assert (
        "b4dor" not in (written := (tmp_path / "page.html").read_text()) and "Tr0u" not in written
    )


def test_a_window_holds_nothing_from_outside(tmp_path):
    done = run(
        "export",
        INCIDENT,
        "--format",
        "html",
        "--from",
        "turn:2",
        "--to",
        "turn:2",
        "-o",
        tmp_path / "p.html",
    )
    written, history = (tmp_path / "p.html").read_text(), rs.load(INCIDENT)
    inside = history.at().turns[1].id
    assert done.returncode == 0 and "Refund issued" in written
    for each in history.at().messages:
        assert not each.text or (each.text[:20] in written) == (each.turn_id == inside), each.text


def test_a_session_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "MOST_MESSAGES", 6)
    with pytest.raises(rs.ReplayscopeError, match=r"too large for one page.*--from"):
        rs.export(INCIDENT, "html", tmp_path / "p.html")
    assert rs.export(INCIDENT, "html", tmp_path / "p.html", end="turn:1").path.exists()


def test_a_link_into_a_drain_returns_to_its_row_and_turn(opened):
    page = opened(SAMPLES / "drained.json", "#0.9")
    expect(page.locator(".rs-status")).to_contain_text("reconstructed: row 9")
    expect(page.locator(".rs-current")).to_contain_text("A refund, please")
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**#0.10")
