"""Images, masks and boxes that a program passes, from memory or by their paths."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from wfil.data.boxes import UNPAINTED, box_in, finished
from wfil.data.depth import Depth, Pixels, as_bands
from wfil.data.examples import Example, Examples
from wfil.data.images import Size, pages_of
from wfil.data.legend import parse_legend
from wfil.data.mask_files import grey_as_number, listed, read_mask
from wfil.data.mask_values import settled
from wfil.data.source import BACKGROUND, IGNORE, Box, Classes, Drawing, reserved
from wfil.errors import WfilError

Picture = str | os.PathLike[str] | Image.Image | np.ndarray
Labels = Picture | Sequence[Box]
MAX_BANDS = 16  # Unless bands are chosen. An array with more is likely to have its bands first.


def pixels_of(image: Picture, name: str, depth: Depth) -> list[tuple[str, Pixels]]:
    """Each page, with what messages call it."""
    if isinstance(image, Image.Image):
        return [(name, ImageOps.exif_transpose(image))]
    if isinstance(image, str | os.PathLike):
        return [(page.named(page.path), page.pixels(depth)) for page in pages_of(Path(image))]
    values = np.asarray(image)
    if not values.size or values.ndim not in (2, 3) or (np.atleast_3d(values).shape[2] > MAX_BANDS and not depth.bands):
        raise WfilError(f"{name} has the shape {values.shape}. Give [height, width], or [height, width, 3] in RGB.")
    return [(name, as_bands(values))]


def as_images(image: Picture, depth: Depth) -> list[Image.Image]:
    """Each page in RGB."""
    pages = pixels_of(image, "The image", depth)
    depth = depth.measured(pages)
    return [depth.shown(pixels, name) for name, pixels in pages]


def read_pairs(pairs: Iterable[tuple[Picture, Labels]], names: Sequence[str], depth: Depth) -> Examples:
    """An example for each image with its mask or boxes. `names` says what their values mean."""
    if len(names) < 2:
        raise WfilError("Say what the masks' values 0, 1, 2... mean, as in classes=['background', 'crack'].")
    pages, drawings = [], []
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise WfilError(f"Example {number} is no pair. Give a folder, or a list of (image, mask) pairs.")
        found = pixels_of(pair[0], f"Example {number}", depth)
        pages += found
        drawings += _drawings(pair[1], [as_bands(pixels).values.shape[:2] for _, pixels in found], number)
    if not pages:
        raise WfilError("The list of examples is empty. Give at least one (image, mask) pair.")

    classes, depth, examples = Classes(), depth.measured(pages), []
    label_of = _labels(drawings, names, classes)
    for number, ((name, pixels), (values, boxes)) in enumerate(zip(pages, drawings, strict=True), 1):
        present, places = np.unique(values, return_inverse=True)
        if unknown := {*present.tolist(), *(box.label for box in boxes)} - label_of.keys():
            raise WfilError(
                f"The mask or a box of example {number} holds {listed(unknown)}, which `classes` does not name. "
                "Name each value, or use 255 for pixels that have no label."
            )
        labels = np.array([label_of[value] for value in present.tolist()], np.uint8)[places].reshape(values.shape)
        if boxes:
            boxes = tuple(box._replace(label=label_of[box.label]) for box in boxes)
            labels, boxes = finished(np.full_like(labels, UNPAINTED), boxes)
        examples.append(Example.in_memory(f"example {number:06}", depth.shown(pixels, name), labels, boxes))
    return Examples(classes.names, examples, depth=depth)


def _drawings(labels: Any, sizes: list[Size], number: int) -> list[Drawing]:
    """For each page, in the user's values."""
    if isinstance(labels, list | tuple) and all(isinstance(box, Box) for box in labels) and len(sizes) == 1:
        try:
            return [Drawing(np.zeros(sizes[0], np.uint8), tuple(box_in(sizes[0], *box) for box in labels))]
        except ValueError as error:
            raise WfilError(f"In example {number}, {error}. Give Box(label, left, top, right, bottom).") from None
    values = _mask_values(labels)
    stack = values if len(sizes) > 1 else values[None]
    if [page.shape for page in stack] != sizes:
        raise WfilError(
            f"The mask of example {number} has the shape {values.shape}, but its image is {sizes[0][0]} high and "
            f"{sizes[0][1]} wide, in {len(sizes)} pages. Give one value for each pixel, or a list of wfil.Box."
        )
    if values.dtype.kind == "f" and (values % 1 != 0).any():
        raise WfilError(f"The mask of example {number} holds fractions. Give whole numbers, as `mask > 0.5` does.")
    return [Drawing(page.astype(np.int32)) for page in stack]


def _mask_values(mask: Any) -> np.ndarray:
    if isinstance(mask, str | os.PathLike):
        codes = read_mask(Path(mask)).codes
        present, places = np.unique(codes, return_inverse=True)
        return np.array([grey_as_number(code) for code in present.tolist()])[places].reshape(codes.shape)
    values = np.asarray(ImageOps.exif_transpose(mask) if isinstance(mask, Image.Image) else mask)
    return values[..., 0] if values.shape[2:] == (1,) else values


def _labels(drawings: list[Drawing], names: Sequence[str], classes: Classes) -> dict[int, int]:
    """The label of each value. A program says what it means, so nothing is guessed."""
    legend = parse_legend(names, "`classes`")
    found = [{*np.unique(values).tolist(), *(box.label for box in boxes)} for values, boxes in drawings]
    if len(names) == 2 and not legend.stated and set[int]().union(*found) - {0} == {IGNORE}:
        raise WfilError(
            f"The masks hold only 0 and 255, and 255 means unlabelled. If it is '{names[1]}', pass `mask > 0`."
        )
    legend.stated |= reserved(legend.names.get(0, "")) is not None
    legend.names.setdefault(IGNORE, "void")
    meanings = settled(legend, found, "the examples")
    return {0: BACKGROUND} | {value: classes.label(name) for value, name in meanings.items()}
