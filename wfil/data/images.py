"""Decoding images and masks, however they were saved."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wfil.errors import WfilError
from wfil.files import read_json

MAX_PIXELS = 250_000_000
COLOUR = 1 << 24  # Marks a mask code as 0xRRGGBB rather than a number.

Size = tuple[int, int]  # Height, width.


def allow_large_images(pixels: int | None = MAX_PIXELS) -> None:
    """Pillow's limit holds for the whole process, so only a process that wfil owns may raise it."""
    Image.MAX_IMAGE_PIXELS = pixels


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def image_bytes(path: Path) -> bytes:
    """A LabelMe file can stand for the image that it embeds."""
    try:
        return base64.b64decode(read_json(path)["imageData"]) if path.suffix.lower() == ".json" else path.read_bytes()
    except OSError as error:
        raise WfilError(f"{path} cannot be read ({error.strerror}). Restore the file, or correct the path.") from None


@contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[Image.Image]:
    too_large = WfilError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels. Cut it into parts.")
    try:
        with Image.open(BytesIO(image_bytes(path) if content is None else content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError as error:
        if 2 * (Image.MAX_IMAGE_PIXELS or 0) >= MAX_PIXELS:
            raise too_large from None
        raise WfilError(f"{path}: {error} If you trust it, set PIL.Image.MAX_IMAGE_PIXELS = {MAX_PIXELS}.") from None
    except (OSError, SyntaxError, ValueError):
        raise WfilError(f"{path} is damaged, or is not an image. Replace or remove it.") from None


def read_image(path: Path, content: bytes | None = None) -> Image.Image:
    with _opened(path, content) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return as_rgb(image)


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        image = Image.fromarray(as_bytes(np.asarray(image)))
    return image if image.mode == "RGB" else image.convert("RGB")


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Wide types often hold only 8 or 12 bits, so the range of the values decides their scale."""
    if values.dtype == np.uint8:
        return values
    tops = (1, 255, 4095) if values.dtype.kind in "fb" else (255, 4095)
    white = next((top for top in tops if values.max() <= top), 65535)
    return (values.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)


def checked_size(path: Path, content: bytes) -> Size:
    """The upright size, after a quick, coarse decoding that shows the file to be whole."""
    with _opened(path, content) as image:
        width, height = image.size
        image.draft(None, (1, 1))
        sideways = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        image.load()
        if image.format == "TIFF":  # Pillow turns these upright itself.
            return image.height, image.width
        return (width, height) if sideways else (height, width)


def read_mask(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """A mask's codes (numbers, or colours marked with COLOUR), and the colours of its palette if it has one."""
    with _opened(path, None) as image:
        if image.format in ("JPEG", "MPO"):
            raise WfilError(f"{path} is a JPEG, whose compression invents labels. Export the masks as PNG.")
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P":
            return np.asarray(image), _packed(np.array(image.getpalette()).reshape(-1, 3))
        if image.mode in ("1", "L"):
            return np.asarray(image.convert("L")), None
        if len(image.getbands()) == 1:
            return np.asarray(image).astype(np.int32), None
        pixels = np.asarray(image.convert("RGBA"))
        return _packed(pixels[..., :3] * (pixels[..., 3:] > 0)), None


def _packed(colours: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    return COLOUR | red << 16 | green << 8 | blue
