"""Whether a lesson needs a detail network, and how closely that should look."""

import math
from collections.abc import Sequence
from statistics import harmonic_mean, median

import numpy as np

from wfil.data.source import IGNORE
from wfil.learners.plus.detail import CELL, patch_side
from wfil.model.scale import MAX_ZOOM, THINNEST, thickness
from wfil.model.segmenter import Segmenter

THICK = 3.0  # In patches. Classes as thick as this are left to the coarse head, if it fits its examples well.
GOOD_FIT = 0.8
THICK_WITH_BANK = 2.0  # The coarse head then knows far more images than a detail network would see.
THICK_FROM_BOXES = 1.0  # Their masks are guessed patch by patch, and a detail network would learn the errors.
USUAL_ZOOM = 2  # More loses context, so it is only for classes that would otherwise be too thin to draw.
ZOOMS = (1, 1.5, 2, 3, MAX_ZOOM)  # Lessons of one zoom share the encoder's work.
SPARSE = 0.5  # Masks that label less of their pixels are strokes or points.


def is_sparse(masks: Sequence[np.ndarray]) -> bool:
    return bool(np.mean([np.mean(mask != IGNORE) for mask in masks]) < SPARSE)


def thick_enough(has_bank: bool, has_boxes: bool) -> float:
    return THICK_FROM_BOXES if has_boxes else THICK_WITH_BANK if has_bank else math.inf


def choose_zoom(model: Segmenter, masks: Sequence[np.ndarray], fit: Sequence[float], thick: float) -> float | None:
    """`fit` is the coarse head's IoU, from 0 to 1, for each of the masks' classes.

    Classes that are `thick` patches thick are left to it whatever its fit.
    """
    patches = model.working_size / patch_side(model.encoder)
    widths = [patches * thickness(masks, label) for label in range(1, len(fit) + 1)]
    width = harmonic_mean(widths)
    if (width >= THICK and np.mean(fit) >= GOOD_FIT) or width >= thick:
        return None
    wanted = min(1 / min(widths), USUAL_ZOOM)  # The thinnest class then fills a patch.
    if not is_sparse(masks):  # A stroke's width says nothing about its object's.
        wanted = max(wanted, THINNEST / CELL / min(widths))
    wanted = min(wanted, median(max(mask.shape) for mask in masks) / CELL / patches)  # Enlarging reveals nothing.
    return min(ZOOMS, key=lambda zoom: abs(np.log(zoom / wanted)))
