"""Starts the course's JupyterLab, and a real browser. For the tests and scripts/check_slides.py."""

import json
import os
import re
import shutil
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
        "SOFTMAX_LAB_DEVICE": "cpu",
    }
    options = ["--no-browser", "--LabApp.extension_manager=readonly"]  # the default one asks PyPI
    command = [sys.executable, "-m", "softmax_lab", *map(str, arguments), "--", *options]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (description := read_when_whole(home / "runtime" / f"jpserver-{process.pid}.json")):
            assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.2)
        yield description
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


def read_when_whole(path):
    """Jupyter logs that it is running before it writes this file, and does not write it in one step."""
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return None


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


def wait_for_kernel(page):
    # The toolbar's indicator says "idle" even before there is a kernel, and Run All then does nothing.
    expect(page.get_by_role("button", name=re.compile(r"Python.* \| Idle"))).to_be_visible()


def run_all(page):
    wait_for_kernel(page)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()


def slider_changes_picture(panel):
    picture = panel.locator("img.widget-image")
    before = picture.screenshot()
    address = picture.get_attribute("src")
    handle, track = panel.locator(".noUi-handle").first, panel.locator(".noUi-base").first
    handle.drag_to(track, target_position={"x": 3, "y": 1})
    expect(picture).not_to_have_attribute("src", address)
    picture.evaluate("image => image.decode()")
    return picture.screenshot() != before
