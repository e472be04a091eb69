"""Remakes the pictures in `docs/images/`. Needs Chromium on PATH."""

import asyncio
import re
import shutil
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

import replayscope as rs
from replayscope.net.servers.nvoken.demo import busy_morning
from replayscope.tui.app import ReplayscopeApp
from replayscope.tui.board import of_server
from replayscope.tui.feeds import Feed

IMAGES = Path("docs/images").resolve()
INCIDENT = "sample_logs/refund-incident.jsonl"


async def terminal(name, opening, size, *keys):
    app = ReplayscopeApp(opening)
    async with app.run_test(size=size) as pilot:
        await pilot.press(*keys)
        await pilot.pause(0.5)
        picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    (IMAGES / f"{name}.svg").write_text(picture, "utf-8")


def board():
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        rs.serve(busy_morning(datetime.now(UTC)), speed=1) as server,
        rs.follow_all("recordings", base_url=server.url, stuck_after=5) as sessions,
    ):
        time.sleep(12)
        asyncio.run(terminal("board", of_server(sessions), (140, 18)))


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


def replay():
    with _page(1080, 560) as (page, folder):
        rs.export(INCIDENT, "html", folder / "replay.html")
        page.goto((folder / "replay.html").as_uri() + "#41")
        page.screenshot(path=IMAGES / "replay.png")


def widget():
    sys.path.insert(0, "tests")
    from lab import Notebook, jupyter

    code = (
        f"import replayscope as rs\nshown = rs.explore({str(Path(INCIDENT).resolve())!r})\n"
        "shown.mark, shown.moment = 41, 'turn:2'\nshown"
    )
    with _page(1500, 1000) as (page, folder), jupyter(folder) as url:
        shown = Notebook(page, url, folder, code).output().locator(".rs-app")
        shown.get_by_role("button", name="Discarded").click()
        shown.get_by_text("discarded preview").first.wait_for()
        shown.screenshot(path=IMAGES / "widget.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    asyncio.run(
        terminal("terminal", Feed(rs.load(INCIDENT)), (132, 32), "f", "left", "m", "]", "x")
    )
    asyncio.run(
        terminal("coding", Feed(rs.load("sample_logs/coding-session.jsonl")), (140, 46), "o")
    )
    board()
    report()
    replay()
    widget()
