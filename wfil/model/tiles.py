"""Cutting an image that is large at the model's working scale into parts that the network can take."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from PIL import Image

from wfil.model.head import Inputs
from wfil.model.segmenter import Segmenter

MARGIN = 1 / 16  # Of a tile's side. It gives context, and its predictions are dropped.


@dataclass(frozen=True)
class Tile:
    """`area` and `core` are slices of the image, and `core_in_area` is the same core as a slice of the area."""

    inputs: Inputs
    area: tuple[slice, slice]
    core: tuple[slice, slice]
    core_in_area: tuple[slice, slice]


def _spans(length: int, longest: int) -> list[tuple[slice, slice, slice]]:
    """Areas of one length whose cores cover 0 to `length` exactly once."""
    if length <= longest:
        return [(slice(0, length),) * 3]
    margin = int(longest * MARGIN)
    count = -(-(length - 2 * margin) // (longest - 2 * margin))
    span = -(-(length + 2 * margin * (count - 1)) // count)
    starts = [number * (length - span) // (count - 1) for number in range(count)]
    cuts = [0, *((before + span + after) // 2 for before, after in pairwise(starts)), length]
    return [
        (slice(start, start + span), slice(first, last), slice(first - start, last - start))
        for start, (first, last) in zip(starts, pairwise(cuts), strict=True)
    ]


def tiles(model: Segmenter, image: Image.Image) -> Iterator[Tile]:
    """One tile for the whole image, unless the working size is above the network's."""
    scale = model.working_size / max(image.size)
    longest = max(max(image.size) * model.network.image_size // model.working_size, 1)
    for rows, columns in product(_spans(image.height, longest), _spans(image.width, longest)):
        area, core, core_in_area = zip(rows, columns, strict=True)
        box = (area[1].start, area[0].start, area[1].stop, area[0].stop)
        size = (box[3] - box[1], box[2] - box[0])
        frame = model.frame(size, round(max(size) * scale))
        pixels = np.array(image.resize(frame.content[::-1], Image.Resampling.BILINEAR, box))
        yield Tile(model.inputs(pixels, frame), area, core, core_in_area)
