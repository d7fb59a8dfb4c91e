"""Boxes among the labels of an image."""

from collections.abc import Iterable, Sequence

import numpy as np

from wfil.data.images import Size
from wfil.data.source import BACKGROUND, IGNORE, Box, Drawing

UNPAINTED = 254  # Above every class. It lasts only while an image is drawn.


def box_in(size: Size, label: int, left: float, top: float, right: float, bottom: float) -> Box:
    """Rounded to at least one whole pixel, and cut at the image's edges."""
    height, width = size
    if not (left <= right and top <= bottom and np.isfinite([left, top, right, bottom]).all()):
        raise ValueError("a box has a negative size, or a coordinate that is no number")
    if right <= 0 or bottom <= 0 or left >= width or top >= height:
        raise ValueError("a box lies outside the image")
    left, top = min(max(round(left), 0), width - 1), min(max(round(top), 0), height - 1)
    return Box(label, left, top, min(max(round(right), left + 1), width), min(max(round(bottom), top + 1), height))


def finished(canvas: np.ndarray, boxes: Sequence[Box], rest: int = BACKGROUND) -> Drawing:
    """What is still UNPAINTED becomes IGNORE inside the boxes, and `rest` outside."""
    labels, boxes = canvas.copy(), [box for box in boxes if box.label != BACKGROUND]
    for box in boxes:
        part = labels[box.area]
        part[part == UNPAINTED] = IGNORE
    labels[labels == UNPAINTED] = rest
    return Drawing(labels, tuple(box for box in boxes if box.label != IGNORE))


def largest_first(boxes: Iterable[Box]) -> list[Box]:
    return sorted(boxes, key=lambda box: -box.pixels)


def filled(labels: np.ndarray, boxes: Iterable[Box]) -> np.ndarray:
    """With each box's label on the unlabelled pixels inside it. Small boxes lie on large ones."""
    result = labels.copy()
    for box in largest_first(boxes):
        result[box.area][labels[box.area] == IGNORE] = box.label
    return result
