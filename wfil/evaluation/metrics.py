"""IoU from one confusion matrix over all images."""

import numpy as np

from wfil.data.source import IGNORE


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
