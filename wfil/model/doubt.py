"""How much a label would help on an image."""

import numpy as np


def doubt(confidence: np.ndarray) -> float:
    """From 0 to 1: the share of the pixels that the model itself expects to be wrong. `confidence` runs to 255."""
    return 1 - float(confidence.mean()) / 255
