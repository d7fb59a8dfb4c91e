"""The pages of image files. Most files have one."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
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
from wfil.data.large import LargeImage
from wfil.data.tiff import tiff_pages
from wfil.errors import WfilError, may_pass
from wfil.files import digest

LARGE_FILE = 2e6  # Bytes.
MEASURED_PAGES = 50
LARGE_PAGE = 60e6  # Pixels.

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
    if is_tiff(path):  # It may be larger than the memory.
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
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
    by_windows: bool = False
    """It is large, and `opened` does not read it whole."""

    def named(self, file_name: object) -> str:
        return f"{file_name} page {self.number}" if self.number else str(file_name)

    def fingerprint(self, depth: Depth) -> str:
        """Differs wherever the shown pixels do."""
        reading = [self.number, depth.bands, self.deep and [depth.value_range, depth.by_image]]
        return fingerprint(f"{self.content} {digest(reading)}".encode()) if any(reading) else self.content

    def image(self, depth: Depth) -> Image.Image:
        return depth.shown(self.pixels(depth), self.named(self.path))

    @contextmanager
    def opened(self, depth: Depth) -> Iterator[Image.Image | LargeImage]:
        if not self.by_windows:
            yield self.image(depth)
            return
        with tiff_pages(self.path) as pages:
            yield LargeImage(pages[max(self.number - 1, 0)], depth)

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
                    values, visible = page.as_measurements(page.stored())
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


def pages_of(path: Path, by_windows: bool = False) -> list[Page]:
    """`by_windows` is for work that can do without a whole page in memory. It allows larger ones."""
    headers, content = list(_headers(path, by_windows)), file_fingerprint(path)
    if not headers:
        raise WfilError(f"{path} is damaged: it holds no page. Replace or remove it.")
    return [
        Page(path, content, number, size[::-1] if is_sideways(orientation) else size, *kind)
        for number, (size, orientation, *kind) in enumerate(headers, int(len(headers) > 1))
    ]


def _headers(path: Path, by_windows: bool) -> Iterator[tuple[Size, int, bool, bool]]:
    """Each page's stored size, its orientation, whether it is deep, and whether it is read by windows."""
    if is_tiff(path):
        with decoding(path), tiff_pages(path) as pages:
            for page in pages:
                pixels = page.size[0] * page.size[1]
                require_few_pixels(path, pixels, windowed := by_windows and pixels > LARGE_PAGE and page.has_windows)
                yield page.size, page.orientation, page.is_deep, windowed
        return
    with opened_image(path) as image:
        # Pillow would keep only the upper byte of a PNG's 16-bit colours.
        deep = is_deep(image) or (image.format == "PNG" and image_bytes(path, 25)[24] == 16)
        yield from [((image.height, image.width), orientation_of(image), deep, False)] * frame_count(image)


def measured_on(pages: Sequence[Page], depth: Depth) -> Depth:
    """With one range for all these pages, unless it has one."""
    deep = [page for page in pages if page.deep]
    return depth.measured(_readable(deep[:: len(deep) // MEASURED_PAGES + 1], depth))


def _readable(pages: Sequence[Page], depth: Depth) -> Iterator[tuple[str, Pixels]]:
    for page in pages:
        try:
            samples = _samples(page, depth)
            depth.chosen_bands(samples[0], "")
        except WfilError as error:  # It is reported when the page itself is shown.
            if may_pass(error):
                raise
        else:
            yield from ((page.named(page.path), pixels) for pixels in samples)


def _samples(page: Page, depth: Depth) -> Sequence[Pixels]:
    if not page.by_windows:
        return [page.pixels(depth)]
    with page.opened(depth) as image:
        assert isinstance(image, LargeImage)
        return list(image.samples())


def encoded(picture: Image.Image, kind: str) -> bytes:
    picture.save(stream := BytesIO(), kind, quality=90, compress_level=1)
    return stream.getvalue()
