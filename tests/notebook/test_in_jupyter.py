"""The widget as an analyst meets it: a real server, kernel and browser."""

import re
from functools import partial

import nbconvert
import pytest
from helpers import ROOT, SAMPLES, begun, eventually, message, sse, update
from lab import Notebook, jupyter
from playwright.sync_api import expect

INCIDENT = str(SAMPLES / "refund-incident.jsonl")
MARKUP = "<img src=x onerror=\"document.title='ran'\"> costs $5 or $6"
LONG = "\n\n".join(f"line {n}" for n in range(900))
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with jupyter(folder) as url:
        yield url, folder


@pytest.fixture
def notebook(browser_page, server):
    browser_page.set_viewport_size({"width": 1300, "height": 1100})
    errors = []
    browser_page.on("pageerror", lambda error: errors.append(error.stack))
    yield partial(Notebook, browser_page, *server)
    assert not [each for each in errors if "blob:" in each]  # Where our module is loaded from.


def drag(page, slider, *shares):
    box = slider.bounding_box()
    height = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * shares[0], height)
    page.mouse.down()
    for share in shares[1:]:
        page.mouse.move(box["x"] + box["width"] * share, height, steps=8)
    page.mouse.up()


@pytest.mark.parametrize("app", ["lab", "notebook"])
def test_python_and_the_screen_agree_and_keys_stay_inside(notebook, app):
    opened = notebook(
        f"import replayscope as rs\nexplorer = rs.explore({INCIDENT!r})\nexplorer",
        "explorer.moment = 'message:7'",
        app=app,
    )
    shown, page = opened.output().locator(".rs-app"), opened.page
    expect(shown).to_contain_text("frame 50 of 74")
    assert (shown.get_by_label("Playhead").input_value(), opened.python("explorer.moment")) == (
        "50",
        "50",
    )
    shown.locator(".rs-state").click()
    for key in ("Home", "f", "ArrowLeft", "m", "]", "x"):
        page.keyboard.press(key)
    expect(shown.locator(".rs-side")).to_contain_text("was discarded")
    assert (
        opened.python("explorer.mark, explorer.moment == explorer.history.at('turn:2').frame")
        == "(41, True)"
    )
    expect(page.locator(".jp-CodeCell")).to_have_count(2)  # To Jupyter, `x` cuts and `m` converts.
    page.keyboard.press("i")
    expect(shown.locator(".rs-side")).to_contain_text("preview-discarded")
    for key in ("Home", *"++++++ "):
        page.keyboard.press(key)
    expect(shown).to_contain_text("frame 74 of 74")


def test_a_long_session_is_scrolled_opened_and_searched(notebook, write):
    said = {5: f"{LONG}\n\nthe needle", 200: "another needle", 300: LONG + "\n\nthe very end"}
    path = write(
        sse(*(update(message(n, content=said.get(n, f"words {n}."))) for n in range(1, 301)))
    )
    opened = notebook(f"import replayscope as rs\nrs.explore({str(path)!r})")
    shown = opened.output().locator(".rs-app")
    shown.locator("[aria-expanded=false]").last.click()
    expect(shown).to_contain_text("line 450")
    expect(shown).to_contain_text("the very end")
    scroller = shown.locator(".rs-scroller")
    eventually(
        lambda: scroller.evaluate("e => (e.scrollTop = 0, e.innerText.includes('words 1.'))")
    )
    query = shown.get_by_label("Search")
    query.fill("needle")
    for place, words in (("1 of 2", "the needle"), ("2 of 2", "another needle")):
        query.press("Enter")
        expect(shown).to_contain_text(place)
        expect(shown.get_by_text(words).locator("mark")).to_be_in_viewport()
    query.fill("role:")
    query.press("Enter")
    expect(shown.get_by_role("alert")).not_to_be_empty()


