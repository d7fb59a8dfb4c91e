"""From unlabelled images to a saved model, in a real browser. WFIL_SCREENSHOTS names a folder for each state's look."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import wfil
from tests.browser import CHROMIUM, add_class, browser, drag, new_overlay, opened, served
from tests.test_commands import scene

NAME = "<img src=x> rust"


def across(kind):
    """A short stroke on the first image's blot of this kind."""
    y, x = np.argwhere(scene(0, [kind])[1]).mean(axis=0) / (96, 128)
    return (x - 0.1, y - 0.15), (x + 0.1, y + 0.15)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_paint_correct_reload_kill_restart_save_and_predict(tmp_path, default_encoder, quick_fine_fit):
    for seed in range(5):
        Image.fromarray(scene(seed, [])[0]).save(tmp_path / f"<i>{seed}.png")
    requests, errors = [], []

    def look(state):
        if folder := os.environ.get("WFIL_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{state}.png"))

    def painted():
        [mask] = tmp_path.glob("wfil-labels/masks/*.png")
        return np.bincount(np.asarray(Image.open(mask)).ravel())[:2]

    def stroke(key, *points):
        page.keyboard.press(key)
        with new_overlay(page):
            drag(page, *points)

    with browser() as context:
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda error: errors.append(error.error))
        with served(tmp_path, "--port", 0) as (server, address):
            page = opened(context, address)
            expect(page.locator("#welcome")).to_be_visible()
            look("empty")
            add_class(page, NAME)
            assert page.inner_text("#classes .name") == NAME and page.inner_text("#title") == "<i>0.png"
            stroke("b", *across("=rust"))
            look("first stroke")

            # A slip, undone, and then corrections, one of them from a second tab.
            first = painted()
            stroke("b", *across("frost"))
            assert painted()[1] > first[1]
            with new_overlay(page):
                page.keyboard.press("z")
            assert (painted() == first).all()
            stroke("g", *across("frost"))
            shown, page, before = page, opened(context, address), painted()
            stroke("g", (0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98))
            expect(shown.locator("#paint")).to_have_attribute(
                "src", page.get_attribute("#paint", "src"), timeout=60_000
            )
            assert painted()[0] > before[0] and painted()[1] == first[1]
            shown.close()

            page.reload()
            page.wait_for_selector("#prediction[src]")
            for key in "++o":
                page.keyboard.press(key)
            expect(page.locator("#prediction")).to_be_hidden()
            look("zoomed, without the overlay")
            for key in "fog":
                page.keyboard.press(key)

            server.kill()
            server.wait()
            before = painted()
            drag(page, *across("moss <b>"))
            expect(page.locator("#message")).to_contain_text("has stopped")
            look("stopped")
            page.close()

        with served(tmp_path, "--port", address.split(":")[2].split("/")[0]) as (_, address):
            page = opened(context, address)
            page.wait_for_selector("#status:has-text('Strokes saved')")
            assert painted()[0] > before[0]  # The stroke that no server had heard.
            page.wait_for_selector("#prediction[src]")
            with new_overlay(page):
                page.keyboard.press("a")
            assert painted().sum() == 96 * 128
            for name in ("<i>1.png", "<i>2.png", "<i>3.png"):
                page.get_by_title(name).click()
                page.wait_for_selector("#prediction[src]")
                with new_overlay(page):
                    page.click("#accept")
            page.keyboard.press("s")
            page.wait_for_selector("#status:has-text('Finishing')")
            look("accepted, and saving")
            page.wait_for_selector("#saved[open]")
            look("saved")
            assert "model-1.safetensors" in page.inner_text("#command")

    model, (image, truth) = wfil.load(tmp_path / "wfil-labels/model-1.safetensors"), scene(7, ["=rust"])
    assert model.evaluate([(image, truth)], classes=["background", NAME])[NAME] > 75
    assert not errors and all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
