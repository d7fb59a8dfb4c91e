"""Plain folders: `images/a.jpg` with `masks/a.png`, or `a.jpg` beside `a_mask.png` as Roboflow writes them.

A mask's path may also name a class, as in `masks/crack/a.png` or `masks/a_crack.png`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from wfil.data.legend import chosen_legend, name_files, nearest_lists
from wfil.data.listing import is_image
from wfil.data.readers.layers import Layer, add_layers, layers_by_image
from wfil.data.readers.masks import Pair, add_pairs
from wfil.data.readers.pairing import by_key, matched
from wfil.data.source import Source, normal, split_of
from wfil.errors import WfilError

SUFFIXES = (".txt", ".csv")
IMAGE_FOLDERS = {"images", "image", "imgs", "img"}
MASK_FOLDERS = {"masks", "mask", "labels", "annotations"}
# Words that people add to the names of masks, and that name no class.
NO_CLASS = re.compile(
    r"(?i)[\W\d_]*(gt|ground.?truth|lab(el)?s?|seg\w*|masks?|ann\w*|manual|binary|png|class)?[\W\d_]*"
)


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    def is_mask(file: Path) -> bool:
        folders = {part.lower() for part in file.relative_to(root).parent.parts}
        return bool(folders & MASK_FOLDERS) or file.stem.lower().endswith("_mask")

    def key(file: Path) -> str:
        parts = file.relative_to(root).with_suffix("").parts
        kept = [part for part in parts[:-1] if part.lower() not in IMAGE_FOLDERS | MASK_FOLDERS]
        return "/".join([*kept, re.sub("(?i)_mask$", "", parts[-1])])

    pictures = list(filter(is_image, files))
    if not any(map(is_mask, pictures)):
        return None
    lists = name_files(files)
    roboflow = any(first.name == "_classes.csv" for first, *_ in lists.values())
    source = Source("Roboflow PNG masks" if roboflow else "image and mask folders")
    images = by_key((file for file in pictures if not is_mask(file)), key, source)
    masks = by_key(filter(is_mask, pictures), key, source)

    if images.keys().isdisjoint(masks) and (layers := layers_by_image(images, masks)):
        paired = {layer.mask for found in layers.values() for layer in found}
        orphans = {name: mask for name, mask in masks.items() if mask not in paired}
        masks = orphans | {name: found[0].mask for name, found in layers.items()}
        listed = chosen_legend(names, nearest_lists(min(paired), lists), source).names.values()
        if _name_classes(layers, [normal(name) for name in listed]):
            source.format = "one mask for each class"
            for name in listed:
                source.classes.label(name)
            for name in matched(images, masks, source):
                add_layers(source, images[name], split_of(images[name], root), layers[name])
            return source

    # Each mask follows the nearest list of names above it, since splits may number their classes differently.
    groups = defaultdict(list)
    for name in matched(images, masks, source):
        pair = Pair(images[name], masks[name], split_of(images[name], root))
        groups[() if names else nearest_lists(pair.mask, lists)].append(pair)
    for nearest, pairs in groups.items():
        add_pairs(source, pairs, chosen_legend(names, nearest, source), root)
    return source


def _name_classes(layers: dict[str, list[Layer]], listed: list[str]) -> bool:
    """Whether the extra words in the masks' paths are classes, rather than words such as 'gt'."""
    every = (layer for found in layers.values() for layer in found)
    odd = next(
        (layer for layer in every if (layer.name not in listed if listed else NO_CLASS.fullmatch(layer.name))), None
    )
    if odd and any(len(found) > 1 for found in layers.values()):
        raise WfilError(
            f"Some images have several masks, but '{odd.name}' in {odd.mask} names no class. "
            "Name each mask after its class, as in masks/crack/a.png, and put that name in any list of classes."
        )
    return not odd
