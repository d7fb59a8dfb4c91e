"""Opening an image file of any format, with the true cause when that fails."""

import base64
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from wfil.data.listing import HEIF_SUFFIXES, OTHER_IMAGE_SUFFIXES, VIDEO_SUFFIXES
from wfil.data.tiff import SIGNATURES
from wfil.errors import WfilError
from wfil.files import read_json

MAX_PIXELS = 250_000_000
MAX_WINDOWED_PIXELS = 2_000_000_000  # Predicting holds two bytes for each.
# Decoders share no error type: they raise whatever a damaged header leads them to.
DECODING_ERRORS = (
    OSError,
    EOFError,
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    struct.error,
)


def allow_large_images(pixels: int | None = MAX_PIXELS) -> None:
    """Pillow's limit holds for the whole process, so only a process that wfil owns may raise it."""
    Image.MAX_IMAGE_PIXELS = pixels


def image_bytes(path: Path, count: int = -1) -> bytes:
    """All of them, or at least the first `count`. A LabelMe file can stand for the image that it embeds."""
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        raise WfilError(f"{path} is a video, and wfil reads images. Save its frames as PNG or JPEG.")
    if path.name.lower().endswith(OTHER_IMAGE_SUFFIXES):
        raise WfilError(f"{path} is in a format that wfil does not read. Convert it to TIFF or PNG.")
    try:
        if suffix == ".json":
            return _embedded(path)
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise WfilError(f"{path} cannot be read ({error.strerror}). Restore the file, or correct the path.") from None


def _embedded(path: Path) -> bytes:
    try:
        return base64.b64decode(read_json(path)["imageData"])
    except KeyError, TypeError, ValueError:
        raise WfilError(f"{path} embeds no whole image. Give the image itself.") from None


def is_tiff(path: Path) -> bool:
    return path.suffix.lower() != ".json" and image_bytes(path, 4) in SIGNATURES


def require_few_pixels(path: Path, pixels: int, by_windows: bool = False) -> None:
    if pixels > (most := MAX_WINDOWED_PIXELS if by_windows else MAX_PIXELS):
        other_way = "" if by_windows else ", or, only to predict it, save it as an upright tiled TIFF"
        raise WfilError(f"{path} has more than {most // 10**6} megapixels. Cut it into parts{other_way}.")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turns the decoders' errors into messages."""
    try:
        yield
    except Image.DecompressionBombError as error:
        require_few_pixels(path, 2 * (Image.MAX_IMAGE_PIXELS or 0) + 1)
        raise WfilError(f"{path}: {error} If you trust it, set PIL.Image.MAX_IMAGE_PIXELS = {MAX_PIXELS}.") from None
    except DECODING_ERRORS as error:
        cause = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise WfilError(f"{path} is damaged, or is not an image{cause}. Replace or remove it.") from None


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    """Its pixels are not decoded yet."""
    stream = BytesIO(image_bytes(path))
    with decoding(path), _heif(stream) if path.suffix.lower() in HEIF_SUFFIXES else Image.open(stream) as image:
        require_few_pixels(path, image.width * image.height)
        yield image


def _heif(stream: BytesIO) -> Image.Image:
    """Not through `Image.open`, since registering a plugin would change Pillow for the whole process."""
    from pi_heif import HeifImageFile, is_supported  # type: ignore[import-untyped]

    return HeifImageFile(stream) if is_supported(stream) else Image.open(stream)


def frame_count(image: Image.Image) -> int:
    """The further frames of a phone's photo are previews and depth maps."""
    return getattr(image, "n_frames", 1) if image.format in ("GIF", "PNG", "WEBP") else 1


def orientation_of(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def is_sideways(orientation: int) -> bool:
    return orientation in (5, 6, 7, 8)


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """What Pillow's `exif_transpose` does, for the arrays that Pillow cannot hold."""
    values = values.swapaxes(0, 1) if is_sideways(orientation) else values
    values = values[::-1] if orientation in (3, 4, 7, 8) else values
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values
