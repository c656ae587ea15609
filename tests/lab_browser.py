"""Starts the course's JupyterLab, and a real browser. For the tests and scripts/check_slides.py."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_SECONDS = 300
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells off the screen are in the page too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


def show_every_cell(home):
    for name, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))


@contextmanager
def serving(home, *arguments):
    """Runs `softmax-lab ARGUMENTS` with Jupyter's files under `home`, and gives the server's description."""
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("JUPYTER")},
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "IPYTHONDIR": str(home / "ipython"),
        "SOFTMAX_LAB_DEVICE": "cpu",
    }
    options = ["--no-browser", "--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    command = [sys.executable, "-m", "softmax_lab", *map(str, arguments), "--", *options]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        runtime_file = home / "runtime" / f"jpserver-{process.pid}.json"
        while not ((description := read_when_whole(runtime_file)) and is_listening(description)):
            assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield description
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


def read_when_whole(path):
    """Jupyter writes neither its description nor a notebook in one step."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return None


def is_listening(server):
    """Jupyter writes its description before it opens its port."""
    try:
        with socket.create_connection((server["hostname"], server["port"])):
            return True
    except OSError:
        return False


def find_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


@contextmanager
def browser_page(width=1280, height=720):
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_browser(), args=QUIET_BROWSER, chromium_sandbox=not is_root
        )
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        yield page
        browser.close()


def eventually(page, condition, failure):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, failure
        page.wait_for_timeout(100)
    return result


def wait_until_saved(page, notebook, text):
    """Gives the whole of the notebook that holds `text`."""

    def saved():
        whole = json.dumps(read_when_whole(notebook), ensure_ascii=False)
        return text in whole and whole

    return eventually(page, saved, f"{text!r} was never saved")


def wait_for_kernel(page):
    # The toolbar's indicator says "idle" even before there is a kernel, and Run All then does nothing.
    expect(page.get_by_role("button", name=re.compile(r"Python.* \| Idle"))).to_be_visible()


def run_all(page):
    wait_for_kernel(page)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()


def slider_changes_picture(panel):
    picture = panel.locator("img.widget-image")
    wait_until_loaded(picture)
    before = picture.screenshot()
    address = picture.get_attribute("src")
    handle, track = panel.locator(".noUi-handle").first, panel.locator(".noUi-base").first
    handle.drag_to(track, target_position={"x": 3, "y": 1})
    expect(picture).not_to_have_attribute("src", address)
    wait_until_loaded(picture)
    return picture.screenshot() != before


def wait_until_loaded(picture):
    # `decode()` would raise if a newer picture arrived meanwhile.
    is_loaded = "image => image.complete && image.naturalWidth > 0"
    eventually(picture.page, lambda: picture.evaluate(is_loaded), "the picture never loaded")
