"""A real Jupyter server on loopback, and its notebooks in a browser."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from uuid import uuid4

import httpx
import nbformat
from helpers import eventually

_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--IdentityProvider.token=t",
    "--LabApp.news_url=None",
    "--LabApp.expose_app_in_browser=True",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
_EXECUTE = """async (code) => {
    const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const reply = await kernel.requestExecute({code: code[0], user_expressions: {value: code[1]}}).done;
    return reply.content.user_expressions?.value.data?.["text/plain"] ?? JSON.stringify(reply.content);
}"""
_IS_READY = """() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle"
    && jupyterapp.commands.isEnabled("notebook:run-all-cells")"""


@contextmanager
def jupyter(folder):
    """Yields the server's URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(homes, str(folder / "jupyter"))
    settings = folder / "jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    words = [sys.executable, "-m", "jupyterlab", f"--port={port}", *_OPTIONS]
    url = f"http://127.0.0.1:{port}"

    def is_up():
        try:
            return httpx.get(f"{url}/api", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (folder / "log").open("w") as log:
        with subprocess.Popen(words, cwd=folder, env=environment, stderr=log) as process:
            try:
                eventually(is_up, 60)
                yield url
            finally:
                process.terminate()


class Notebook:
    """Made of the cells given, opened, and run from top to bottom."""

    def __init__(self, page, url, folder, *cells, app="lab"):
        self.page, name = page, uuid4().hex
        self.path = folder / f"{name}.ipynb"
        made = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        made.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(made, self.path)
        place = f"lab/workspaces/{name}/tree" if app == "lab" else "notebooks"
        self._address = f"{url}/{place}/{name}.ipynb?token=t"
        self.open()
        self.command("notebook:run-all-cells")

    def open(self):
        self.page.goto(self._address)
        self.page.wait_for_function(_IS_READY, timeout=90_000)

    def command(self, name, **arguments):
        self.page.evaluate("([n, a]) => void jupyterapp.commands.execute(n, a)", [name, arguments])

    def output(self, number=0):
        return self.page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea").first

    def python(self, expression="None", *, after=""):
        """The value's repr, from the notebook's own kernel."""
        return self.page.evaluate(_EXECUTE, [after, expression])

    def shut_down(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
