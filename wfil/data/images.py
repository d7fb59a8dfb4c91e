"""The pages of image files. Most files have one."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from wfil.data.decoding import allow_large_images as allow_large_images
from wfil.data.decoding import (
    decoding,
    frame_count,
    image_bytes,
    is_sideways,
    is_tiff,
    opened_image,
    orientation_of,
    require_few_pixels,
    upright,
)
from wfil.data.depth import Bands, Depth, Pixels, as_bands, is_deep
from wfil.data.tiff import tiff_pages
from wfil.errors import WfilError, may_pass
from wfil.files import digest

LARGE_FILE = 2e6  # Bytes.
MEASURED_PAGES = 50

Size = tuple[int, int]  # Height, width.


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_fingerprint(path: Path) -> str:
    """A large file is hashed again only when it changes, since each page of a stack asks."""
    if path.is_file() and (status := path.stat()).st_size > LARGE_FILE:
        return _large_fingerprint(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return fingerprint(image_bytes(path))


@lru_cache(maxsize=1024)
def _large_fingerprint(path: Path, *stamp: int) -> str:
    return fingerprint(image_bytes(path))


class Page(NamedTuple):
    path: Path
    content: str
    """The file's fingerprint."""
    number: int
    """Counted from 1 in a file of several pages, and otherwise 0."""
    size: Size
    """Upright."""
    deep: bool

    def named(self, file_name: object) -> str:
        return f"{file_name} page {self.number}" if self.number else str(file_name)

    def fingerprint(self, depth: Depth) -> str:
        """Differs wherever the shown pixels do."""
        reading = [self.number, depth.bands, self.deep and [depth.value_range, depth.by_image]]
        return fingerprint(f"{self.content} {digest(reading)}".encode()) if any(reading) else self.content

    def image(self, depth: Depth) -> Image.Image:
        return depth.shown(self.pixels(depth), self.named(self.path))

    def pixels(self, depth: Depth) -> Pixels:
        pixels = self._decoded()
        if depth.by_image and isinstance(pixels, Bands) and pixels.visible == 3 and pixels.values.dtype == np.uint16:
            return Bands((pixels.values >> 8).astype(np.uint8), 3)  # As Pillow read colour for those models.
        return pixels

    def _decoded(self) -> Pixels:
        frame = max(self.number - 1, 0)
        if is_tiff(self.path):
            with decoding(self.path), tiff_pages(self.path) as pages:
                page = pages[frame]
                if not page.needs_colour_conversion:
                    values, visible = page.measurements()
                    return Bands(upright(values, page.orientation), visible)
                frame = page.series[page.planes[0]].index
        with opened_image(self.path) as image:
            if self.deep and not is_deep(image):
                from imagecodecs import png_decode

                return as_bands(upright(png_decode(image_bytes(self.path)), orientation_of(image)))
            if frame:
                image.seek(frame)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image

    def check(self, depth: Depth) -> None:
        """That it is whole and has the bands, by the quickest decoding that shows this."""
        if depth.bands or self.number or is_tiff(self.path):
            depth.chosen_bands(self.pixels(depth), self.named(self.path))
            return
        with opened_image(self.path) as image:
            image.draft(None, (1, 1))
            image.load()


def pages_of(path: Path) -> list[Page]:
    content, headers = file_fingerprint(path), list(_headers(path))
    if not headers:
        raise WfilError(f"{path} is damaged: it holds no page. Replace or remove it.")
    return [
        Page(path, content, number, size[::-1] if is_sideways(orientation) else size, deep)
        for number, (size, orientation, deep) in enumerate(headers, int(len(headers) > 1))
    ]


def _headers(path: Path) -> Iterator[tuple[Size, int, bool]]:
    """Each page's stored size, its orientation, and whether it is deep."""
    if is_tiff(path):
        with decoding(path), tiff_pages(path) as pages:
            for page in pages:
                require_few_pixels(path, page.size[0] * page.size[1])
                yield page.size, page.orientation, page.is_deep
        return
    with opened_image(path) as image:
        # Pillow would keep only the upper byte of a PNG's 16-bit colours.
        deep = is_deep(image) or (image.format == "PNG" and image_bytes(path, 25)[24] == 16)
        yield from [((image.height, image.width), orientation_of(image), deep)] * frame_count(image)


def measured_on(pages: Sequence[Page], depth: Depth) -> Depth:
    """With one range for all these pages, unless it has one."""
    deep = [page for page in pages if page.deep]
    return depth.measured(_readable(deep[:: len(deep) // MEASURED_PAGES + 1], depth))


def _readable(pages: Sequence[Page], depth: Depth) -> Iterator[tuple[str, Pixels]]:
    for page in pages:
        try:
            depth.chosen_bands(pixels := page.pixels(depth), "")
        except WfilError as error:  # It is reported when the page itself is shown.
            if may_pass(error):
                raise
        else:
            yield page.named(page.path), pixels
