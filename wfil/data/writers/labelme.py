"""LabelMe. An object is a polygon, or a mask if it has holes."""

import base64
import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from wfil.data.images import encoded
from wfil.data.objects import Object
from wfil.data.writers.common import Annotated, outline

IMAGES, DOCUMENT = "images", None


def label_file(image: PurePosixPath) -> PurePosixPath:
    return IMAGES / image.with_suffix(".json")


def for_image(image: Annotated, classes: Mapping[int, str]) -> bytes:
    shared: dict[str, Any] = {"group_id": None, "description": "", "flags": {}, "mask": None}
    document: dict[str, Any] = {
        "version": "5.4.0",  # The first with masks.
        "flags": {},
        "shapes": [{"label": classes[each.box.label]} | shared | _shape(each) for each in image.objects],
        "imagePath": image.name.name,
        "imageData": None,
        "imageHeight": image.size[0],
        "imageWidth": image.size[1],
    }
    return json.dumps(document).encode()


def _shape(found: Object) -> dict[str, Any]:
    if not found.has_holes:
        return {"shape_type": "polygon", "points": outline(found).tolist()}
    box, patch = found.box, encoded(Image.fromarray(found.inside.astype(np.uint8)), "PNG")
    corners = [[box.left, box.top], [box.right - 1, box.bottom - 1]]
    return {"shape_type": "mask", "points": corners, "mask": base64.b64encode(patch).decode()}
