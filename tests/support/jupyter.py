"""JupyterLab, started by `onnxlab open` and driven in Chromium as a user would."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

PATIENCE_MS = int(os.environ.get("ONNXLAB_PATIENCE_MS", 60_000))
# Without these Chromium calls its makers at every start.
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "apputils-extension/themes": {"adaptive-theme": True},
}


def find_chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextlib.contextmanager
def onnxlab_open(folder, *arguments):
    """Gives the address that the command prints. The user's own Jupyter settings stay out of it."""
    home = folder / ".jupyter-home"
    for name, values in _SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    command = [Path(sys.executable).with_name("onnxlab"), "open", *arguments, "--no-browser", f"--port={port}"]
    log = home / "log"
    with log.open("w") as file:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not (found := re.search(r"http://127\.0\.0\.1:\d+/lab\S*token=\w+\s", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found[0].strip()
    finally:
        server.terminate()
        server.wait(30)


class Notebook:
    """One page, with everything that it logged as an error or asked of another host."""

    def __init__(self, browser, address, **options):
        expect.set_options(timeout=PATIENCE_MS)
        self.page = page = browser.new_page(**{"viewport": {"width": 1500, "height": 1100}} | options)
        self.errors, self.hosts = [], set()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.hosts.add(urlsplit(request.url).hostname))
        page.on("websocket", lambda connection: self.hosts.add(urlsplit(connection.url).hostname))
        page.goto(address)
        expect(page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]")).to_be_attached()
        if "/lab" in address:
            expect(page.locator(".jp-StatusBar-Widget, #jp-main-statusbar")).to_contain_text("| Idle")
        self.cells = page.locator(".jp-CodeCell")

    def explore(self, code=None):
        """Run the first cell, with other code in it if there is any, and wait for its explorer."""
        self._run(self.cells.first, code)
        self.use(0)

    def use(self, number):
        """Turn to one of the first cell's explorers."""
        self.lab = self.cells.first.locator(".onnxlab").nth(number)
        expect(self.lab.locator("[data-onnxlab-drawn]")).to_be_visible()
        self.stage, self.result = self.lab.locator(".onnxlab-stage"), self.lab.locator(".onnxlab-result")
        self.inspector = self.lab.locator(".onnxlab-inspector")

    def python(self, code):
        """What `code` prints in the second cell."""
        if self.cells.count() < 2:
            self.page.locator(".jp-Notebook-footer").click()
        self._run(self.cells.nth(1), code)
        return "\n".join(self.cells.nth(1).locator(".jp-OutputArea-output").all_inner_texts()).strip()

    def _run(self, cell, code):
        prompt = cell.locator(".jp-InputPrompt")
        before = prompt.inner_text()
        cell.locator(".cm-content").click()
        if code is not None:
            self.page.keyboard.press("Control+a")
            self.page.keyboard.insert_text(code)
        self.page.keyboard.press("Control+Enter")
        expect(prompt).to_have_text(re.compile(rf"^(?!{re.escape(before)})\[\d+\]"))

    def button(self, name):
        return self.lab.get_by_role("button", name=name, exact=True).first

    def press(self, name, then=None):
        self.button(name).click()
        if then is not None:
            expect(self.result).to_contain_text(then)
            expect(self.button("Run")).to_be_enabled()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def box(self, id_):
        return self.stage.locator(f"[data-id={json.dumps(id_, ensure_ascii=False)}]:not([data-kind=flag])")
