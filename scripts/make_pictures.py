"""Remakes the pictures in `docs/images/`. Needs Chromium on PATH."""

import asyncio
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

import replayscope as rs
from replayscope.tui.app import ReplayscopeApp
from replayscope.tui.feeds import Feed

IMAGES = Path("docs/images")
INCIDENT = "sample_logs/refund-incident.jsonl"


async def terminal(name, source, size, *keys):
    app = ReplayscopeApp(Feed(rs.load(source)))
    async with app.run_test(size=size) as pilot:
        await pilot.press(*keys)
        await pilot.pause(0.5)
        picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    (IMAGES / f"{name}.svg").write_text(picture, "utf-8")


@contextmanager
def _page(width, height):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": width, "height": height}), Path(folder)


def report():
    with _page(1080, 690) as (page, folder):
        rs.report(INCIDENT, folder / "report.html")
        page.goto((folder / "report.html").as_uri())
        page.screenshot(path=IMAGES / "report.png")


def widget():
    sys.path.insert(0, "tests")
    from lab import cells_run

    code = (
        f"import replayscope as rs\nshown = rs.explore({str(Path(INCIDENT).resolve())!r})\n"
        "shown.mark, shown.moment, shown.discarded.value = 41, 'turn:2', True\nshown"
    )
    with _page(1400, 900) as (page, folder), cells_run(page, folder, code) as output:
        output.get_by_text("was discarded").first.wait_for(timeout=60_000)
        output.locator(".jp-OutputArea-output").screenshot(path=IMAGES / "widget.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    asyncio.run(terminal("terminal", INCIDENT, (132, 32), "f", "left", "m", "]", "x"))
    asyncio.run(terminal("coding", "sample_logs/coding-session.jsonl", (140, 46), "o"))
    report()
    widget()
