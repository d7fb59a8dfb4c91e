"""CVAT's own XML, which it calls "CVAT for images"."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from wfil.data.decoding import MAX_PIXELS
from wfil.data.images import Size
from wfil.data.readers.pairing import ImageFinder
from wfil.data.readers.shapes import Shape, as_points, drawn, ellipse, uses_scribbles
from wfil.data.source import SPLIT_NAMES, Drawing, Entry, Source, require_size, split_of
from wfil.errors import WfilError

SUFFIXES = (".xml",)


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    paths = [file for file in files if file.suffix.lower() == ".xml" and _is_cvat(file)]
    if not paths:
        return None
    source, finder, found = Source("CVAT XML", own_names=True), ImageFinder(files), []
    for path in paths:
        for element in _images(path, source):
            name, subset = element.get("name", ""), element.get("subset", "")
            try:
                image, shapes = finder.find(name, path, subset), _shapes(element, f"{path} (for {name})", source)
                found.append((path, element, image, SPLIT_NAMES.get(subset.lower()), shapes))
            except WfilError as error:
                source.problems.append(str(error))
    scribbles = uses_scribbles([shapes for *_, shapes in found], source)
    for path, element, image, split, shapes in found:
        where, size = Path(f"{path} (for {image.name})"), (element.get("height"), element.get("width"))
        draw = partial(_draw, where, size, shapes, scribbles)
        source.entries.append(Entry(image, split or split_of(image, root), draw, path))
    return source


def _is_cvat(path: Path) -> bool:
    with path.open("rb") as stream:  # Pascal VOC's files have the root <annotation>.
        return b"<annotations" in stream.read(1024).replace(b"\0", b"")


def _images(path: Path, source: Source) -> list[Element]:
    try:
        document = parse(path).getroot()
    except (ParseError, ValueError, LookupError) as error:
        raise WfilError(f"{path} is not valid XML: {error}. Export it again.") from None
    if document.find("track") is not None:
        raise WfilError(f"{path} holds a video's tracks. Export it as 'CVAT for images', with the images.")
    for entry in document.iterfind("meta//labels/label[name]"):
        source.add_class(entry.findtext("name", ""), entry.findtext("color"), path)
    return document.findall("image")


def _shapes(image: Element, where: str, source: Source) -> list[Shape]:
    """From the lowest layer up. A tag is about the whole image, and marks no pixel."""
    try:
        elements = sorted(image, key=lambda element: int(element.get("z_order", 0)))
        return [
            _shape(source.classes.label(item.attrib["label"], where), item) for item in elements if item.tag != "tag"
        ]
    except KeyError as error:
        raise WfilError(f"{where} has a shape without {error}. Export it again.") from None
    except (ValueError, OverflowError) as error:
        raise WfilError(f"{where} has a shape that cannot be drawn ({error}). Draw it again, as a polygon.") from None


def _shape(label: int, element: Element) -> Shape:
    def numbers(*names: str) -> np.ndarray:
        return np.array([element.attrib[name] for name in names], float)

    points = [pair.split(",") for pair in element.get("points", "").split(";")]
    angle = np.radians(float(element.get("rotation", 0)))
    match element.tag:
        case "polygon":
            return Shape(label, "polygon", as_points(points, 3))
        case "polyline":
            return Shape(label, "line", as_points(points, 2))
        case "points":
            return Shape(label, "points", as_points(points, 1))
        case "box":
            corners = numbers("xtl", "ytl", "xbr", "ytl", "xbr", "ybr", "xtl", "ybr").reshape(4, 2)
            return Shape(label, "polygon", _turned(corners, angle)) if angle else Shape(label, "box", corners)
        case "ellipse":
            return Shape(label, "polygon", _turned(ellipse(numbers("cx", "cy"), numbers("rx", "ry").tolist()), angle))
        case "mask":
            patch = _patch(element.attrib["rle"], *map(int, numbers("height", "width")))
            return Shape(label, "patch", numbers("left", "top")[None], patch)
    raise ValueError(f"wfil does not read the shape type '{element.tag}'")


def _turned(points: np.ndarray, angle: float) -> np.ndarray:
    """Clockwise, about their centre."""
    centre, cos, sin = points.mean(axis=0), np.cos(angle), np.sin(angle)
    return centre + (points - centre) @ np.array([[cos, sin], [-sin, cos]])


def _patch(text: str, height: int, width: int) -> np.ndarray:
    """The runs go along the rows, and begin outside the object."""
    runs = np.array(text.split(","), int)
    if runs.sum() != height * width or height * width > MAX_PIXELS:
        raise ValueError("its run lengths do not fill its width and height")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)


def _draw(where: Path, stated: Any, shapes: list[Shape], scribbles: bool, size: Size) -> Drawing:
    require_size(where, stated, size)
    return drawn(shapes, size, where, scribbles)
