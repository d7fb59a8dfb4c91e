"""YOLO polygons: a YAML file of names, `images/` and `labels/`.

Splits come from the folders' names. The paths in the YAML file are often another computer's, so they are not used.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from wfil.data.images import Size
from wfil.data.listing import is_image
from wfil.data.readers.masks import by_key
from wfil.data.source import Entry, Source, split_of
from wfil.errors import WfilError
from wfil.files import read_lines, read_yaml

SUFFIXES = (".txt", ".yaml", ".yml")


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    def inside(folder: str, file: Path) -> bool:
        return folder in file.relative_to(root).parent.parts

    def key(file: Path) -> str:
        return "/".join(
            part for part in file.relative_to(root).with_suffix("").parts if part not in ("images", "labels")
        )

    texts = [f for f in files if f.suffix.lower() == ".txt" and inside("labels", f) and f.name != "classes.txt"]
    if not texts:
        return None
    source = Source("YOLO polygons")
    named = dict(enumerate(names)) or _read_names(root, files, source)
    labels = {int(number): source.classes.label(name) for number, name in named.items()}
    images = by_key((file for file in files if is_image(file) and inside("images", file)), key, source)
    polygons = by_key(texts, key, source)
    source.problems += [
        f"{text} has no image of the same name. Add the image, or remove the file."
        for name, text in polygons.items()
        if name not in images
    ]
    if without := len(images.keys() - polygons.keys()):
        source.notes.append(
            f"{without} images have no label file, which in this format means that they show no object."
        )
    source.entries = [
        Entry(image, split_of(image, root), partial(_draw, polygons.get(name), labels), polygons.get(name))
        for name, image in images.items()
    ]
    return source


def _read_names(root: Path, files: list[Path], source: Source) -> dict[int, str]:
    for file in files:
        document = read_yaml(file) if file.suffix.lower() in (".yaml", ".yml") else None
        if isinstance(document, dict) and isinstance(names := document.get("names"), list | dict):
            named = names if isinstance(names, dict) else dict(enumerate(names))
            if not all(str(number).isdecimal() and isinstance(name, str | int) for number, name in named.items()):
                raise WfilError(f"{file}: 'names' should map numbers to names. Put each name in quotes.")
            source.legends.append(file)
            return named
    raise WfilError(f"{root} holds YOLO labels, but no YAML file with 'names'. Add a data.yaml: names: [crack, rust]")


def _draw(path: Path | None, labels: dict[int, int], size: Size) -> np.ndarray:
    """The format has no layers, so small objects are drawn on top of large ones."""
    canvas = Image.new("L", size[::-1])
    polygons = [_polygon(path, line, labels) for line in read_lines(path)] if path else []
    for label, points in sorted(polygons, key=lambda polygon: -_area(polygon[1])):
        # Pillow counts from pixel centres, and YOLO from the image's corner.
        ImageDraw.Draw(canvas).polygon((points * size[::-1] - 0.5).round().ravel().tolist(), fill=label)
    return np.asarray(canvas)


def _polygon(path: Path, line: str, labels: dict[int, int]) -> tuple[int, np.ndarray]:
    try:
        number, *coordinates = map(float, line.split())
        points = np.reshape(coordinates, (-1, 2))
    except ValueError:
        raise WfilError(
            f"{path} has the row '{line[:40]}'. Write a class number, then x y pairs like 0.5 0.25."
        ) from None
    if len(points) < 3:
        raise WfilError(f"{path} holds a box, not a polygon. Export the dataset for segmentation.")
    if number not in labels:
        raise WfilError(f"{path} uses class {number:g}, which 'names' lacks. Add the name, or correct the row.")
    if not (np.abs(points - 0.5) < 0.6).all():
        raise WfilError(f"{path} has coordinates outside 0 to 1. Divide them by the image's width and height.")
    return labels[int(number)], points


def _area(points: np.ndarray) -> float:
    x, y = points.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
