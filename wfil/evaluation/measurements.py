"""The rows of a prediction's tables. Places are in pixels, and sizes in the pixel's unit."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from wfil.data.calibration import PixelSize
from wfil.data.examples import label_areas
from wfil.data.objects import Object
from wfil.data.source import BACKGROUND, IGNORE
from wfil.files import csv_bytes

OBJECT_COLUMNS = (
    *("image", "object", "class", "pixels", "area", "length", "width", "unit", "measured_along"),
    *("x", "y", "left", "top", "right", "bottom", "touches_edge", "confidence"),
)
AREA_COLUMNS = ("image", "class", "pixels", "percent", "scale", "objects", "area", "unit")
TABLES = {"areas.csv": AREA_COLUMNS, "objects.csv": OBJECT_COLUMNS, "to_label.csv": ("image", "doubt")}
WINDING = 0.35  # An object that fills less of its rectangle is curved or branched, as a crack is.
CONTEXT = 256  # In pixels: more than a winding object is wide.
STAIRCASE = 0.948  # Steps between pixels overstate a line's length by this much, on average over directions.


def table_bytes(table: str, rows: list[dict[str, Any]]) -> bytes:
    """The images to label begin with the least sure."""
    if "doubt" in TABLES[table]:
        rows = sorted(rows, key=lambda row: -float(row["doubt"]))
    return csv_bytes(TABLES[table], rows)


def area_rows(
    labels: np.ndarray, objects: Sequence[Object], classes: Mapping[int, str], pixel: PixelSize
) -> list[dict[str, Any]]:
    """For every class, found or not."""
    areas, counts = Counter(label_areas(labels)), Counter(each.box.label for each in objects)
    return [
        {
            "class": name,
            "pixels": areas[label],
            "percent": round(100 * areas[label] / labels.size, 3),
            "objects": None if label in (BACKGROUND, IGNORE) else counts[label],
            "area": _short(areas[label] * pixel.width * pixel.height, 10),
            "unit": pixel.unit,
        }
        for label, name in classes.items()
    ]


def object_row(found: Object, confidence: np.ndarray, pixel: PixelSize) -> dict[str, Any]:
    """`confidence` is the whole image's, from 0 to 255."""
    (box, (rows, firsts, afters)), (image_height, image_width) = found, confidence.shape
    lengths = (afters - firsts).astype(np.int64)
    area = (pixels := int(lengths.sum())) * pixel.width * pixel.height
    sureness = sum(int(confidence[block][found.within(*block)].sum()) for block in found.blocks())
    width, length = _smallest_rectangle(found, pixel)
    if winding := area < WINDING * width * length:
        length = max(sum(_centre_line(found, *block, pixel) for block in found.blocks()), length)
        width = area / length
    return {
        "pixels": pixels,
        "area": _short(area, 10),
        "length": _short(length),
        "width": _short(width),
        "unit": pixel.unit,
        "measured_along": "centre line" if winding else "rectangle",
        "x": round(float(lengths @ (firsts + afters)) / 2 / pixels, 2),
        "y": round(float(lengths @ rows) / pixels + 0.5, 2),
        **dict(zip(box._fields[1:], box[1:], strict=True)),
        "touches_edge": int(min(box.left, box.top, image_width - box.right, image_height - box.bottom) == 0),
        "confidence": round(sureness / pixels / 255, 3),
    }


def _short(value: float, digits: int = 5) -> float:
    return float(f"{value:.{digits}g}")


def _smallest_rectangle(found: Object, pixel: PixelSize) -> tuple[float, float]:
    """The short and the long side of the one around the object. It lies along an edge of the convex hull."""
    rows, *ends = found.runs
    corners = np.concatenate([np.column_stack([end, rows + down]) for end in ends for down in (0, 1)])
    hull = corners[ConvexHull(corners).vertices] @ [pixel.width, 1j * pixel.height]
    edges = hull - np.roll(hull, 1)
    turned = hull * (np.abs(edges) / edges)[:, None]
    sides = np.column_stack([np.ptp(turned.real, axis=1), np.ptp(turned.imag, axis=1)])
    short, long = sorted(sides[sides.prod(axis=1).argmin()].tolist())
    return short, long


def _centre_line(found: Object, rows: slice, columns: slice, pixel: PixelSize) -> float:
    """Its length within one block, with all its branches."""
    from skimage.morphology import skeletonize  # Slow to import, and most images never need it.

    # A block needs its surroundings, or the line would fork where the block cuts the object.
    high, wide = (
        slice(max(own.start - CONTEXT, whole.start - 1), min(own.stop + CONTEXT, whole.stop + 1))
        for own, whole in zip((rows, columns), found.box.area, strict=True)
    )
    line = skeletonize(found.within(high, wide))[rows.start - high.start :, columns.start - wide.start :]
    line = line[: rows.stop - rows.start + 1, : columns.stop - columns.start + 1]
    here, right, below, across = line[:-1, :-1], line[:-1, 1:], line[1:, :-1], line[1:, 1:]
    slanted = (here == across) & (right == below) & (here != right)  # A corner's two steps need no third.
    steps = [np.count_nonzero(pairs) for pairs in (here & right, here & below, slanted)]
    return STAIRCASE * float(np.dot(steps, [pixel.width, pixel.height, math.hypot(pixel.width, pixel.height)]))
