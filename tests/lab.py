"""A real JupyterLab on loopback, with cells run in a browser."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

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
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]


@contextmanager
def cells_run(page, folder, *cells):
    """Yields the cells' output areas."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "n.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(homes, str(folder / "jupyter"))
    words = [sys.executable, "-m", "jupyterlab", f"--port={port}", *_OPTIONS]
    url = f"http://127.0.0.1:{port}"

    def is_up():
        try:
            return httpx.get(f"{url}/api", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(words, cwd=folder, env=environment) as process:
        try:
            eventually(is_up, 60)
            page.goto(f"{url}/lab/tree/n.ipynb?token=t")
            page.get_by_text("| Idle").wait_for(timeout=90_000)
            page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
            yield page.locator(".jp-OutputArea")
        finally:
            process.terminate()
