"""Masks and overlays as images."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wfil.data.boxes import filled
from wfil.data.colours import Colours, colours_for
from wfil.data.dataset import Dataset
from wfil.data.examples import Example
from wfil.data.source import BACKGROUND, IGNORE, Box

OPACITY = 105
LONGEST_NAME = 40
SHEET_PICTURES = 24
SHEET_SIDE = 400
PIXELS_PER_LINE = 700  # An outline is one pixel wide for each of these along the long side.


def palette(colours: Colours) -> np.ndarray:
    """[256, 3]"""
    table = np.zeros((256, 3), np.uint8)
    table[list(colours)] = list(colours.values())
    return table


def indexed_mask(labels: np.ndarray, colours: Colours) -> Image.Image:
    """Its values are the labels, and its palette makes them visible."""
    mask = Image.fromarray(labels)
    mask.putpalette(palette(colours).tobytes())
    return mask


def shrunk(image: Image.Image, long_side: int, how: Image.Resampling = Image.Resampling.BICUBIC) -> Image.Image:
    if max(image.size) <= long_side:
        return image
    width, height = (max(side * long_side // max(image.size), 1) for side in image.size)
    return image.resize((width, height), how, reducing_gap=2)


def opacity_of(labels: np.ndarray, tinted: Collection[int]) -> Image.Image:
    """Each object is tinted, and solid along the inside of its edge."""
    edge, line = np.zeros(labels.shape, bool), max(round(max(labels.shape) / PIXELS_PER_LINE), 1)
    for marks, values in ((edge, labels), (edge.T, labels.T)):
        differs = values[line:] != values[:-line]
        marks[line:] |= differs
        marks[:-line] |= differs
    shown = np.asarray(Image.fromarray(labels).point([255 * (label in tinted) for label in range(256)]))
    return Image.fromarray(shown & (edge.view(np.uint8) * np.uint8(255) | np.uint8(OPACITY)))


def overlay(
    image: Image.Image,
    labels: np.ndarray,
    classes: Sequence[str],
    long_side: int | None = None,
    boxes: Sequence[Box] = (),
    also: Mapping[int, str] | None = None,
    colours: Colours | None = None,
) -> Image.Image:
    """The image with its classes tinted and outlined and its boxes framed, and a legend below it.

    `long_side` makes it smaller. `also` names labels to tint that are no classes.
    """
    image, colours = shrunk(image, long_side or max(image.size)), colours or colours_for(classes, {})
    # The inside of a box is not ignored: it holds the object.
    mask = Image.fromarray(filled(labels, [box._replace(label=BACKGROUND) for box in boxes]) if boxes else labels)
    mask = mask.resize(image.size, Image.Resampling.NEAREST)
    names = dict(enumerate(classes[1:], 1)) | dict(also or {})
    tinted = [label for label, count in enumerate(mask.histogram()) if count and label in names]
    shown = sorted({*tinted, *(box.label for box in boxes)})
    legend = _legend({label: names[label] for label in shown}, colours, image.width)
    canvas, small = Image.new("RGB", (image.width, image.height + legend.height)), np.asarray(mask)
    canvas.paste(image)
    canvas.paste(indexed_mask(small, colours).convert("RGB"), (0, 0), opacity_of(small, tinted))
    _frame(canvas, boxes, colours, image.width / labels.shape[1])
    canvas.paste(legend, (0, image.height))
    return canvas


def _frame(canvas: Image.Image, boxes: Sequence[Box], colours: Colours, scale: float) -> None:
    """A white line beside the class's colour shows on dark ground too."""
    pen = ImageDraw.Draw(canvas)
    for label, *edges in boxes:
        corners = [edge * scale for edge in edges]
        pen.rectangle(corners, outline="white", width=3)
        pen.rectangle(corners, outline=colours[label], width=2)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu covers far more scripts than Pillow's own font."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _legend(names: dict[int, str], colours: Colours, width: int) -> Image.Image:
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
        pen.rectangle((x, y, x + size, y + size), colours[label])
        pen.text((x + size + gap, y + size // 2), text, "black", font, anchor="lm")
    return legend


def sheet(pictures: Sequence[Image.Image], columns: int = 4, gap: int = 8) -> Image.Image:
    width, height = (max(picture.size[axis] for picture in pictures) + gap for axis in (0, 1))
    columns = min(columns, len(pictures))
    canvas = Image.new("RGB", (columns * width + gap, -(-len(pictures) // columns) * height + gap), "white")
    for number, picture in enumerate(pictures):
        canvas.paste(picture, (gap + number % columns * width, gap + number // columns * height))
    return canvas


def overlay_sheet(dataset: Dataset) -> Image.Image:
    """Each class where it is largest, and then other images."""
    areas = (dataset.areas(label, "all") for label in range(1, len(dataset.classes)))
    largest = [max(found, key=found.__getitem__) for found in areas if found]
    rows = list(dict.fromkeys([*largest, *dataset.rows("all")]))[:SHEET_PICTURES]
    examples = dataset.examples("all")
    colours = colours_for(dataset.classes, dataset.colours, (dataset.image(row) for row in rows[:3]))
    return sheet([_as_labelled(examples[row], dataset.classes, colours) for row in rows])


def _as_labelled(example: Example, classes: Sequence[str], colours: Colours) -> Image.Image:
    labels, also = example.labels(), {IGNORE: "ignored"}
    if example.is_sparse:
        from scipy.ndimage import minimum_filter  # Slow to import, and needed only here.

        # Scribbles and points are thickened, so that they outlast the shrinking.
        labels, also = minimum_filter(labels, 3 * max(labels.shape) // SHEET_SIDE + 1), also | {BACKGROUND: classes[0]}
    return overlay(example.image(), labels, classes, SHEET_SIDE, example.boxes, also, colours)
