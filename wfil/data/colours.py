"""Each class's colour in pictures: the dataset's own, or else one that stands out from its images."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from PIL import Image

from wfil.data.source import BACKGROUND, IGNORE
from wfil.files import csv_bytes

Colour = tuple[int, int, int]
Colours = Mapping[int, Colour]
"""By label."""

RESERVED: dict[int, Colour] = {BACKGROUND: (0, 0, 0), IGNORE: (224, 224, 192)}
BRIGHT = [
    *("#ff2d55", "#00c8ff", "#ffd400", "#2ee66b", "#d633ff", "#ff8a00", "#3d5afe"),
    *("#00e5c0", "#ff80d0", "#b4f000", "#8c5cff", "#b5651d"),
]
TYPICAL_SHARE = 0.03  # A colour that less of an image has is no reason to avoid it.
FAR_ENOUGH = 180  # In RGB.


def as_hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def from_hex(text: object) -> Colour | None:
    if not isinstance(text, str) or not re.fullmatch("#[0-9a-fA-F]{6}", text):
        return None
    red, green, blue = bytes.fromhex(text[1:])
    return red, green, blue


def colours_for(
    classes: Sequence[str], own: Mapping[str, str], images: Iterable[Image.Image] = ()
) -> dict[int, Colour]:
    """All differ, since a mask's colours must say which class is which. `own` gives some by name, as #rrggbb."""
    colours = dict(RESERVED)
    for label, name in enumerate(classes):
        if label and (colour := from_hex(own.get(name))) and colour not in colours.values():
            colours[label] = colour
    if missing := [label for label in range(len(classes)) if label not in colours]:
        candidates = np.array([*map(from_hex, BRIGHT), *product(range(255, 0, -36), repeat=3)])
        room = np.minimum(_distances(candidates, np.array(list(colours.values()))).min(axis=1), FAR_ENOUGH)
        if samples := [np.asarray(image.resize((24, 24), Image.Resampling.NEAREST)).reshape(-1, 3) for image in images]:
            clear = np.quantile(_distances(candidates, np.concatenate(samples)), TYPICAL_SHARE, axis=1)
            room = np.minimum(room, clear + 1)
        room[len(BRIGHT) :] /= 2  # Those are duller.
        for label in missing:
            colours[label] = tuple(candidates[best := room.argmax()].tolist())
            room = np.minimum(room, _distances(candidates, candidates[best, None])[:, 0])
    return colours


def _distances(colours: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(colours[:, None] - others, axis=2)


def legend_csv(names: Mapping[int, str], colours: Colours) -> bytes:
    """The content of a classes.csv."""
    rows = [{"value": value, "class": name, "colour": as_hex(colours[value])} for value, name in names.items()]
    return csv_bytes(("value", "class", "colour"), rows)
