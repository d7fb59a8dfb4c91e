"""The labelling page in Debian's Chromium, for tests and benchmarks."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
LAPTOP = {"width": 1366, "height": 700}


@contextmanager
def served(folder, *options):
    """The process of `wfil label`, and the address that it printed."""
    command = [sys.executable, "-P", "-m", "wfil", "label", folder, "--no-browser", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@contextmanager
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_context(viewport=LAPTOP)


def opened(context, address):
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.goto(address)
    page.wait_for_selector("#picture[src]")
    return page


def add_class(page, name):
    page.fill("#name", name)
    page.keyboard.press("Enter")
    page.wait_for_selector("#naming:not(:focus-within)")


def drag(page, *points):
    """Through points (x, y), as shares of the image's width and height."""
    box = page.locator("#picture").bounding_box()
    for number, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        if not number:
            page.mouse.down()
    page.mouse.up()


@contextmanager
def new_overlay(page):
    """Waits until the block's edit is saved and predicted. An earlier request's answer may come in between."""
    saved = []

    def note(response):
        if response.request.method == "POST":
            saved.append(response)

    page.on("response", note)
    with page.expect_request(lambda request: bool(saved) and request.url.endswith("/prediction")) as asked:
        yield
    page.remove_listener("response", note)
    page.wait_for_selector(f'#prediction[src="{asked.value.response().json()["picture"]}"]', state="attached")
