"""Scoring a model on a user's labelled images, with classes matched by name."""

from collections.abc import Iterable, Sequence

import numpy as np

from wfil.data.dataset import Dataset
from wfil.data.source import BACKGROUND, IGNORE
from wfil.errors import WfilError
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.model.parallel import side_by_side
from wfil.model.predict import MAX_IMAGES_AT_ONCE, Predictor
from wfil.progress import track


def relabelling(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """A table from labels that mean `names` to labels that mean `classes`. Other names become background."""
    table = np.full(256, IGNORE, np.uint8)
    table[: len(names)] = [classes.index(name) if name in classes else BACKGROUND for name in names]
    return table


def named_iou(pairs: Iterable[tuple[np.ndarray, np.ndarray]], classes: Sequence[str]) -> dict[str, float]:
    """From pairs of true and predicted labels: the IoU, in percent, of each class that the truth shows."""
    confusion = np.zeros((len(classes),) * 2, np.int64)
    for truth, predicted in pairs:
        confusion += confusion_matrix(truth, predicted, len(classes))
    scores = zip(classes, class_iou(confusion), confusion.sum(axis=1), strict=True)
    return {name: float(iou) for name, iou, shown in scores if shown}


def evaluate(predictor: Predictor, dataset: Dataset) -> dict[str, float]:
    """On the validation split if the data has its own, and otherwise on all of it.

    A class that only the model or only the data knows counts as background.
    """
    known = predictor.model.classes
    shared = [name for name in known if name in dataset.classes]
    if len(shared) == 1:
        raise WfilError(
            f"{dataset.root} labels {', '.join(dataset.classes[1:])}, but the model knows {', '.join(known[1:])}. "
            "Classes are matched by name, so rename the data's."
        )
    true_table, predicted_table = relabelling(dataset.classes, shared), relabelling(known, shared)
    rows = dataset.rows("validation" if dataset.own_split else "all")

    def pair(row: int) -> tuple[np.ndarray, np.ndarray]:
        return true_table[dataset.labels(row)], predicted_table[predictor.labels(dataset.image(row))]

    return named_iou(track(side_by_side(pair, rows, min(len(rows), MAX_IMAGES_AT_ONCE)), "Scoring", len(rows)), shared)
