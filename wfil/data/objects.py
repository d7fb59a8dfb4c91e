"""A mask's connected objects. Pixels that touch at a corner belong together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from wfil.data.source import Box


class Object(NamedTuple):
    box: Box
    inside: np.ndarray
    """Which of the box's pixels are its own."""

    @property
    def has_holes(self) -> bool:
        return ndimage.label(np.pad(~self.inside, 1, constant_values=True))[1] > 1


def objects_in(labels: np.ndarray) -> Iterator[Object]:
    """Of every label but background, from the top down."""
    for label, area in enumerate(ndimage.find_objects(labels), 1):
        if area is None:
            continue
        numbers, _ = ndimage.label(labels[area] == label, np.ones((3, 3)))
        top, left = area[0].start, area[1].start
        for number, (rows, columns) in enumerate(ndimage.find_objects(numbers), 1):
            box = Box(label, left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
            yield Object(box, numbers[rows, columns] == number)
