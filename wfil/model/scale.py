"""The working scale: the long side at which a model sees images, chosen so that thin objects still show."""

from statistics import median

import numpy as np

from wfil.data.examples import Examples, showing, thinned

WANTED_THICKNESS = 10  # Pixels. More is a little sharper, and quadratically slower.
THINNEST = 3  # Pixels at the network's own size. Thicker objects gain less from tiles than they lose in context.
MAX_ZOOM = 2
MAX_WORKING_SIZE = 16384
MEASURED_IMAGES = 20


def thickness(mask: np.ndarray) -> float:
    """Twice the area over the outline: the width of a stroke, or the radius of a disc."""
    steps = np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1])
    # Steps along the axes overstate a slanted outline by 4/π on average.
    return 2 * np.count_nonzero(mask) / max(steps * np.pi / 4, 1)


def choose_working_size(examples: Examples, network_size: int) -> int:
    """The network's own size, unless a class would all but vanish there."""
    sizes = [network_size]
    for label in examples.taught:
        masks = (example.labels() == label for example in thinned(showing(examples.labelled, label), MEASURED_IMAGES))
        shares, sides = zip(*((thickness(mask) / max(mask.shape), max(mask.shape)) for mask in masks), strict=True)
        # Enlarging reveals nothing that is not already there, so small images are left alone.
        if median(shares) * network_size < THINNEST and median(sides) > MAX_ZOOM * network_size:
            sizes.append(round(min(WANTED_THICKNESS / median(shares), MAX_ZOOM * median(sides), MAX_WORKING_SIZE)))
    return max(sizes)
