"""What holds for every learner, through the real workflow: it learns, and only from what it may see."""

import shutil
from statistics import fmean

import numpy as np
import pytest
from PIL import Image

from tests.blots import CLASSES, NOVEL, write_blots
from tests.project import TINY, Project
from wfil.learners.registry import learners

# Each learner's first method, the paper's own, and the manual's worked learner.
METHODS = [*(next(iter(learner.methods)) for learner in learners().values()), "WFIL", "class-means"]
SUPPORTS = {"rust": ["000", "002"], "frost": ["001", "003"]}
BLOTS = TINY | {
    "dataset": "blots",
    "novel": list(NOVEL),
    "supports": SUPPORTS,
    "methods": METHODS,
    "increments": [2],
    "image_size": 65,
    "crop_size": 65,
    "scale_range": [1.3, 1.4],
    "decoder": "light",
    "width": 64,
    "base_epochs": 30,
    "step_epochs": 60,
    "step_rate": 0.03,
    "min_area": 100,
}
RUNS = "results/blots/runs.csv"

pytestmark = pytest.mark.xdist_group("taught")  # So that only one worker trains them all.


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("taught"))
    project.add_example("wfil/learners/means/")
    write_blots(project.folder / "blots")
    project.configure(datasets={"blots": {"root": "blots"}}, experiments={"blots": BLOTS})
    project.run(RUNS)
    return project


def test_every_learner_learns_the_novel_classes_and_keeps_the_others(taught):
    final = [row for row in taught.table(RUNS) if row["step"] == row["steps"]]
    assert {(row["method"], row["class"]) for row in final} == {(m, name) for m in METHODS for name in CLASSES}
    for method in METHODS:
        iou = {row["class"]: float(row["iou"]) for row in final if row["method"] == method}
        # A mean, since BCM gives up a base class that it takes a novel one for, if no support shows it.
        assert min(iou[name] for name in NOVEL) > 20 and fmean(iou[name] for name in iou.keys() - NOVEL) > 40, method


def test_no_learners_weights_depend_on_validation_data_or_hidden_labels(taught, tmp_path):
    other, random = taught.copy_to(tmp_path / "other"), np.random.default_rng(0)
    shutil.rmtree(other.folder / "results")
    for file in other.folder.glob("blots/val/*.png"):
        shape, top = ((48, 48), len(CLASSES)) if "mask" in file.name else ((48, 48, 3), 256)
        Image.fromarray(random.integers(top, size=shape, dtype=np.uint8)).save(file)
    # Outside the supports, nobody has labelled the novel classes.
    for file in other.folder.glob("blots/train/*_mask.png"):
        if not any(file.name[:3] in names for names in SUPPORTS.values()):
            labels = np.array(Image.open(file))
            hidden = (labels == 0) | (labels >= CLASSES.index("rust"))
            labels[hidden] = random.choice([0, CLASSES.index("rust"), CLASSES.index("frost")], hidden.sum())
            Image.fromarray(labels).save(file)
    other.run(RUNS)
    assert other.table(RUNS) != taught.table(RUNS)
    assert len(taught.weights()) > len(METHODS)
    assert sorted(other.weights().values()) == sorted(taught.weights().values())
