"""Headless Chromium, and a real JupyterLab on loopback for it to visit."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import needs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Every cell stays in the page, and nothing asks the network for news.
SETTINGS = {
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextlib.contextmanager
def browser_page(width=1280, height=900, **options):
    from playwright.sync_api import sync_playwright

    executable = needs.chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        try:
            yield browser.new_page(viewport={"width": width, "height": height}, **options)
        finally:
            browser.close()


@contextlib.contextmanager
def jupyterlab(folder, *, dark=False):
    """Serve `folder`, and yield a function from a notebook's name to its address."""
    token = secrets.token_hex(16)
    theme = {"@jupyterlab/apputils-extension/themes": {"theme": f"JupyterLab {'Dark' if dark else 'Light'}"}}
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        for plugin, values in (SETTINGS | theme).items():
            file = home / "settings" / f"{plugin}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        variables = os.environ | {
            "JUPYTER_TOKEN": token,
            "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
            "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
            "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        }
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
        command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
        with open(home / "log", "w") as log:
            server = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        try:
            port = _port(server, home)
            yield lambda name: f"http://127.0.0.1:{port}/doc/tree/{name}?token={token}"
        finally:
            server.terminate()
            server.wait(60)


def _port(server, home):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        for file in home.glob("runtime/jpserver-*.json"):
            with contextlib.suppress(ValueError):
                return json.loads(file.read_text())["port"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


def open_notebook(page, address):
    page.goto(address, timeout=120_000)
    ready = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    page.wait_for_function(ready, timeout=120_000)
    page.evaluate("jupyterapp.shell.collapseLeft()")


def run_all(page):
    """Returns when the last cell has finished."""
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
