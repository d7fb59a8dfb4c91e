"""Images and masks that a program holds in memory."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from wfil.data.examples import Example
from wfil.data.images import as_bytes, as_rgb, read_image, read_mask
from wfil.data.source import BACKGROUND, IGNORE, Classes
from wfil.errors import WfilError

Picture = str | os.PathLike[str] | Image.Image | np.ndarray


def as_image(image: Picture) -> Image.Image:
    if isinstance(image, Image.Image):
        return as_rgb(ImageOps.exif_transpose(image))
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    image = np.asarray(image)
    if not image.size or image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise WfilError(f"The array has the shape {image.shape}. Give [height, width] or [height, width, 3], in RGB.")
    return Image.fromarray(as_bytes(image[..., 0] if image.shape[2:] == (1,) else image)).convert("RGB")


def read_pairs(pairs: Iterable[tuple[Picture, Picture]], names: Sequence[str]) -> tuple[list[str], list[Example]]:
    """The classes, and an example for each image and mask. `names` says what the masks' values mean."""
    if len(names) < 2:
        raise WfilError("Say what the masks' values 0, 1, 2... mean, as in classes=['background', 'crack'].")
    classes, table = Classes(), np.full(256, IGNORE, np.uint8)
    table[: len(names)] = [classes.label(name) for name in names]
    examples = []
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise WfilError(f"Example {number} is no pair. Give a folder, or a list of (image, mask) pairs.")
        image, values = as_image(pair[0]), _mask_values(pair[1])
        _check_mask(f"The mask of example {number}", values, image, len(names))
        examples.append(Example.in_memory(f"example {number:06}", image, table.take(values.astype(np.uint8))))
    if not examples:
        raise WfilError("The list of examples is empty. Give at least one (image, mask) pair.")
    if len(names) == 2 and all(example.areas.keys() <= {BACKGROUND, IGNORE} for example in examples):
        _refuse_white_objects(examples, names[1])
    return classes.names, examples


def _mask_values(mask: Any) -> np.ndarray:
    if isinstance(mask, str | os.PathLike):
        return read_mask(Path(mask))[0]
    values = np.asarray(ImageOps.exif_transpose(mask) if isinstance(mask, Image.Image) else mask)
    return values[..., 0] if values.shape[2:] == (1,) else values


def _check_mask(which: str, values: np.ndarray, image: Image.Image, classes: int) -> None:
    if values.shape != (image.height, image.width):
        raise WfilError(
            f"{which} has the shape {values.shape}, but its image is {image.height} high and {image.width} wide. "
            "Give one value for each pixel."
        )
    if unknown := sorted(set(np.unique(values).tolist()) - {*range(classes), IGNORE}):
        raise WfilError(
            f"{which} holds {', '.join(map(str, unknown[:8]))}, but `classes` names only 0 to {classes - 1}. "
            "Name each value, or use 255 for pixels that have no label."
        )


def _refuse_white_objects(examples: list[Example], name: str) -> None:
    if any(IGNORE in example.areas for example in examples):
        raise WfilError(f"The masks hold only 0 and 255, and 255 means unlabelled. If it is '{name}', pass `mask > 0`.")
