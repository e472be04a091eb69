"""A stock Firefox, which Playwright cannot drive."""

import gc
import shutil
import socket
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def firefox(folder):
    with warnings.catch_warnings(action="ignore"):  # Its driver leaves sockets and files open.
        with _firefox(folder) as visit:
            yield visit
        gc.collect()


@contextmanager
def _firefox(folder):
    found = (Path(path).resolve() for path in map(shutil.which, ("firefox", "firefox-esr")) if path)
    # What is on the PATH may be only a script that starts it.
    binary = next((str(each) for each in found if each.with_name("application.ini").exists()), None)
    if binary is None:
        pytest.skip("there is no Firefox on PATH")
    from marionette_driver.marionette import Marionette

    port = _free_port()
    browser = Marionette(
        bin=binary,
        port=port,
        headless=True,
        gecko_log=str(folder),
        workspace=str(folder),
    )
    browser.start_session()
    browser.set_window_rect(width=1400, height=1000)

    def visit(path, width):
        # A window cannot be as narrow as a phone, but a frame can.
        holder = folder / "holder.html"
        holder.write_text(f'<iframe src="{path.as_uri()}" width="{width}" height="800"></iframe>')
        browser.navigate(holder.as_uri())
        browser.switch_to_frame(0)
        return lambda script, *given: browser.execute_script(
            f"return ({script})(...arguments)", given
        )

    try:
        yield visit
    finally:
        browser.quit()
        browser.cleanup()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
