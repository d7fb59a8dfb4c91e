"""Cheaper labels and other forms of the same images, made from full masks and plain images."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from wfil.data.source import IGNORE

SCRIBBLED_SHARE = 0.02
MOSAIC_SIDE = 4
ENLARGEMENT = 4


def scribbles(mask):
    """Strokes on 2% of the pixels, shared equally among the classes while they have pixels to spare.

    A stroke wanders at random, and keeps only its pixels on its own class.
    """
    random, strokes = np.random.default_rng(0), np.full_like(mask, IGNORE)
    labels = sorted(set(np.unique(mask)) - {IGNORE}, key=lambda label: np.sum(mask == label))
    budget, side = SCRIBBLED_SHARE * mask.size, max(mask.shape)
    for number, label in enumerate(labels):
        inside, canvas = mask == label, Image.new("1", mask.shape[::-1])
        places, drawn = np.argwhere(inside), np.zeros_like(inside)
        wanted = min(budget / (len(labels) - number), len(places) / 2)
        while drawn.sum() < wanted:
            heading = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, 0.4, 8))
            path = complex(*random.choice(places)[::-1]) + np.cumsum([0, *(side / 64 * np.exp(1j * heading))])
            ImageDraw.Draw(canvas).line(path.view(float).tolist(), 1, max(round(side / 150), 1))
            drawn = np.asarray(canvas) & inside
        strokes[drawn] = label
        budget -= drawn.sum()
    return strokes


def boxes(mask):
    """(label, left, top, right, bottom) for each connected object. Parts that nearly touch count as one."""
    found = []
    for label in set(np.unique(mask).tolist()) - {0, IGNORE}:
        objects, _ = ndimage.label(ndimage.binary_dilation(mask == label, iterations=4))
        for rows, columns in ndimage.find_objects(objects * (mask == label)):
            found.append((label, columns.start, rows.start, columns.stop, rows.stop))
    return found


def narrow_16_bit(pairs):
    return [(4000 + 4 * image.astype(np.uint16), mask) for image, mask in pairs]


def frames(pairs):
    """What a mosaic is made of: 16 images, repeated if need be, and cut to the smallest one's size."""
    height, width = np.min([mask.shape for _, mask in pairs], axis=0)
    chosen = [pairs[number % len(pairs)] for number in range(MOSAIC_SIDE**2)]
    return [(image[:height, :width], mask[:height, :width]) for image, mask in chosen]


def mosaic(pairs):
    def joined(parts):
        rows = [np.concatenate(parts[first::MOSAIC_SIDE], axis=1) for first in range(MOSAIC_SIDE)]
        return np.concatenate(rows)

    return [tuple(map(joined, zip(*frames(pairs), strict=True)))]


def enlarged(pairs):
    def larger(array, how):
        return np.asarray(Image.fromarray(array).resize([ENLARGEMENT * side for side in array.shape[1::-1]], how))

    return [(larger(image, Image.BICUBIC), larger(mask, Image.NEAREST)) for image, mask in pairs]


LABELS = {"masks": lambda mask: mask, "scribbles": scribbles}
IMAGES = {"plain": lambda pairs: pairs, "frames": frames, "mosaic": mosaic, "enlarged": enlarged}
