"""Folds, supports, views and scores."""

from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchmetrics.classification import MulticlassJaccardIndex

from tests.project import CHECKOUT
from wfil.data.supports import choose_supports, draw_supports
from wfil.data.task import Task
from wfil.data.views import random_crop
from wfil.errors import WfilError
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.evaluation.tables import summarise
from wfil.workflow.plan import Plan
from wfil.workflow.settings import Config
from wfil.workflow.store import Store


def plan_of(name, **settings):
    config = Config(yaml.safe_load((CHECKOUT / "config.yaml").read_text()) | settings)
    return Plan(config, config.experiment(name), Store(Path("nowhere")))


def test_folds_are_the_benchmarks():
    assert plan_of("pascal").novel(1) == [*range(1, 6), *range(11, 21)]
    assert plan_of("pascal-15-5").novel(1) == [6, 7, 8, 9, 10]
    assert plan_of("coco").novel(2) == list(range(3, 81, 4))


def test_the_last_subset_may_be_smaller():
    plan = plan_of("pascal", increments=[4])
    assert plan.store.spec(plan.chains(["WFIL"])[0].steps[0]).settings["learnt"] == [4, 8, 12, 15]


@given(seed=st.integers(0, 99), shots=st.integers(1, 3))
def test_supports_are_large_distinct_and_nested(task, seed, shots):
    task = Task(task.dataset, [6, 7, 8])
    supports = draw_supports(task, shots, seed, 300)
    assert [rows[:shots] for rows in draw_supports(task, shots + 2, seed, 300)] == supports
    assert len({row for rows in supports for row in rows}) == 3 * shots
    assert all(
        task.training_areas(label)[row] >= 300 for label, rows in zip(task.novel, supports, strict=True) for row in rows
    )


def test_scarce_supports_fall_back_to_the_largest_and_then_repeat(task):
    task = Task(task.dataset, [6])
    areas = task.training_areas(6)
    [rows] = draw_supports(task, len(areas) + 1, 0, 10**6)
    assert [areas[row] for row in rows] == [*sorted(areas.values(), reverse=True), max(areas.values())]


def test_supports_can_be_listed(task):
    assert choose_supports(task, 1, 0, 300, {"red striped": ["train0005", "train\\images\\train0025.png"]})[0] == [
        5,
        25,
    ]
    with pytest.raises(WfilError, match="val0005"):
        choose_supports(task, 1, 0, 300, {"red striped": ["val0005"]})


def test_novel_objects_can_take_their_surroundings_label(task):
    around = Task(task.dataset, task.novel, novel_in_base="surroundings")
    whole, taken = {example.name: example for example in task.dataset.examples("train").values()}, 0
    for filled, plain in zip(around.for_base_training().labelled, task.for_base_training().labelled, strict=True):
        hidden = np.isin(whole[plain.name].labels(), task.novel)
        assert (filled.labels() == plain.labels())[~hidden].all() and not plain.labels()[hidden].any()
        assert filled.labels()[hidden].max(initial=0) <= 5
        taken += filled.labels()[hidden].any()
    assert taken


@given(seed=st.integers(0, 999), side=st.integers(8, 90))
def test_crops_keep_pixels_and_labels_together(seed, side):
    labels = np.kron(np.random.default_rng(seed).integers(2, size=(3, 4)), np.ones((20, 20))).astype(np.uint8)
    image = Image.fromarray(labels * 255).convert("RGB")
    pixels, cropped = random_crop(image, labels, side, (0.8, 1.3), np.random.default_rng(seed))
    assert pixels.shape[:2] == cropped.shape and max(cropped.shape) <= side
    assert (cropped[pixels[..., 0] == 255] == 1).all() and (cropped[pixels[..., 0] == 0] == 0).all()


@given(seed=st.integers(0, 999), classes=st.integers(3, 250))
def test_miou_equals_torchmetrics(seed, classes):
    random = np.random.default_rng(seed)
    truth, predicted = random.integers(classes - 1, size=(2, 3, 9, 6), dtype=np.uint8).repeat(3, axis=3)
    predicted = np.where(random.random(truth.shape) < 0.5, truth, predicted)
    truth[random.random(truth.shape) < 0.1] = 255
    ours = np.nanmean(class_iou(sum(confusion_matrix(*pair, classes) for pair in zip(truth, predicted, strict=True))))
    theirs = MulticlassJaccardIndex(classes, ignore_index=255)(
        torch.tensor(predicted).long(), torch.tensor(truth).long()
    )
    assert ours == pytest.approx(100 * theirs.item(), abs=1e-3)


def test_tables_give_both_conventions_and_the_spread():
    shared = {"method": "WFIL", "increment": 5, "fold": 0, "steps": 1, "protocol": "p", "data": "sample"}
    ious = [(0, "base", 75), (1, "background", 90), (1, "base", 60), (1, "novel", 10), (1, "novel", 20)]
    rows = [
        shared | {"seed": s, "step": step, "role": role, "iou": iou + 2 * s} for s in (0, 1) for step, role, iou in ious
    ]
    [row] = summarise([*rows, rows[-1] | {"iou": ""}])
    assert (row["base"], row["novel"], row["total"], row["runs"]) == (76, 16, 46, 2)
    assert (row["base_without_background"], row["mean_of_base_and_novel"], row["forgetting"]) == (61, 38.5, 15)
    assert row["novel_sd"] == row["novel_seed_sd"] == 1.41
