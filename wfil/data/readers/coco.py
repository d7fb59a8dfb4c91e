"""COCO JSON: the benchmark's own files, and what CVAT and Roboflow export."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pycocotools import mask as rle

from wfil.data.images import Size
from wfil.data.listing import is_image
from wfil.data.source import SPLIT_NAMES, Entry, Source, normal, require_near, require_size, split_of
from wfil.errors import WfilError
from wfil.files import read_json

SUFFIXES = (".json",)
# Images with at least one object that is no crowd.
WHOLE_SIZES = {"2014": (82081, 40137), "2017": (117266, 4952)}

Shape = tuple[int, Any]  # A label, and polygons or run lengths.


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    documents = [file for file in files if _is_instances(file)]
    if not documents:
        return None
    source = Source("COCO JSON")
    for path in documents:
        words = re.findall("[a-z]+", path.stem.lower())
        split = split_of(path, root) or next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)
        _add_document(source, path, split, files)
    return source


def read_benchmark(root: Path, files: list[Path]) -> Source:
    """COCO-20i: crowds stay background, and images with no other object are left out."""
    documents = {file.name: file for file in files if file.suffix == ".json"}
    for year, whole_size in WHOLE_SIZES.items():
        paths = {split: documents.get(f"instances_{split}{year}.json") for split in ("train", "val")}
        if all(paths.values()):
            source = Source(f"COCO {year}", whole_size=whole_size)
            for split, path in paths.items():
                assert path
                _add_document(source, path, split, files)
            return source
    raise WfilError(
        f"{root} is no copy of COCO. Set coco_root to the folder that holds train2014, val2014 and "
        "annotations/instances_train2014.json and instances_val2014.json, or the same for 2017."
    )


def _is_instances(file: Path) -> bool:
    if file.suffix.lower() != ".json" or file.name.startswith(("captions_", "person_keypoints_")):
        return False
    with file.open("rb") as stream:  # The keys come in any order, but one of them comes early.
        head = stream.read(1 << 16).replace(b"\0", b"")
    return bool(re.search(rb'"(images|annotations|categories)"\s*:\s*\[', head))


def _compact(item: dict[str, Any]) -> dict[str, Any]:
    """Polygons as arrays take a fifth of the memory of lists, which matters for a million of them."""
    if isinstance(item.get("segmentation"), list):
        polygons = item["segmentation"]
        polygons = [polygons] if polygons and not isinstance(polygons[0], list) else polygons
        item["segmentation"] = [np.array(polygon, np.float64) for polygon in polygons]
        item.pop("bbox", None)
    return item


def _add_document(source: Source, path: Path, split: str | None, files: list[Path]) -> None:
    try:
        document = read_json(path, object_hook=_compact)
        shapes = _shapes_by_image(source, path, document)
        listed = [(item["id"], item["file_name"], (item["height"], item["width"])) for item in document["images"]]
    except (KeyError, TypeError, ValueError) as error:
        raise WfilError(f"{path} is not complete COCO JSON ({error!r}). Export it again.") from None

    candidates = defaultdict(list)
    for file in filter(is_image, files):
        candidates[normal(file.name)].append(file)
    for image_id, file_name, size in listed:
        if source.whole_size and image_id not in shapes:
            continue
        stated = PureWindowsPath(normal(file_name))
        if found := candidates.get(stated.name):
            image = found[0] if len(found) == 1 else max(found, key=partial(_closeness, stated, path))
            draw = partial(_draw, path, file_name, size, shapes[image_id], bool(source.whole_size))
            source.entries.append(Entry(image, split, draw, path))
        else:
            source.problems.append(f"{path} lists {file_name}, which is missing. Add the image, or export again.")


def _closeness(stated: PureWindowsPath, document: Path, image: Path) -> tuple[int, bool, bool]:
    """Ranks images of the same name: by the folders that the JSON states, then by its own folder and name."""
    shared = sum(a == b for a, b in zip(reversed(stated.parts), reversed(image.parts), strict=False))
    beside = image.is_relative_to(document.parent)
    return shared, beside, document.stem.removeprefix("instances_") in image.parts


def _shapes_by_image(source: Source, path: Path, document: dict[str, Any]) -> dict[Any, list[Shape]]:
    used = {annotation["category_id"] for annotation in document["annotations"]}
    parents = {item.get("supercategory") for item in document["categories"]}
    labels = {
        item["id"]: source.classes.label(item["name"])
        for item in document["categories"]
        # Roboflow adds a parent category, which has no objects.
        if source.whole_size or item["id"] in used or item["name"] not in parents
    }
    shapes, without_outline = defaultdict(list), 0
    for annotation in document["annotations"]:
        # CVAT sets iscrowd on every brush mask, so only the benchmark leaves crowds out.
        if source.whole_size and annotation.get("iscrowd"):
            continue
        outline = annotation.get("segmentation")
        if isinstance(outline, list):
            outline = [polygon for polygon in outline if len(polygon) >= 6]
        if outline:
            shapes[annotation["image_id"]].append((labels[annotation["category_id"]], outline))
        else:
            without_outline += 1
    if without_outline:
        source.notes.append(
            f"{path.name}: {without_outline} objects have no polygon of three points, and are left out."
        )
    return shapes


def _draw(document: Path, file_name: str, stated: Size, shapes: list[Shape], in_order: bool, size: Size) -> np.ndarray:
    """The format has no layers. Unless drawn `in_order`, small objects lie on large ones, like windows on a wall."""
    where = Path(f"{document} (for {file_name})")
    require_size(where, stated, size)
    labels = np.zeros(size, np.uint8, order="F")  # Run lengths go down the columns.
    try:
        encoded = [(label, _run_lengths(outline, size)) for label, outline in shapes]
        for label, runs in encoded if in_order else sorted(encoded, key=lambda shape: -int(rle.area(shape[1]))):
            require_size(where, runs["size"], size)
            np.copyto(labels, label, where=rle.decode(runs).view(bool))
    except (KeyError, TypeError, ValueError) as error:
        raise WfilError(f"{where} has an outline that cannot be drawn ({error}). Export it again.") from None
    return labels


def _run_lengths(outline: Any, size: Size) -> dict[str, Any]:
    if isinstance(outline, list):
        require_near(np.concatenate(outline), size)
        return rle.merge(rle.frPyObjects(outline, *size))
    return rle.frPyObjects(outline, *outline["size"]) if isinstance(outline["counts"], list) else outline
