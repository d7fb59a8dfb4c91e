"""COCO JSON, laid out as CVAT imports it. Objects are run lengths, which keep holes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from pycocotools import mask as rle

from wfil.data.colours import Colours, as_hex
from wfil.data.images import Size
from wfil.data.objects import Object
from wfil.data.writers.common import Annotated, run_lengths

IMAGES = "images/default"
DOCUMENT: str | None = "annotations/instances_default.json"
"""The one file about all images, if the format has one."""


def label_file(image: PurePosixPath) -> PurePosixPath | None:
    """If the format has one for each image, it holds the bytes that `for_image` gives."""
    return None


def for_image(image: Annotated, classes: Mapping[int, str]) -> Any:
    """`classes` has no background."""
    about = {"file_name": str(image.name), "height": image.size[0], "width": image.size[1]}
    return about, [_annotation(each, image.size) for each in image.objects]


def for_folder(images: Sequence[Any], classes: Mapping[int, str], colours: Colours) -> bytes:
    """The document, from what `for_image` gave."""
    objects = [each | {"image_id": number} for number, (_, own) in enumerate(images, 1) for each in own]
    document = {
        "info": {"description": "Model-labelled by wfil"},
        "licenses": [],
        "categories": [
            {"id": label, "name": name, "supercategory": "", "color": as_hex(colours[label])}
            for label, name in classes.items()
        ],
        "images": [{"id": number} | about for number, (about, _) in enumerate(images, 1)],
        "annotations": [{"id": number} | each for number, each in enumerate(objects, 1)],
    }
    return json.dumps(document).encode()


def _annotation(found: Object, size: Size) -> dict[str, Any]:
    box = found.box
    columns, rows = np.nonzero(np.diff(found.inside.T, axis=1, prepend=False, append=False))
    # A run that ends at the foot of one column goes on if the next begins with one.
    places, counts = np.unique((box.left + columns) * size[0] + box.top + rows, return_counts=True)
    runs = rle.frPyObjects({"size": list(size), "counts": run_lengths(places[counts == 1], size[0] * size[1])}, *size)
    return {
        "category_id": box.label,
        "segmentation": {"size": list(size), "counts": runs["counts"].decode()},
        "area": int(np.count_nonzero(found.inside)),
        "bbox": [box.left, box.top, box.right - box.left, box.bottom - box.top],
        "iscrowd": 0,
    }