def test_a_live_session_is_left_rejoined_and_taken_over(notebook, write, tmp_path):
    rows = [message(2, content=MARKUP), message(3, content=LONG)]
    rows += [message(n, content=f"news {n}.") for n in range(4, 3000)]
    path = write(sse(begun(), *map(update, rows)))
    opened = notebook(
        f"import replayscope as rs\nserver = rs.serve({str(path)!r}, speed=3).start()",
        f"rs.explore(rs.follow(server.session_id, {str(tmp_path / 'live.jsonl')!r}, base_url=server.url))",
    )
    page, shown = opened.page, opened.output(1).locator(".rs-app")
    live, slider = shown.locator(".rs-live"), shown.get_by_label("Playhead")
    expect(shown).to_contain_text("news 4.")
    expect(shown).to_contain_text(MARKUP)
    assert shown.locator("img").count() == 0
    shown.locator("[aria-expanded=false]").first.click()
    expect(shown).to_contain_text("line 450")
    newest = int(slider.get_attribute("max"))
    expect(shown).to_contain_text(f"news {newest + 3}.")
    expect(shown).to_contain_text("line 450")

    for _ in range(16):
        drag(page, slider, 0.99, 0.3)
        expect(live).to_contain_text(re.compile("back to live", re.IGNORECASE))
        drag(page, slider, 0.3, 1.05)
        expect(live).to_contain_text("Following")
    expect(shown).to_contain_text(f"news {int(slider.get_attribute('max')) + 2}.")
    drag(page, slider, 0.99, 0.3)
    expect(live).to_contain_text(re.compile(r"\d+ new, back to live"))
    live.click()
    expect(live).to_contain_text("Following")

    shown.evaluate("e => e.classList.add('earlier')")
    opened.command("notebook:run-cell")
    expect(page.locator(".rs-app.earlier")).to_have_count(0)
    expect(live).to_contain_text("Following")
    shown.get_by_role("button", name="Stop following").click()
    expect(shown.locator(".rs-status")).to_contain_text("stopped")


def test_a_saved_notebook_reads_with_no_kernel_and_no_trust(notebook, server):
    opened = notebook(
        f"import replayscope as rs\nexplorer = rs.explore({INCIDENT!r})\nexplorer",
        f"server = rs.serve({INCIDENT!r}).start()\n"
        "_ = rs.drain_all([server.session_id], 'drained', base_url=server.url)",
        "explorer.history.waterfall(2)",
    )
    page = opened.page
    expect(opened.output(2).locator("img")).to_be_attached()
    opened.output().get_by_label("Go to").fill("41")
    page.keyboard.press("Enter")
    expect(opened.output().locator(".rs-saved")).to_contain_text("frame 41 of 74")
    expect(opened.output().locator(".rs-saved")).to_be_hidden()
    page.keyboard.press("Control+s", delay=50)
    eventually(lambda: "frame 41 of 74" in opened.path.read_text())
    exported, _ = nbconvert.HTMLExporter().from_filename(opened.path)
    assert "frame 41 of 74" in exported and "Draining" not in exported

    opened.shut_down()
    for is_trusted in (True, False):
        opened.open()
        text = partial(expect(opened.output()).not_to_contain_text, use_inner_text=True)
        expect(opened.output().locator(".rs-saved")).to_be_visible()
        expect(opened.output()).to_contain_text("Refund issued", use_inner_text=True)
        text(re.compile("Loading widget|model not found"))
        assert not opened.output(1).inner_text().strip()
        expect(opened.output(2).locator("img")).to_be_attached()
        if is_trusted:  # A change from outside breaks the signature.
            opened.path.write_text(opened.path.read_text().replace("waterfall(2)", "waterfall(2) "))


def test_the_session_list_narrows_sorts_and_opens(notebook):
    opened = notebook(f"import replayscope as rs\nrs.explore(rs.scan({str(SAMPLES)!r}))")
    listed = opened.output().locator(".rs-sessions")
    listed.get_by_text("Session", exact=True).click()
    expect(listed).to_contain_text("Session ▴")
    names = listed.locator("td:first-child").all_inner_texts()
    ids = [name for name in names if "/" not in name]  # A long path is shown by its end.
    assert ids == sorted(ids, key=str.lower)
    listed.get_by_label("Narrow the list").press_sequentially("courier check")
    expect(listed).to_contain_text(f"1 of {len(names)} sessions match")
    listed.locator("td").first.click()
    expect(opened.output().locator(".rs-entries")).to_contain_text("track_parcel")


def test_live_sessions_are_a_list_that_keeps_up(notebook, tmp_path):
    opened = notebook(
        f"import sys, replayscope as rs\nsys.path.append({str(ROOT / 'tests')!r})\nfrom sessions import *\n"
        "server = rs.serve([healthy('fine', 0), hung('bad', 600, begins_after=1)], speed=1).start()",
        f"rs.explore(rs.follow_all({str(tmp_path)!r}, base_url=server.url, stuck_after=1))",
    )
    top = opened.output(1).locator(".rs-sessions tr").nth(1)
    expect(top).to_contain_text("stuck")
    top.click()
    expect(opened.output(1).locator(".rs-entries")).to_contain_text("track_parcel")
