"""One black and white mask for each class of an image."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from wfil.data.images import Size
from wfil.data.mask_files import BLACK, distinct, grey_as_number, listed, read_mask
from wfil.data.source import BACKGROUND, SPLIT_NAMES, Entry, Source, require_size
from wfil.errors import WfilError


class Layer(NamedTuple):
    name: str
    mask: Path


def layers_by_image(images: Collection[str], masks: Mapping[str, Path]) -> dict[str, list[Layer]]:
    """For masks whose key is an image's key with one word more. That word is the layer's name."""
    layers = defaultdict(list)
    for key, mask in masks.items():
        if found := next(((image, name) for image, name in _readings(key) if image in images), None):
            layers[found[0]].append(Layer(found[1], mask))
    return dict(layers)


def _readings(key: str) -> Iterator[tuple[str, str]]:
    """As `crack/a`, as `a/crack`, and as `a_crack`."""
    parts = PurePosixPath(key).parts
    for place, part in enumerate(parts):
        if part.lower() not in SPLIT_NAMES:
            yield "/".join(parts[:place] + parts[place + 1 :]), part
    for place in reversed(range(key.rfind("/") + 1, len(key) - 1)):
        if key[place] in "_-. ":
            yield key[:place], key[place + 1 :].removeprefix("mask_")


def add_layers(source: Source, image: Path, split: str | None, layers: Sequence[Layer], soft: bool = False) -> None:
    """`soft` masks fade at their edges."""
    draw = partial(_draw, [(source.classes.label(name), mask) for name, mask in layers], soft)
    source.entries.append(Entry(image, split, draw, layers[0].mask))
    source.legends += [layer.mask for layer in layers[1:]]
    source.meanings.append("each file marks the class in its name wherever it is not black or transparent")


def _draw(layers: list[tuple[int, Path]], soft: bool, size: Size) -> np.ndarray:
    """Small objects lie on large ones, like a nucleus in its cell."""
    marked = [(label, _marked(mask, size, soft)) for label, mask in layers]
    if len({mask.shape for _, mask in marked}) > 1:
        raise WfilError(f"{layers[0][1]} has other pages than the other masks of its image. Give each the same.")
    labels = np.zeros(marked[0][1].shape, np.uint8)
    for label, mask in sorted(marked, key=lambda layer: (layer[0] != BACKGROUND, -np.count_nonzero(layer[1]))):
        labels[mask] = label
    return labels


def _marked(path: Path, size: Size, soft: bool) -> np.ndarray:
    codes, palette = read_mask(path)
    require_size(path, codes.shape[-2:], size)
    codes = codes if palette is None else palette.take(codes, mode="clip")
    if soft:
        return codes & 255 > (codes & 255).max() / 2
    if len(values := {grey_as_number(code) for code in distinct(codes)} - {0}) > 1:
        raise WfilError(
            f"{path} holds {listed(values)}, but the mask of one class has one value beside 0. Export it without "
            "smoothing. If it holds several classes, give it the same name as its image."
        )
    return (codes != 0) & (codes != BLACK)
