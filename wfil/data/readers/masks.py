"""What all formats with one mask file for each image share: from its values to labels."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfil.data.images import Size
from wfil.data.legend import Legend
from wfil.data.mask_files import BLACK, COLOUR, WHITE, distinct, grey_as_number, listed, read_mask
from wfil.data.mask_values import settled, unnamed_error
from wfil.data.source import BACKGROUND, IGNORE, Entry, Source, require_size
from wfil.errors import WfilError


class Pair(NamedTuple):
    image: Path
    mask: Path
    split: str | None


def add_pairs(source: Source, pairs: Sequence[Pair], legend: Legend, root: Path) -> None:
    if not pairs:
        return
    meanings = settled(legend, (_codes(pair.mask) for pair in pairs), root)
    labels = {code: source.classes.label(name, legend.origin) for code, name in meanings.items()}
    source.meanings += _in_words(labels, source.classes.names)
    source.colours |= _colours(pairs[0].mask, labels, source.classes.names)
    draw = partial(_draw, labels=labels, stated=legend.stated)
    source.entries += [Entry(image, split, partial(draw, mask), mask) for image, mask, split in pairs]


def _colours(mask: Path, labels: dict[int, int], classes: list[str]) -> dict[str, str]:
    """Those in the list of classes, or else in a mask's palette. Greys are values rather than colours."""
    colours = {label: code for code, label in labels.items() if code & COLOUR}
    with suppress(WfilError):
        if not colours and (palette := read_mask(mask).palette) is not None:
            colours = {label: int(palette[code]) for code, label in labels.items() if code < len(palette)}
    coloured = {label: code for label, code in colours.items() if grey_as_number(code) & COLOUR}
    return {classes[label]: f"#{code - COLOUR:06x}" for label, code in coloured.items() if label < len(classes)}


def _codes(mask: Path) -> set[int]:
    with suppress(WfilError):  # Reported when the mask is drawn.
        return {grey_as_number(code) for code in distinct(read_mask(mask).codes)}
    return set()


def _with_defaults(labels: dict[int, int]) -> dict[int, int]:
    return {0: BACKGROUND, IGNORE: IGNORE} | labels


def _in_words(labels: dict[int, int], classes: list[str]) -> list[str]:
    codes = defaultdict(list)
    for code, label in _with_defaults(labels).items():
        codes[label].append(code)
    names = {label: f"'{name}'" for label, name in enumerate(classes)} | {BACKGROUND: "background", IGNORE: "ignored"}
    return [f"{listed(codes[label])} is {names[label]}" for label in sorted(codes)]


def _draw(mask: Path, size: Size, labels: dict[int, int], stated: bool) -> np.ndarray:
    codes, palette = read_mask(mask)
    require_size(mask, codes.shape[-2:], size)
    present = distinct(codes)
    meant = _meanings(present, palette, labels)
    if palette is not None and meant == present and not stated and palette[:2].tolist() == [WHITE, BLACK]:
        raise WfilError(
            f"{mask} has a palette that shows 0 as white and 1 as black, so either may be the object. If black is, "
            "write the first name as 'background:0'. If white is, name its colour, as in 'crack:255,255,255'."
        )
    known = {BLACK: BACKGROUND} | _with_defaults(labels)
    if unknown := set(meant) - known.keys():
        if len(unknown) > 3:
            raise unnamed_error(f"{mask} holds {listed(unknown)}, which no class has.", set(meant))
        raise WfilError(
            f"{mask} holds {listed(unknown)}, which no class has. Correct the mask, or give each class its value or "
            "colour in the list of classes, as in 'rust:128' or 'rust:200,30,30'."
        )
    if codes.dtype == np.uint8:
        table = np.zeros(256, np.uint8)
        table[present] = [known[code] for code in meant]
        return table[codes]
    return np.array([known[code] for code in meant], np.uint8)[np.searchsorted(present, codes)]


def _meanings(present: list[int], palette: np.ndarray | None, labels: dict[int, int]) -> list[int]:
    """Whether this mask speaks in numbers or in colours."""
    if palette is not None:
        colours = palette.take(present, mode="clip").tolist()
        named = labels.keys() | {BLACK} if any(code & COLOUR for code in labels) else set()
        # Optimisers renumber a palette, but keep its colours.
        return colours if len(set(colours)) == len(present) and set(colours) <= named else present
    numbers = [grey_as_number(code) for code in present]
    if not any(code & COLOUR for code in labels):
        return numbers
    if any(number & COLOUR for number in numbers):
        return present
    greys = [COLOUR | number * 0x010101 if number <= 255 else number for number in numbers]
    return greys if set(greys) <= labels.keys() | {BLACK} else numbers
