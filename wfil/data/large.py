"""A TIFF page that is too large to hold, read window by window."""

import math
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from wfil.data.decoding import decoding
from wfil.data.depth import Bands, Depth
from wfil.data.tiff import TiffPage

KEPT_BYTES = 256e6  # Of decoded tiles or strips. Neighbouring windows overlap, and a strip serves a whole row of them.
OVERVIEW_SIDE = 4096
PIXELS_AT_ONCE = 16e6
FILTER_REACH = 3  # Of Pillow's widest filter, in pixels of its output.


class LargeImage:
    """It has the part of Pillow's interface that tiles use. Several threads may use one at once."""

    def __init__(self, page: TiffPage, depth: Depth) -> None:
        """The page's file must stay open."""
        self._page, self._depth, self._path = page, depth, Path(page.series.parent.filehandle.path)
        self.height, self.width = page.size
        self.size = (self.width, self.height)
        self._reading, self._shrinking = threading.Lock(), threading.Lock()
        self._overview: Image.Image | None = None
        self._coarsest = max(-(-max(self.size) // OVERVIEW_SIDE), 2)
        bytes_each = math.prod(page.header.chunks) * page.header.dtype.itemsize
        self._segment = lru_cache(max(int(KEPT_BYTES / bytes_each), 1))(self._decoded)

    def resize(
        self, size: tuple[int, int], resample: int, box: tuple[int, int, int, int] | None = None, reducing_gap: int = 2
    ) -> Image.Image:
        """It first averages squares of pixels, as long as that leaves `reducing_gap` times the size."""
        edges = np.array(box or (0, 0, *self.size))
        shrinking = (edges[2:] - edges[:2]) / size
        if shrinking.min() >= self._coarsest:
            return self.overview().resize(size, resample, tuple(edges / self._coarsest))
        factor = max(int(shrinking.min() / reducing_gap), 1)
        reach = math.ceil(FILTER_REACH * max(shrinking.max(), 1))
        left, top = np.maximum(edges[:2] - reach, 0).tolist()
        right, bottom = np.minimum(edges[2:] + reach, self.size).tolist()
        part = self._reduced(left, top, right, bottom, factor)
        return part.resize(size, resample, tuple((edges - (left, top, left, top)) / factor))

    def overview(self) -> Image.Image:
        with self._shrinking:
            self._overview = self._overview or self._reduced(0, 0, *self.size, self._coarsest)
        return self._overview

    def _reduced(self, left: int, top: int, right: int, bottom: int, factor: int) -> Image.Image:
        image = Image.new("RGB", (-(-(right - left) // factor), -(-(bottom - top) // factor)))
        height = factor * max(int(PIXELS_AT_ONCE / (right - left) / factor), 1)
        for row in range(top, bottom, height):
            band = self.window(slice(row, min(row + height, bottom)), slice(left, right))
            image.paste(self._depth.shown(band, str(self._path)).reduce(factor), (0, (row - top) // factor))
        return image

    def window(self, rows: slice, columns: slice) -> Bands:
        header, (high, wide) = self._page.header, self._page.segment_size
        planes, across, down = header.shaped[0], -(-self.width // wide), -(-self.height // high)
        shape = (rows.stop - rows.start, columns.stop - columns.start, planes, header.shaped[4])
        values = np.full(shape, header.nodata, header.dtype)
        for plane, (row, *in_rows), (column, *in_columns) in product(
            range(planes), _overlaps(rows, high), _overlaps(columns, wide)
        ):
            if (segment := self._segment((plane * down + row) * across + column)) is not None:
                values[in_rows[0], in_columns[0], plane] = segment[0, in_rows[1], in_columns[1]]
        return self._page.as_measurements(self._page.as_stored(values.reshape(*shape[:2], -1)))

    def samples(self, count: int = 5, side: int = 256) -> Iterator[Bands]:
        """Windows on an even grid, from which to measure a range of values."""
        tops, lefts = (np.linspace(0, max(length - side, 0), count, dtype=int) for length in self._page.size)
        for top, left in product(tops.tolist(), lefts.tolist()):
            yield self.window(slice(top, min(top + side, self.height)), slice(left, min(left + side, self.width)))

    def _decoded(self, number: int) -> np.ndarray | None:
        """[1, rows, columns, bands], or None where a sparse file has nothing."""
        with decoding(self._path):
            with self._reading:
                plane, file = self._page.series[self._page.planes[0]], self._page.series.parent.filehandle
                file.seek(plane.dataoffsets[number])
                content = file.read(plane.databytecounts[number]) if plane.databytecounts[number] else None
            return self._page.header.decode(content, number, jpegtables=plane.jpegtables)[0]


def _overlaps(span: slice, side: int) -> Iterator[tuple[int, slice, slice]]:
    """Each segment's number, with what it has in common with `span`: as a part of that, and as a part of itself."""
    for number in range(span.start // side, -(-span.stop // side)):
        common = np.array([max(span.start, number * side), min(span.stop, (number + 1) * side)])
        yield number, slice(*common - span.start), slice(*common - number * side)
