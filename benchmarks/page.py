"""How soon the labelling page answers, in a real browser.

    python -m benchmarks.page PHOTOS

PHOTOS are repeated to make a folder of 5000. Strokes are timed once 20 of them are labelled, while the fine fit runs.
"""

import shutil
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np

from tests.browser import add_class, browser, drag, new_overlay, opened, served

IMAGES, LABELLED, STROKES = 5000, 20, 20
STOPWATCH = """
window.waits = [];
addEventListener("pointerup", () => (window.released = performance.now()), true);
document.getElementById("prediction").onload = () => {
  if (window.released) waits.push((performance.now() - window.released) / 1000);
  window.released = null;
};
"""


def main(photos):
    random = np.random.default_rng(0)

    def stroke(key):
        page.keyboard.press(key)
        with new_overlay(page):
            drag(page, *random.uniform(0.1, 0.9, (2, 2)).tolist())

    with tempfile.TemporaryDirectory() as folder, browser() as context:
        for number, photo in zip(range(IMAGES), cycle(sorted(Path(photos).iterdir())), strict=False):
            shutil.copyfile(photo, Path(folder, f"{number}{photo.suffix}"))
        started = time.monotonic()
        with served(folder) as (_, address):
            page = opened(context, address)
            print(f"Ready to paint {IMAGES} images after {time.monotonic() - started:.1f} s")
            for name in ("first", "second"):
                add_class(page, name)
            for image in page.request.get(f"{address}about").json()["images"][: LABELLED - 1]:
                for label in range(3):
                    marks = {"label": label, "radius": 5, "points": random.uniform(0, 300, (2, 2)).tolist()}
                    page.request.post(f"{address}images/{image['key']}/stroke", data=marks | {"edit": str(marks)[-60:]})
            page.keyboard.press("ArrowRight")
            page.wait_for_selector("#prediction[src]")
            page.wait_for_selector("#status:has-text('Learning')")
            page.evaluate(STOPWATCH)
            for _, key in zip(range(STROKES), cycle("12g"), strict=False):
                stroke(key)
                page.wait_for_timeout(1000)
            waits = page.evaluate("waits")
            print(page.inner_text("#count"))
    print(f"From a stroke to its overlay: median {median(waits):.2f} s, longest {max(waits):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1])
