"""What the writers share."""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from wfil.data.images import Size
from wfil.data.objects import Object


class Annotated(NamedTuple):
    name: PurePosixPath
    """Of the image's copy, below the folder of images."""
    size: Size
    objects: list[Object]


def run_lengths(starts_and_ends: np.ndarray, total: int) -> list[int]:
    """The first run lies outside the object, and may be empty."""
    runs = np.diff(starts_and_ends, prepend=0, append=total).tolist()
    return runs if runs[-1] else runs[:-1]


def outline(found: Object) -> np.ndarray:
    """[N, 2] of x and y: the corners of a path through the outer pixels. Filled with its edge, it is the object."""
    from skimage.measure import find_contours  # Slow to import.

    padded = np.pad(found.inside, 1)
    # The first contour is the outer one. Each of its points lies between a pixel inside and one outside.
    between = find_contours(padded, 0.5, fully_connected="high")[0]
    before, after = np.floor(between).astype(int), np.ceil(between).astype(int)
    path = np.where(padded[*before.T][:, None], before, after)[:-1]
    moved = np.diff(path, axis=0, prepend=path[-1:]).any(axis=1)
    path = path[moved] if moved.any() else path[:1]
    turns = (np.roll(path, -1, axis=0) - path != path - np.roll(path, 1, axis=0)).any(axis=1)
    corners = path[turns] if turns.any() else path
    return np.resize(corners, (max(len(corners), 3), 2))[:, ::-1] + [found.box.left - 1, found.box.top - 1]
