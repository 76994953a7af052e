"""A coordinator, and a headless Chromium to look at it."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
PICTURE = ".js-plotly-plot .scatterlayer .trace"
WHOLE_PAGE = "main[aria-busy=false]"


@contextmanager
def serving(folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    coordinator = subprocess.Popen(["krige", "serve"], cwd=folder, stderr=subprocess.DEVNULL)
    try:
        while not (folder / ".krige/connection.json").exists():
            time.sleep(0.02)
        yield coordinator
    finally:
        coordinator.terminate()
        coordinator.wait()


def link(folder: Path) -> str:
    command = ["krige", "dashboard", "s"]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        # Its own start is no page's doing.
        browser.new_page().close()
        time.sleep(2)
        yield browser


def seconds_until(browser: Browser, address: str, selector: str) -> float:
    """With an empty cache."""
    with browser.new_context() as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(address, wait_until="commit")
        page.wait_for_function("(it) => document.querySelector(it)", arg=selector, polling=20, timeout=600_000)
        return time.perf_counter() - began
