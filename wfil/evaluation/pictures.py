"""Masks and overlays as images."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wfil.data.dataset import Dataset
from wfil.data.readers.voc import colour
from wfil.data.source import BACKGROUND, IGNORE

# Pascal VOC's colours, which most annotation tools know.
PALETTE = [channel for label in range(256) for channel in colour(label)]
OPACITY = 150
LONGEST_NAME = 40
SHEET_PICTURES = 24
SHEET_SIDE = 400


def indexed_mask(labels: np.ndarray) -> Image.Image:
    """Its values are the labels, and its palette makes them visible."""
    mask = Image.fromarray(labels)
    mask.putpalette(PALETTE)
    return mask


def overlay(
    image: Image.Image, labels: np.ndarray, classes: Sequence[str], long_side: int | None = None
) -> Image.Image:
    """The image with its classes tinted, and a legend below it. `long_side` makes it smaller."""
    mask = Image.fromarray(labels)
    if long_side and max(image.size) > long_side:
        size = (max(image.width * long_side // max(image.size), 1), max(image.height * long_side // max(image.size), 1))
        image, mask = image.resize(size, reducing_gap=2), mask.resize(size, Image.Resampling.NEAREST)
    shown = [label for label, count in enumerate(mask.histogram()) if count and label not in (BACKGROUND, IGNORE)]
    legend = _legend({label: classes[label] for label in shown}, image.width)
    canvas = Image.new("RGB", (image.width, image.height + legend.height))
    canvas.paste(image)
    canvas.paste(legend, (0, image.height))
    opacity = mask.point([OPACITY * (label in shown) for label in range(256)])
    mask.putpalette(PALETTE)
    canvas.paste(mask.convert("RGB"), (0, 0), opacity)
    return canvas


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu covers far more scripts than Pillow's own font."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _legend(names: dict[int, str], width: int) -> Image.Image:
    size = max(width // 45, 13)
    font, gap, places = _font(size), size // 2, []
    x = y = gap
    for label, name in names.items():
        text = " ".join(name.split())[:LONGEST_NAME]
        length = size + gap + round(font.getlength(text))
        if x > gap and x + length > width:
            x, y = gap, y + size + gap
        places.append((label, text, x, y))
        x += length + size
    legend = Image.new("RGB", (width, y + size + gap), "white")
    pen = ImageDraw.Draw(legend)
    for label, text, x, y in places:
        pen.rectangle((x, y, x + size, y + size), colour(label))
        pen.text((x + size + gap, y + size // 2), text, "black", font, anchor="lm")
    return legend


def sheet(pictures: Sequence[Image.Image], columns: int = 4, gap: int = 8) -> Image.Image:
    width, height = (max(picture.size[axis] for picture in pictures) + gap for axis in (0, 1))
    columns = min(columns, len(pictures))
    canvas = Image.new("RGB", (columns * width + gap, -(-len(pictures) // columns) * height + gap), "white")
    for number, picture in enumerate(pictures):
        canvas.paste(picture, (gap + number % columns * width, gap + number // columns * height))
    return canvas


def encoded(picture: Image.Image, kind: str) -> bytes:
    stream = BytesIO()
    picture.save(stream, kind, quality=90, compress_level=1)
    return stream.getvalue()


def overlay_sheet(dataset: Dataset) -> Image.Image:
    """Each class where it is largest, and then other images."""
    areas = (dataset.areas(label, "all") for label in range(1, len(dataset.classes)))
    largest = [max(found, key=found.__getitem__) for found in areas if found]
    rows = list(dict.fromkeys([*largest, *dataset.rows("all")]))[:SHEET_PICTURES]
    return sheet([overlay(dataset.image(row), dataset.labels(row), dataset.classes, SHEET_SIDE) for row in rows])
