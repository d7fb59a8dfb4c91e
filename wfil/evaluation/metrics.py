"""Scores from a confusion matrix."""

from typing import NamedTuple

import numpy as np

from wfil.data.source import IGNORE


class Counts(NamedTuple):
    """Pixels of one class. Scores are in percent."""

    hits: int
    true: int
    predicted: int

    @property
    def iou(self) -> float:
        return 100 * self.hits / (self.true + self.predicted - self.hits)

    @property
    def precision(self) -> float | None:
        return 100 * self.hits / self.predicted if self.predicted else None

    @property
    def recall(self) -> float | None:
        return 100 * self.hits / self.true if self.true else None


def class_counts(confusion: np.ndarray) -> dict[int, Counts]:
    """Of each label that is true or predicted somewhere."""
    columns = np.column_stack([np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)])
    return {label: Counts(*counts) for label, counts in enumerate(columns.tolist()) if any(counts)}


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class], without the ignored pixels."""
    pairs = truth.astype(np.uint16).ravel() << 8 | predicted.ravel()
    # Masks are long runs of one pair, and counting runs is several times faster than counting pixels.
    starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1]]))
    lengths, true, chosen = np.diff(starts, append=len(pairs)), pairs[starts] >> 8, pairs[starts] & 255
    counts = np.bincount((true * classes + chosen)[true != IGNORE], lengths[true != IGNORE], classes * classes)
    return counts.astype(np.int64).reshape(classes, classes)


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """In percent. A class with an empty union is NaN, and so leaves any mean."""
    hits = np.diag(confusion)
    union = confusion.sum(axis=0) + confusion.sum(axis=1) - hits
    return np.divide(100 * hits, union, out=np.full(len(hits), np.nan), where=union > 0)
