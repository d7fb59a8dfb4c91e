"""What all formats with mask files share: pairing them with images, and the meaning of their values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from wfil.data.images import COLOUR, Size, read_mask
from wfil.data.source import BACKGROUND, IGNORE, RESERVED_NAMES, Entry, Source, normal, require_size
from wfil.errors import WfilError
from wfil.files import read_lines

Legend = dict[int, str]  # A mask's code -> the class's name.
Pair = tuple[Path, Path, str | None]  # Image, mask, split.

BLACK, WHITE = COLOUR, COLOUR | 0xFFFFFF
WHITES = {255, 65535}
MAX_UNNAMED = 32  # More distinct values than this, without names, point to smoothed edges.
COLOUR_LINE = re.compile(r"(.+?)\s*:\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:.*)?")


def by_key(files: Iterable[Path], key: Callable[[Path], str], source: Source) -> dict[str, Path]:
    groups = defaultdict(list)
    for file in files:
        groups[normal(key(file))].append(file)
    for group in groups.values():
        if len(group) > 1:
            source.problems.append(f"{' and '.join(map(str, group))} have the same name. Keep one of them.")
    return {name: group[0] for name, group in groups.items() if len(group) == 1}


def matched(images: dict[str, Path], masks: dict[str, Path], source: Source) -> list[str]:
    """The keys that have both an image and a mask. Orphans become problems."""
    source.problems += [
        f"{image} has no mask. Add one (all zero if it shows no object), or remove the image."
        for key, image in images.items()
        if key not in masks
    ]
    source.problems += [
        f"{mask} has no image of the same name. Add the image, or remove the mask."
        for key, mask in masks.items()
        if key not in images
    ]
    return [key for key in images if key in masks]


def parse_legend(lines: Sequence[str]) -> Legend:
    """Line n names the value n. A line such as `rust:200,30,30` names that colour as well."""
    legend = {}
    for value, line in enumerate(lines):
        legend[value] = line
        if match := COLOUR_LINE.fullmatch(line):
            legend[value] = match[1]
            legend[COLOUR | int(match[2]) << 16 | int(match[3]) << 8 | int(match[4])] = match[1]
    return legend


def read_legend(path: Path) -> Legend:
    lines = read_lines(path)
    if not lines:
        raise WfilError(f"{path} names no class. Write one name on each line, or delete the file.")
    # Every line takes a value, so a stray one would shift all that follow.
    coloured = any(map(COLOUR_LINE.fullmatch, lines)) or path.name.lower() == "labelmap.txt"
    if stray := [line for line in lines if coloured and re.search("[,;\t`]", line) and not COLOUR_LINE.fullmatch(line)]:
        raise WfilError(f"{path} has the line '{stray[0]}'. Write a name and its colour, as in 'rust:200,30,30'.")
    return parse_legend(lines)


def settle_legend(legend: Legend, masks: Iterable[Path], root: Path, source: Source) -> Legend:
    """Decide, for the dataset as a whole, what the names leave open."""
    if any(code & COLOUR for code in legend):
        return legend
    names = [name for name in legend.values() if name.lower() not in RESERVED_NAMES]
    if len(names) > 1 and RESERVED_NAMES.get(legend.get(0, "").lower()) == BACKGROUND:
        return legend

    found = _codes_in(masks) - {0}
    white_is_object = found <= WHITES or (len(found) == 1 and min(found) & COLOUR)
    if len(names) <= 1 and (white_is_object or len(found - WHITES) == 1):
        name = names[0] if names else root.resolve().name
        objects = found if white_is_object else found - WHITES
        if found & WHITES and not white_is_object and not _share_a_mask(masks):
            objects = found  # Some files were saved as 0/1 and others as 0/255.
        if len(legend) <= 2:
            source.notes.append(f"Mask value {_listed(objects)} is read as '{name}', and 0 as background.")
            return {0: "background"} | dict.fromkeys(objects, name)
    if not legend:
        return _numbered(found - {IGNORE}, root, source)
    if max(found - {IGNORE}, default=0) == len(legend):
        raise WfilError(
            f"The masks in {root} hold the values 0 to {len(legend)}, but only {len(legend)} classes are named. "
            "Put 'background' first if 0 is background, or 'void' last if the top value is to be ignored."
        )
    return legend


def _numbered(found: set[int], root: Path, source: Source) -> Legend:
    if colours := {code for code in found if code & COLOUR}:
        raise WfilError(
            f"The masks in {root} hold the colours {_listed(colours)}, and nothing says what they mean. "
            "Add a classes.txt with one line for each, such as 'rust:200,30,30'."
        )
    if len(found) > MAX_UNNAMED:
        raise WfilError(
            f"The masks in {root} hold {len(found)} different values, as smoothed or resized masks do. "
            "Export them without smoothing, or name each value in a classes.txt."
        )
    source.notes.append("The classes have no names, so they are named after the folder. A classes.txt names them.")
    return {0: "background"} | {code: f"{root.resolve().name}_{code}" for code in sorted(found)}


def _codes(mask: Path) -> set[int]:
    with suppress(WfilError):  # Reported when the mask is drawn.
        return {_grey_as_number(code) for code in _distinct(read_mask(mask)[0])}
    return set()


def _codes_in(masks: Iterable[Path]) -> set[int]:
    return set().union(*map(_codes, masks))


def _share_a_mask(masks: Iterable[Path]) -> bool:
    return any(len(_codes(mask) - {0}) > 1 for mask in masks)


def _distinct(codes: np.ndarray) -> list[int]:
    flat = codes.ravel()
    run_starts = flat[1:][flat[1:] != flat[:-1]]  # Far fewer to sort than pixels.
    return np.union1d(flat[:1], run_starts).tolist()


def _grey_as_number(code: int) -> int:
    return code & 255 if code == COLOUR | (code & 255) * 0x010101 else code


def _listed(codes: Iterable[int]) -> str:
    spelt = [f"({c >> 16 & 255},{c >> 8 & 255},{c & 255})" if c & COLOUR else str(c) for c in sorted(codes)]
    return ", ".join(spelt[:8]) + (" and more" if len(spelt) > 8 else "")


def add_pairs(source: Source, pairs: Iterable[Pair], legend: Legend) -> None:
    labels = {code: source.classes.label(name) for code, name in legend.items()}
    source.entries += [Entry(image, split, partial(_draw, mask, labels), mask) for image, mask, split in pairs]


def _draw(mask: Path, labels: dict[int, int], size: Size) -> np.ndarray:
    codes, palette = read_mask(mask)
    require_size(mask, codes.shape, size)
    present = _distinct(codes)
    meant = _meanings(present, palette, labels)
    known = {0: BACKGROUND, IGNORE: IGNORE, BLACK: BACKGROUND} | labels
    if unknown := set(meant) - known.keys():
        raise WfilError(f"{mask} holds {_listed(unknown)}, which no class has. Name the class, or correct the mask.")
    if codes.dtype == np.uint8:
        table = np.zeros(256, np.uint8)
        table[present] = [known[code] for code in meant]
        return table[codes]
    return np.array([known[code] for code in meant], np.uint8)[np.searchsorted(present, codes)]


def _meanings(present: list[int], palette: np.ndarray | None, labels: dict[int, int]) -> list[int]:
    """Whether this mask speaks in numbers or in colours."""
    if palette is not None:
        colours = palette.take(present, mode="clip").tolist()
        # Optimisers renumber a palette, but keep its colours.
        return colours if len(set(colours)) == len(present) and set(colours) <= labels.keys() else present
    numbers = [_grey_as_number(code) for code in present]
    if not any(code & COLOUR for code in labels):
        return numbers
    all_grey = not any(number & COLOUR for number in numbers)
    return numbers if all_grey and set(present) - labels.keys() - {BLACK, WHITE} else present
