"""COCO JSON: the benchmark's own files, and what CVAT and Roboflow export."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from wfil.data.boxes import UNPAINTED, box_in, finished
from wfil.data.images import Size
from wfil.data.readers.pairing import ImageFinder
from wfil.data.source import SPLIT_NAMES, Drawing, Entry, Source, require_near, require_size, split_of
from wfil.errors import WfilError
from wfil.files import read_json

SUFFIXES = (".json",)
# Images with at least one object that is no crowd.
WHOLE_SIZES = {"2014": (82081, 40137), "2017": (117266, 4952)}

HEAD = 1 << 16  # Bytes that tell a COCO file from any other.


@dataclass(slots=True)
class _Objects:
    """Those of one image, each with its label."""

    outlines: list[tuple[int, Any]] = field(default_factory=list)
    """Polygons or run lengths."""
    boxes: list[tuple[int, Any]] = field(default_factory=list)
    """Left, top, width and height."""


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    documents = [file for file in files if _is_instances(file)]
    if not documents:
        return None
    source = Source("COCO JSON", own_names=True)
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
        head = stream.read(HEAD)
    keys = rb"images|annotations|categories" if len(head) == HEAD else rb"images|annotations"
    text = head.replace(b"\0", b"")
    is_list = re.match(rb"[^{]*\[", text)  # As Label Studio's own JSON is.
    return not is_list and bool(re.search(rb'"(%s)"\s*:\s*\[' % keys, text))


def _compact(item: dict[str, Any]) -> dict[str, Any]:
    """Polygons as arrays take a fifth of the memory of lists, which matters for a million of them."""
    if isinstance(item.get("segmentation"), list):
        polygons = item["segmentation"]
        polygons = [polygons] if polygons and not isinstance(polygons[0], list) else polygons
        arrays = (np.array(polygon, np.float64).ravel() for polygon in polygons)
        item["segmentation"] = [array for array in arrays if len(array) >= 6]
        if item["segmentation"]:
            item.pop("bbox", None)
    return item


def _add_document(source: Source, path: Path, split: str | None, files: list[Path]) -> None:
    try:
        document = read_json(path, object_hook=_compact)
        images = _by_id(document["images"], "file_name", path)
        objects = _objects_by_image(source, path, document)
        listed = {key: (str(item["file_name"]), (item["height"], item["width"])) for key, item in images.items()}
    except (KeyError, TypeError, ValueError) as error:
        raise WfilError(f"{path} is not complete COCO JSON ({error!r}). Export it again.") from None

    if strays := sorted(objects.keys() - listed.keys()):
        source.problems.append(f"{path} has objects for the image id {strays[0]}, which no image has. Correct the ids.")
    finder = ImageFinder(files)
    for image_id, (file_name, size) in listed.items():
        if source.whole_size and image_id not in objects:
            continue
        try:
            image = finder.find(file_name, path, path.stem.removeprefix("instances_"))
        except WfilError as error:
            source.problems.append(str(error))
            continue
        draw = partial(_draw, path, file_name, size, objects[image_id], bool(source.whole_size))
        source.entries.append(Entry(image, split, draw, path))


def _id(value: Any) -> str:
    """Converters write 1, 1.0 and "1" for the same id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(items: list[dict[str, Any]], name: str, path: Path) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if (other := found.setdefault(_id(item["id"]), item))[name] != item[name]:
            raise WfilError(
                f"In {path}, {other[name]} and {item[name]} share the id {item['id']}, so their objects "
                "cannot be told apart. Give each an id of its own, or export again."
            )
    return found


def _labels(source: Source, path: Path, document: dict[str, Any]) -> dict[str, int]:
    categories = _by_id(document["categories"], "name", path)
    used = {_id(annotation["category_id"]) for annotation in document["annotations"]}
    if unknown := sorted(used - categories.keys()):
        raise WfilError(f"{path} has objects of the category id {unknown[0]}, which no category has. Correct the ids.")
    parents = {item.get("supercategory") for item in categories.values()}
    return {
        key: source.add_class(item["name"], item.get("color"), path)
        for key, item in categories.items()
        # Roboflow adds a parent category, which has no objects.
        if source.whole_size or key in used or item["name"] not in parents
    }


def _objects_by_image(source: Source, path: Path, document: dict[str, Any]) -> dict[str, _Objects]:
    labels, nowhere = _labels(source, path, document), 0
    objects: dict[str, _Objects] = defaultdict(_Objects)
    for annotation in document["annotations"]:
        # CVAT sets iscrowd on every brush mask, so only the benchmark leaves crowds out.
        if source.whole_size and annotation.get("iscrowd"):
            continue
        image_id, label = _id(annotation["image_id"]), labels[_id(annotation["category_id"])]
        if outline := annotation.get("segmentation"):
            objects[image_id].outlines.append((label, outline))
        elif annotation.get("bbox") and not source.whole_size:
            objects[image_id].boxes.append((label, annotation["bbox"]))
        else:
            nowhere += 1
    if nowhere:
        source.notes.append(f"{path.name}: {nowhere} objects cover no area, and are left out.")
    return objects


def _draw(document: Path, file_name: str, stated: Size, objects: _Objects, benchmark: bool, size: Size) -> Drawing:
    """The format has no layers. Except in the benchmark, small objects lie on large ones, like windows on a wall."""
    where = Path(f"{document} (for {file_name})")
    require_size(where, stated, size)
    canvas = np.full(size, UNPAINTED, np.uint8, order="F")  # Run lengths go down the columns.
    try:
        encoded = [(label, _run_lengths(outline, size, where)) for label, outline in objects.outlines]
        for label, runs in encoded if benchmark else sorted(encoded, key=lambda shape: -int(rle.area(shape[1]))):
            np.copyto(canvas, label, where=rle.decode(runs).view(bool))
        if encoded and not benchmark and sum(int(rle.area(runs)) for _, runs in encoded) == 0:
            raise ValueError("no outline covers a pixel; coordinates must be in pixels")
        boxes = [box_in(size, label, x, y, x + width, y + height) for label, (x, y, width, height) in objects.boxes]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise WfilError(f"{where} has an object that cannot be drawn ({error}). Export it again.") from None
    return finished(canvas, boxes)


def _run_lengths(outline: Any, size: Size, where: Path) -> dict[str, Any]:
    if isinstance(outline, list):
        require_near(np.concatenate(outline), size)
        if any(len(polygon) % 2 for polygon in outline):
            raise ValueError("a polygon has an x without a y")
        return rle.merge(rle.frPyObjects(outline, *size))
    require_size(where, outline["size"], size)
    if not isinstance(outline["counts"], list):
        return outline
    if sum(outline["counts"]) != size[0] * size[1]:
        raise ValueError("its run lengths do not fill the image")
    return rle.frPyObjects(outline, *size)
