"""The cases that time what Chromium paints."""

import shutil
import sys
import time
from pathlib import Path

import replayscope as rs
from benchmarks.programs import AT_EXIT, OUT, p95

_PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_MOVES = """async () => {
    const slider = document.querySelector(".rs-app [type=range]"), times = [];
    const status = document.querySelector(".rs-status");
    for (let n = 1; n <= 60; n++) {
        const began = performance.now();
        const changed = new Promise(done => new MutationObserver(done).observe(status, {childList: true}));
        slider.value = Math.floor(slider.max * (n * 0.618 % 1));
        slider.dispatchEvent(new Event("input"));
        await changed;
        await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
        times.push((performance.now() - began) / 1000);
    }
    return times;
}"""


def _page():
    from playwright.sync_api import sync_playwright

    playwright = AT_EXIT.enter_context(sync_playwright())
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    return browser.new_page(viewport={"width": 1300, "height": 1000})


def _opened(page, history, path):
    began = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(_PAINTED)
    opens = time.perf_counter() - began
    return {"opens": opens, "bytes": path.stat().st_size, "messages": len(history.at().messages)}


def open_report(path):
    history, written, page = rs.load(path), Path(f"{OUT}.html"), _page()
    rs.report(history, written)
    return lambda: _opened(page, history, written)


def replay_page(path):
    history, written, page = rs.load(path), Path(f"{OUT}.html"), _page()

    def work():
        began = time.perf_counter()
        rs.export(history, "html", written)
        figures = {"written": time.perf_counter() - began} | _opened(page, history, written)
        return figures | {"move": p95(page.evaluate(_MOVES))}

    return work


def widget_in_jupyter(path):
    """From the slider's input to the painted frame, through a real kernel."""
    sys.path.insert(0, "tests")
    from lab import Notebook, jupyter

    page, url = _page(), AT_EXIT.enter_context(jupyter(OUT.parent))
    Notebook(
        page,
        url,
        OUT.parent,
        f"import replayscope as rs\nrs.explore({str(Path(path).resolve())!r})",
    )
    page.locator(".rs-app .rs-entry").first.wait_for(timeout=120_000)
    return lambda: {"move": p95(page.evaluate(_MOVES))}
