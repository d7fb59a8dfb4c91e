"""Draws the manual's two pictures. Run it from the checkout: python docs/pictures.py"""

import colorsys
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

import wfil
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


if __name__ == "__main__":
    draw_graph()
    draw_demo()
