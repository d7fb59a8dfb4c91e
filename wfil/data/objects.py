"""A mask's connected objects. Pixels that touch at a corner belong together.

An object is kept as its runs along the rows, so that a mask of a gigapixel needs no second array of its size.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from wfil.data.source import BACKGROUND, Box

BLOCK = 4096  # The side of the largest piece of an object that is measured at once.


class Object(NamedTuple):
    box: Box
    runs: np.ndarray
    """[3, N] in reading order: each run's row, its first column, and the column after its last."""

    @property
    def inside(self) -> np.ndarray:
        """Which of the box's pixels are its own."""
        return self.within(*self.box.area)

    @property
    def has_holes(self) -> bool:
        from scipy import ndimage  # Slow to import, and needed only here.

        return ndimage.label(np.pad(~self.inside, 1, constant_values=True))[1] > 1

    def within(self, rows: slice, columns: slice) -> np.ndarray:
        """Which pixels of this part of the image are its own."""
        row, *ends = self.runs[:, slice(*np.searchsorted(self.runs[0], [rows.start, rows.stop]))]
        first, after = np.clip(ends, columns.start, columns.stop) - columns.start
        steps, shown = np.zeros((rows.stop - rows.start, columns.stop - columns.start + 1), np.int8), first < after
        steps[row[shown] - rows.start, first[shown]] = 1
        steps[row[shown] - rows.start, after[shown]] = -1
        return steps[:, :-1].cumsum(axis=1, dtype=np.int8).view(bool)

    def blocks(self) -> Iterator[tuple[slice, slice]]:
        """Rows and columns that cover its box once."""
        rows, columns = (
            [slice(start, min(start + BLOCK, side.stop)) for start in range(side.start, side.stop, BLOCK)]
            for side in self.box.area
        )
        return product(rows, columns)


def objects_in(labels: np.ndarray) -> Iterator[Object]:
    """Of every label but background, from the top down."""
    found = np.concatenate([_runs(labels[top : top + 512], top) for top in range(0, len(labels), 512)], axis=1)
    for label in np.unique(found[3]).tolist():
        runs = found[:3, found[3] == label]
        numbers = _object_numbers(runs, labels.shape[1])
        for own in np.split(runs[:, numbers.argsort(stable=True)], np.bincount(numbers).cumsum()[:-1], axis=1):
            yield Object(Box(label, int(own[1].min()), int(own[0, 0]), int(own[2].max()), int(own[0, -1]) + 1), own)


def _runs(band: np.ndarray, top: int) -> np.ndarray:
    """[4, N]: as in `Object.runs`, and then each run's label."""
    begins = np.ones(band.shape, bool)
    np.not_equal(band[:, 1:], band[:, :-1], out=begins[:, 1:])
    places = np.flatnonzero(begins)
    rows, firsts = np.divmod(places, band.shape[1])
    runs = np.stack([top + rows, firsts, firsts + np.diff(places, append=band.size), band[rows, firsts]])
    return runs[:, runs[3] != BACKGROUND].astype(np.int32)


def _object_numbers(runs: np.ndarray, width: int) -> np.ndarray:
    """Each run is joined to those of the next row that it touches, which follow one another."""
    pitch = width + 2  # Counted along the rows, with a gap that keeps one row's end from the next one's start.
    firsts, afters = runs[1:] + runs[0].astype(np.int64) * pitch
    lowest = np.searchsorted(afters, firsts + pitch)
    counts = np.searchsorted(firsts, afters + pitch, side="right") - lowest
    offsets = np.concatenate([[0], counts.cumsum()])
    touched = np.arange(offsets[-1]) + np.repeat(lowest - offsets[:-1], counts)
    return connected_components(csr_array((np.ones(len(touched)), touched, offsets), shape=(len(counts),) * 2))[1]
