"""Cutting an image that is large at the model's working scale into parts that the network can take."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise, product

import numpy as np
from PIL import Image
from torch import Tensor

from wfil.data.examples import Example
from wfil.model.cache import NO_CACHE, Cache
from wfil.model.head import Inputs
from wfil.model.resample import Frame, Size
from wfil.model.segmenter import Segmenter

MARGIN = 1 / 16  # Of a tile's side. It gives context, and its predictions are dropped.


@dataclass(frozen=True)
class Tile:
    """`area` and `core` are slices of the image, and `core_in_area` is the same core as a slice of the area."""

    inputs: Inputs
    area: tuple[slice, slice]
    core: tuple[slice, slice]
    core_in_area: tuple[slice, slice]


def spans(length: int, longest: int, margin_share: float = MARGIN) -> list[tuple[slice, slice, slice]]:
    """Areas of one length whose cores cover 0 to `length` exactly once."""
    if length <= longest:
        return [(slice(0, length),) * 3]
    margin = int(longest * margin_share)
    count = -(-(length - 2 * margin) // (longest - 2 * margin))
    span = -(-(length + 2 * margin * (count - 1)) // count)
    starts = [number * (length - span) // (count - 1) for number in range(count)]
    cuts = [0, *((before + span + after) // 2 for before, after in pairwise(starts)), length]
    return [
        (slice(start, start + span), slice(first, last), slice(first - start, last - start))
        for start, (first, last) in zip(starts, pairwise(cuts), strict=True)
    ]


class Tiles:
    """An image as a model sees it: one tile, unless the working size is above the network's.

    The image is read only if the cache lacks a tile, or `with_pixels` asks for those too.
    """

    def __init__(
        self, model: Segmenter, example: Example, cache: Cache = NO_CACHE, with_pixels: bool = False, size: int = 0
    ) -> None:
        """`size` replaces the model's working size."""
        self._model, self._example, self._with_pixels = model, example, with_pixels
        self._working_size = size or model.working_size
        self._cache = cache if example.fingerprint and self._working_size == model.working_size else NO_CACHE
        self._image: Image.Image | None = None
        self._reading = threading.Lock()
        longest = max(max(example.size) * model.network.image_size // self._working_size, 1)
        self._spans = list(product(*(spans(length, longest) for length in example.size)))

    def __len__(self) -> int:
        return len(self._spans)

    def __iter__(self) -> Iterator[Tile]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> Tile:
        area, core, core_in_area = zip(*self._spans[number], strict=True)
        size = (area[0].stop - area[0].start, area[1].stop - area[1].start)
        long_side = round(max(size) * self._working_size / max(self._example.size))
        # At a large working size, one pixel of a tiny image would be more than the network can take.
        frame = self._model.frame(size, min(long_side, self._model.network.image_size))
        read = cache(lambda: self._read(area, frame))
        values = self._cache.encoded(tile_name(self._example, number), self._model.encoder, read)
        if values is None:
            inputs = read()
        else:
            inputs = Inputs(values, self._cache.depth, frame, read().pixels if self._with_pixels else None)
        return Tile(replace(inputs, pixels_at=partial(self._pixels_at, area)), area, core, core_in_area)

    def _read(self, area: tuple[slice, slice], frame: Frame) -> Inputs:
        return self._model.inputs(self._resized(area, frame.content, Image.Resampling.BILINEAR), frame)

    def _pixels_at(self, area: tuple[slice, slice], size: Size) -> Tensor:
        return self._model.inputs(self._resized(area, size, Image.Resampling.BICUBIC), Frame(size, size, False)).values

    def _resized(self, area: tuple[slice, slice], size: Size, how: Image.Resampling) -> np.ndarray:
        with self._reading:
            self._image = self._image or self._example.image()
        return np.array(self._image.resize(size[::-1], how, (area[1].start, area[0].start, area[1].stop, area[0].stop)))


def tile_name(example: Example, number: int) -> str:
    return f"{example.fingerprint}-{number}"
