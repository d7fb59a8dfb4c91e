"""How an image and its mask are shown to a network. Pure functions of their arguments, so training can resume."""

import numpy as np
from PIL import Image

from wfil.data.images import Size
from wfil.data.source import IGNORE


def resized_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    return np.array(Image.fromarray(labels).resize(size[::-1], Image.Resampling.NEAREST))


def padded_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    return np.pad(
        labels, [(0, full - part) for full, part in zip(size, labels.shape, strict=True)], constant_values=IGNORE
    )


def random_crop(
    image: Image.Image, labels: np.ndarray, side: int, scale_range: tuple[float, float], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Zoom, crop to at most `side` pixels each way, and perhaps flip. Only the part that is kept gets resampled."""
    scale = random.uniform(*scale_range)
    width, height = (max(1, min(side, int(length * scale))) for length in image.size)
    span_x, span_y = min(width / scale, image.width), min(height / scale, image.height)
    left, top = random.uniform(0, image.width - span_x), random.uniform(0, image.height - span_y)
    box = (left, top, min(left + span_x, image.width), min(top + span_y, image.height))
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box))
    labels = np.asarray(Image.fromarray(labels).resize((width, height), Image.Resampling.NEAREST, box))
    direction = -1 if random.random() < 0.5 else 1
    return pixels[:, ::direction].copy(), labels[:, ::direction].copy()
