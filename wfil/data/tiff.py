"""TIFF files as pages of bands, whatever axes they were stored with."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

from wfil.data.depth import Bands, as_bands

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_TRAILING_BANDS = 16
MAX_SEGMENT_PIXELS = 20e6


class TiffPage(NamedTuple):
    series: Any
    planes: list[int]
    """Microscopes store each channel as a plane of its own."""

    @property
    def header(self) -> Any:
        return self.series.keyframe

    @property
    def size(self) -> tuple[int, int]:
        """As stored, before any turn."""
        return self.series.shape[:2] if _has_trailing_bands(self.series) else self.header.shaped[2:4]

    @property
    def orientation(self) -> int:
        return int(self.header.tags.valueof("Orientation", 1))

    @property
    def is_deep(self) -> bool:
        return self.series.dtype not in (np.uint8, bool)

    @property
    def needs_colour_conversion(self) -> bool:
        """A palette, CMYK, packed bits and the like."""
        plain = self.header.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and self.header.bitspersample == 8
        return not plain and not self.is_deep and len(self.planes) == 1

    @property
    def palette(self) -> np.ndarray | None:
        """[entries, 3] of bytes."""
        return self.header.colormap.T >> 8 if self.header.photometric == PHOTOMETRIC.PALETTE else None

    @property
    def segment_size(self) -> tuple[int, int]:
        """Of one tile or strip."""
        header = self.header
        return (header.tilelength, header.tilewidth) if header.is_tiled else (header.rowsperstrip, header.imagewidth)

    @property
    def has_windows(self) -> bool:
        """Whether a part of it can be read without the rest."""
        is_simple = len(self.planes) == 1 and self.orientation == 1 and self.header.imagedepth == 1
        has_small_segments = math.prod(self.segment_size) <= MAX_SEGMENT_PIXELS
        return is_simple and has_small_segments and (self._is_jpeg_colour or not self.needs_colour_conversion)

    @property
    def _is_jpeg_colour(self) -> bool:
        """Its decoder gives RGB."""
        return self.header.photometric == PHOTOMETRIC.YCBCR and self.header.compression == COMPRESSION.JPEG

    def stored(self) -> Bands:
        """The stored values, not the way in which the file asks to be shown."""
        values = self.series.asarray(key=self.planes)
        if _has_trailing_bands(self.series):
            return Bands(as_bands(values).values, values.shape[2])
        # Planes and separate samples come before the rows, and interleaved samples after the columns.
        return self.as_stored(values.reshape(-1, *self.header.shaped[2:]).transpose(1, 2, 0, 3).reshape(*self.size, -1))

    def as_stored(self, values: np.ndarray) -> Bands:
        alphas = np.count_nonzero(self.header.extrasamples)
        is_rgb = self.header.photometric == PHOTOMETRIC.RGB and len(self.planes) == 1
        return Bands(as_bands(values).values, 3 if is_rgb else values.shape[2] - int(alphas))

    def as_measurements(self, stored: Bands) -> Bands:
        """With NaN where a map says that it has no data."""
        values, visible = stored
        if self.is_deep and "GDAL_NODATA" in self.header.tags:
            values = np.where(values == self.header.nodata, np.float32("nan"), values)
        return Bands(values, visible)


@contextmanager
def tiff_pages(path: Path) -> Iterator[list[TiffPage]]:
    """Without thumbnails, and without a pyramid's smaller levels."""
    with TiffFile(path) as file:
        whole = [series for series in file.series if not (series.keyframe.is_reduced or series.keyframe.is_mask)]
        yield [TiffPage(series, planes) for series in whole or file.series[:1] for planes in _planes_by_page(series)]


def _planes_by_page(series: Any) -> list[list[int]]:
    if _has_trailing_bands(series):
        return [list(range(series.shape[0]))]
    axes = series.axes[: series.axes.index(series.keyframe.axes[0])]
    planes = np.arange(np.prod(series.shape[: len(axes)], dtype=int)).reshape(series.shape[: len(axes)])
    planes = np.moveaxis(planes, axes.index("C"), -1) if "C" in axes else planes[..., None]
    return planes.reshape(-1, planes.shape[-1]).tolist()


def _has_trailing_bands(series: Any) -> bool:
    """Unless it is told otherwise, tifffile writes an array [H, W, bands] as H planes of W × bands."""
    return series.axes == "QYX" and series.shape[2] <= MAX_TRAILING_BANDS < min(series.shape[:2])
