"""Remakes the pictures in `docs/images/`. Needs Chromium on PATH."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import replayscope as rs
from replayscope.tui.app import ReplayscopeApp
from replayscope.tui.feeds import Feed

IMAGES = Path("docs/images")
INCIDENT = "sample_logs/refund-incident.jsonl"


async def terminal():
    app = ReplayscopeApp(Feed(rs.load(INCIDENT)))
    async with app.run_test(size=(132, 32)) as pilot:
        await pilot.press("f", "left", "m", "]", "x")
        await pilot.pause(0.5)
        picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    (IMAGES / "terminal.svg").write_text(picture, "utf-8")


def report():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        rs.report(INCIDENT, path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 690})
        page.goto(path.as_uri())
        page.screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    asyncio.run(terminal())
    report()
