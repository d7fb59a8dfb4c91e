"""The Pascal VOC layout, which CVAT's "Segmentation mask" export shares."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from wfil.data.legend import Legend, chosen_legend, name_files, nearest_lists, parse_legend
from wfil.data.listing import is_image
from wfil.data.mask_files import COLOUR
from wfil.data.readers.masks import Pair, add_pairs
from wfil.data.readers.pairing import by_key, matched
from wfil.data.source import SPLIT_NAMES, Source, normal
from wfil.errors import WfilError
from wfil.files import read_lines

SUFFIXES = (".txt", ".csv")
CLASSES = (
    "background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip
WHOLE_SIZE = (10582, 1449)
# Where several hold a mask, the last wins. LabelMe writes the first.
MASK_FOLDERS = ("SegmentationClassPNG", "SegmentationClassAug", "SegmentationClass")
VOC_ID = re.compile(r"20(0[7-9]|1[0-2])_0\d{5}")


def colour(label: int) -> tuple[int, int, int]:
    """VOC's colour for a label: its bits are dealt in turn to red, green and blue, from the top bit down."""
    red, green, blue = (
        sum((label >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3)) for channel in range(3)
    )
    return red, green, blue


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    homes = _homes(files)
    if not homes:
        return None
    if len(homes) > 1:
        raise WfilError(f"{root} holds several datasets: {', '.join(map(str, homes))}. Give one of them.")
    lists = nearest_lists(homes[0] / "JPEGImages", name_files(files))
    is_cvat = any(file.name == "labelmap.txt" for file in lists)
    source = Source("CVAT segmentation masks" if is_cvat else "Pascal VOC")
    pairs = _pairs(source, homes[0], files)
    # Many people keep their own classes in this layout, so VOC's names go only with VOC's images.
    if not names and not lists and all(VOC_ID.fullmatch(pair.image.stem) for pair in pairs):
        add_pairs(source, pairs, _voc_legend(), root)
    else:
        add_pairs(source, pairs, chosen_legend(names, lists, source), root)
    return source


def read_benchmark(root: Path, files: list[Path]) -> Source:
    homes = _homes(files)
    home = next((home for home in homes if home.name == "VOC2012"), homes[0] if homes else None)
    if not home or not (home / "ImageSets/Segmentation/val.txt").is_file():
        raise WfilError(
            f"{root} is no copy of VOC2012. Set voc_root to the folder that holds JPEGImages, SegmentationClass "
            "and ImageSets/Segmentation/val.txt."
        )
    source = Source("Pascal VOC", whole_size=WHOLE_SIZE)
    add_pairs(source, _pairs(source, home, files), _voc_legend(), root)
    return source


def _homes(files: list[Path]) -> list[Path]:
    folders = {folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)}
    return sorted({folder.parent for folder in folders if folder.name in MASK_FOLDERS})


def _voc_legend() -> Legend:
    lines = [f"{name}:{','.join(map(str, colour(label)))}" for label, name in enumerate(CLASSES)]
    legend = parse_legend(lines)
    legend.names[COLOUR | 0xE0E0C0] = "void"
    return legend


def _pairs(source: Source, home: Path, files: list[Path]) -> list[Pair]:
    def named(folder_name: str) -> dict[str, Path]:
        folder = home / folder_name
        inside = (file for file in files if is_image(file) and file.is_relative_to(folder))
        return by_key(inside, lambda file: file.relative_to(folder).with_suffix("").as_posix(), source)

    images = named("JPEGImages")
    masks = {name: mask for folder in MASK_FOLDERS for name, mask in named(folder).items()}
    lists = {file.stem.lower(): file for file in files if file.parent == home / "ImageSets/Segmentation"}
    splits: dict[str, str | None] = {}
    if "trainaug" not in lists and source.whole_size:
        splits = dict.fromkeys(masks, "train")
    # Validation comes last, so that an image listed twice is never trained on.
    for stem in sorted(lists.keys() & SPLIT_NAMES.keys(), key=lambda stem: SPLIT_NAMES[stem] == "val"):
        if SPLIT_NAMES[stem] == "test" and source.whole_size:
            continue  # VOC's test masks are not public.
        for name in (_listed_name(line, images) for line in read_lines(lists[stem])):
            splits[name] = SPLIT_NAMES[stem]
            if name not in images and name not in masks:
                source.problems.append(f"{lists[stem]} lists '{name}', which has no image or mask. Correct the line.")

    # VOC holds many images that were never segmented, so only listed ones need a mask.
    if not source.whole_size:
        splits = dict.fromkeys(masks if splits else images | masks) | splits
    images, masks = ({name: found[name] for name in sorted(splits) if name in found} for found in (images, masks))
    return [Pair(images[name], masks[name], splits[name]) for name in matched(images, masks, source)]


def _listed_name(line: str, images: dict[str, Path]) -> str:
    """A line is an id, or an image's path followed by its mask's."""
    name = normal(line).replace("\\", "/")
    path = PureWindowsPath(name.split()[0])
    return path.stem if name not in images and is_image(Path(path.name)) else name
