"""Draws the manual's pictures. Run it from the checkout: python -m docs.pictures"""

import colorsys
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter

import wfil
from tests.browser import add_class, browser, drag, new_overlay, served
from tests.browser import opened as opened_page
from wfil.data.demo import HUES, write_scenes
from wfil.data.folder import opened

DOCS = Path(__file__).parent
MODELS = {
    "Before:\n15 classes": "results/demo/base.safetensors",
    "After: 5 more,\none image each": "results/demo/model.safetensors",
}
HATCHES = {"plain": None, "striped": "////", "dotted": "...", "ringed": "oo"}
IMAGES = 7


def draw_labels(axes, labels, classes):
    """A class is drawn in its own colour and pattern, so a right label looks like its object."""
    axes.set_facecolor("0.92")
    for label in set(np.unique(labels)) - {0, 255}:
        hue, pattern = classes[label].split()
        colour = colorsys.hsv_to_rgb(HUES[hue], 0.6, 0.95)
        axes.contourf((labels == label) * 1.0, [0.5, 1], colors=[colour], hatches=[HATCHES[pattern]])


def draw_demo():
    """The demo's first validation images, with no choosing."""
    subprocess.run(["snakemake", "--cores", "2", *MODELS.values()], check=True)
    models, figure = [wfil.load(path) for path in MODELS.values()], Figure((10.3, 5.1), layout="constrained")
    grid = figure.subplots(4, IMAGES, sharex=True, sharey=True, subplot_kw={"xticks": [], "yticks": [], "aspect": 1})
    with TemporaryDirectory() as folder:
        write_scenes(Path(folder), IMAGES, seed=1)
        with opened(Path(folder)) as dataset:
            for row, (photo, *predictions, truth) in enumerate(grid.T):
                for axes, model in zip(predictions, models, strict=True):
                    draw_labels(axes, model.predict(dataset.image(row)), model.classes)
                draw_labels(truth, dataset.labels(row), dataset.classes)
                photo.imshow(dataset.image(row))
    for axes, title in zip(grid[:, 0], ["Image", *MODELS, "Truth"], strict=True):
        axes.set_ylabel(title, rotation=0, ha="right", va="center")
    figure.savefig(DOCS / "demo.png", dpi=100)


def draw_graph():
    """Snakemake's own graph of the rules, without the edges that others imply."""
    targets = [f"results/pascal-dinov2/{name}" for name in ("table1.csv", "model.safetensors")]
    graph = subprocess.check_output(["snakemake", *targets, "--rulegraph"], text=True)
    reduced = subprocess.check_output(["tred"], input=graph, text=True)
    subprocess.run(["dot", "-Granksep=0.25", "-Tsvg", "-o", DOCS / "graph.svg"], input=reduced, text=True, check=True)


def cells(random):
    """A picture of pale cells with dark nuclei, and their centres as shares of its width and height."""
    rows, columns = np.mgrid[:480, :640]
    wobble, grain = (gaussian_filter(random.normal(size=rows.shape), blur) for blur in (14, 1.5))
    pixels = np.full((*rows.shape, 3), (232.0, 222, 226))
    centres = (np.argwhere(random.random((4, 3)) < 0.85) + random.uniform(0.38, 0.62, 2)) / (4, 3)
    centres += random.uniform(-0.03, 0.03, centres.shape)
    for x, y in centres:
        distance = np.hypot(columns - 640 * x, rows - 480 * y) / random.uniform(42, 60) + 5 * wobble
        pixels[distance < 1], pixels[distance < 0.45] = (206, 160, 196), (104, 62, 142)
    return (gaussian_filter(pixels, (1.2, 1.2, 0)) + 35 * grain[..., None]).clip(0, 255).astype(np.uint8), centres


def draw_page():
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder, browser() as context:
        pictures = [cells(random) for _ in range(10)]
        for number, (pixels, _) in enumerate(pictures):
            Image.fromarray(pixels).save(Path(folder, f"slide-{number}.png"))
        with served(folder) as (_, address):
            page = opened_page(context, address)
            for name in ("nucleus", "cytoplasm"):
                add_class(page, name)
            for x, y in pictures[0][1][3:5]:
                for key, radius in {"1": 15, "2": 36, "g": 68}.items():
                    page.keyboard.press(key)
                    turns = np.linspace(0, 3.5, 10)
                    with new_overlay(page):
                        drag(
                            page, *zip(x + radius / 640 * np.cos(turns), y + radius / 480 * np.sin(turns), strict=True)
                        )
            page.wait_for_timeout(12_000)  # For the thumbnails.
            page.screenshot(path=DOCS / "label.png")
    Image.open(DOCS / "label.png").quantize(255, dither=Image.Dither.NONE).save(DOCS / "label.png", optimize=True)


if __name__ == "__main__":
    draw_graph()
    draw_demo()
    draw_page()
