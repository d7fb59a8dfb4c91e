"""Draws the manual's two pictures. Run it from the checkout: python docs/pictures.py"""

import colorsys
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from matplotlib.figure import Figure

import wfil
from wfil.data.demo import HUES, write_scenes
from wfil.data.folder import opened
from wfil.workflow.settings import Config
from wfil.workflow.targets import Targets

DOCS = Path(__file__).parent
MODELS = {
    "Before:\n5 classes": "results/demo/base.safetensors",
    "After: 15 more,\none image each": "results/demo/model.safetensors",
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
    """The stages of one fold and seed as wfil plans them, without the edges that others imply."""
    config = yaml.safe_load((DOCS.parent / "config.yaml").read_bytes()) | {"folds": [0], "increments": [8]}
    targets, seen = Targets(Config(config), "pascal-dinov2", []), set()
    lines = ["node [shape=box, style=rounded, fontname=sans, fontsize=11, height=0.3]; edge [color=grey40]"]
    for stage in (stage for stem in ("table1", "model") for stage in targets.stage(stem).with_all_before(seen)):
        step = stage.kind == "step" and f"{stage.settings['method']}\\nstep {stage.title.split()[-1]}"
        lines.append(f'"{stage.name}" [label="{step or stage.kind}"]')
        needs = stage.inputs | {role: other for role, other in stage.after.items() if role in ("data", "features")}
        needs |= stage.after if stage.kind == "unpack" else {}
        lines += [f'"{other.name}" -> "{stage.name}"' for other in needs.values()]
    graph = "\n".join(["digraph wfil {", *lines, "}"])
    reduced = subprocess.check_output(["tred"], input=graph, text=True)
    subprocess.run(["dot", "-Granksep=0.25", "-Tsvg", "-o", DOCS / "graph.svg"], input=reduced, text=True, check=True)


if __name__ == "__main__":
    draw_graph()
    draw_demo()
