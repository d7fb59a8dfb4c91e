"""A mask file's codes: numbers, or colours marked with COLOUR."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from wfil.data.decoding import decoding, frame_count, is_tiff, opened_image, require_few_pixels, upright
from wfil.data.source import IGNORE
from wfil.data.tiff import tiff_pages
from wfil.errors import WfilError

COLOUR = 1 << 24  # Marks a code as 0xRRGGBB rather than a number.
BLACK, WHITE = COLOUR, COLOUR | 0xFFFFFF
LOSSY_FORMATS = {"JPEG": "JPEG", "MPO": "JPEG", "HEIF": "HEIF"}


class Mask(NamedTuple):
    codes: np.ndarray
    """[H, W], or [pages, H, W]."""
    palette: np.ndarray | None


def read_mask(path: Path) -> Mask:
    pages = _tiff_pages(path) if is_tiff(path) else _pillow_pages(path)
    if len({page.codes.shape for page in pages}) != 1:
        raise WfilError(f"{path} has pages of different sizes. Save each page as a file of its own.")
    return pages[0] if len(pages) == 1 else Mask(np.stack([page.codes for page in pages]), pages[0].palette)


def _tiff_pages(path: Path) -> list[Mask]:
    masks = []
    with decoding(path), tiff_pages(path) as pages:
        for page in pages:
            require_few_pixels(path, page.size[0] * page.size[1])
            values, visible = page.stored()
            if visible not in (1, 3):
                raise WfilError(f"{path} has {visible} bands, but a mask has one. Save one mask for each class.")
            palette = None if page.palette is None else packed(page.palette)
            masks.append(Mask(_codes(upright(values, page.orientation), path), palette))
    return masks


def _pillow_pages(path: Path) -> list[Mask]:
    with opened_image(path) as image:
        if lossy := LOSSY_FORMATS.get(image.format or ""):
            raise WfilError(f"{path} is a {lossy}, whose compression invents labels. Export the masks as PNG.")
        frames = ImageSequence.Iterator(image) if frame_count(image) > 1 else [image]
        return [_pillow_page(ImageOps.exif_transpose(frame), path) for frame in frames]


def _pillow_page(image: Image.Image, path: Path) -> Mask:
    if image.mode == "P":
        return Mask(np.asarray(image), packed(np.array(image.getpalette()).reshape(-1, 3)))
    if image.mode == "1" or len(image.getbands()) > 1:
        image = image.convert("L" if image.mode == "1" else "RGBA")
    return Mask(_codes(np.atleast_3d(np.asarray(image)), path), None)


def _codes(values: np.ndarray, path: Path) -> np.ndarray:
    """From [H, W, bands]: grey or RGB, perhaps with alpha."""
    if values.shape[2] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1:]
        painted = alpha > alpha.max() / 2  # A brush's soft edge is cut halfway.
        if not painted.any() and np.ptp(values, axis=(0, 1)).any():  # Some tools leave alpha at zero.
            painted = ~painted
        if not painted.all() and not (values * painted).any():  # Black paint on a transparent layer.
            return painted[..., 0] * np.uint8(255)
        values = values * painted
    if values.shape[2] > 1:
        return packed(values)
    values = values[..., 0]
    if values.dtype == np.uint8:
        return values
    values = np.where(np.isnan(values) | (values == -1), np.int32(IGNORE), values)
    if (values % 1).any() or values.min() < 0 or values.max() >= COLOUR:
        raise WfilError(
            f"{path} holds fractions, or negative or huge values. Save a small whole number for each class."
        )
    return values.astype(np.int32)


def packed(colours: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(colours[..., :3].astype(np.int32), -1, 0)
    return COLOUR | red << 16 | green << 8 | blue


def distinct(codes: np.ndarray) -> list[int]:
    flat = codes.ravel()
    run_starts = flat[1:][flat[1:] != flat[:-1]]  # Far fewer to sort than pixels.
    return np.union1d(flat[:1], run_starts).tolist()


def grey_as_number(code: int) -> int:
    return code & 255 if code == COLOUR | (code & 255) * 0x010101 else code


def listed(codes: Iterable[int]) -> str:
    spelt = [f"({c >> 16 & 255},{c >> 8 & 255},{c & 255})" if c & COLOUR else str(c) for c in sorted(codes)]
    return ", ".join(spelt[:8]) + (f" and {len(spelt) - 8} more" if len(spelt) > 8 else "")
