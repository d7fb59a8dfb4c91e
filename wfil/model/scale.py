"""The working size: the long side at which a model sees its examples, chosen so that thin objects still show."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from wfil.data.examples import Examples, showing, thinned
from wfil.data.source import IGNORE

THINNEST = 4  # The pixels that the thinnest class should be wide when a learner looks closest.
MAX_ZOOM = 4  # How much closer than the working size a learner may look.
MAX_WORKING_SIZE = 16384
MEASURED_IMAGES = 20


def thickness(masks: Sequence[np.ndarray], label: int) -> float:
    """Twice a class's area over its outline, as a share of the long side: a stroke's width, or a disc's radius."""
    area = outline = 0.0
    for mask in masks:
        inside, side = mask == label, max(mask.shape)
        steps = np.count_nonzero(inside[1:] != inside[:-1]) + np.count_nonzero(inside[:, 1:] != inside[:, :-1])
        area += np.count_nonzero(inside) / side**2
        outline += steps * np.pi / 4 / side  # Steps along the axes overstate a slanted outline by 4/π on average.
    return 2 * area / outline if outline else 1


def choose_working_size(examples: Examples, network_size: int) -> int:
    """The network's own size, unless a class would be too thin to draw even at the closest look."""
    sizes = [network_size]
    for label in examples.taught:
        masks = [example.labels() for example in thinned(showing(examples.labelled, label), MEASURED_IMAGES)]
        # A stroke's width says nothing about its object's.
        if whole := [mask for mask in masks if label in mask and np.mean(mask == IGNORE) < 0.5]:
            closest = min(THINNEST / thickness(whole, label), median(max(mask.shape) for mask in whole))
            sizes.append(round(closest / MAX_ZOOM))
    # Tiles lose context, which a small gain in size is not worth.
    return min(max(sizes), MAX_WORKING_SIZE) if max(sizes) > 1.5 * network_size else network_size
