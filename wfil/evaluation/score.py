"""Scoring a model on the whole validation or tuning split."""

from dataclasses import dataclass

import numpy as np

from wfil.data.task import Task
from wfil.errors import WfilError
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.model.compute import Compute
from wfil.model.freeze import frozen_copy
from wfil.model.labels import label_map
from wfil.model.parallel import side_by_side
from wfil.model.segmenter import Segmenter
from wfil.progress import track
from wfil.training.feed import Cache, whole_image

EXTREMES = 4


@dataclass(frozen=True)
class Scores:
    confusion: np.ndarray
    best_rows: list[int]
    worst_rows: list[int]


def score(model: Segmenter, task: Task, compute: Compute, cache: Cache | None = None) -> Scores:
    working, classes = frozen_copy(model, compute), len(model.classes)
    learnt, rows = classes - 1 - len(task.base), task.dataset.rows(task.scored_part)

    def confusion_of(row: int) -> np.ndarray:
        inputs, truth = (
            whole_image(working, task.dataset, row, cache, model.head.reads_pixels),
            task.labels(row, learnt),
        )
        with compute.autocast():
            scores = working(inputs)[0]
        if not scores.sum().isfinite():
            raise WfilError("The model's scores are NaN or infinite. Lower the learning rates.")
        return confusion_matrix(truth, label_map(scores, inputs.frame, truth.shape).cpu().numpy(), classes)

    total = np.zeros((classes, classes), np.int64)
    ranked: list[tuple[float, int]] = []
    for confusion, row in zip(track(side_by_side(confusion_of, rows), "Scoring", len(rows)), rows, strict=True):
        total += confusion
        if (shown := confusion[1:].any(axis=1)).any():
            ranked = sorted([*ranked, (class_iou(confusion)[1:][shown].mean(), row)])
            del ranked[EXTREMES:-EXTREMES]
    order = [row for _, row in ranked]
    return Scores(total, order[::-1][:EXTREMES], order[:EXTREMES])
