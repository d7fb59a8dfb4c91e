"""LabelMe: one JSON file of shapes for each image."""

import base64
import math
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from wfil.data.images import Size
from wfil.data.listing import is_image
from wfil.data.readers.pairing import ImageFinder
from wfil.data.readers.shapes import Shape, as_points, drawn, ellipse, uses_scribbles
from wfil.data.source import Drawing, Entry, Source, normal, require_size, split_of
from wfil.errors import WfilError
from wfil.files import read_json

SUFFIXES = (".json",)


class _Document(NamedTuple):
    path: Path
    image: Path
    size: Size
    shapes: list[Shape]


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    paths = [file for file in files if file.suffix.lower() == ".json"]
    if not any(b'"shapes"' in file.read_bytes().replace(b"\0", b"") for file in paths):
        return None
    source, images, documents = Source("LabelMe", own_names=True), _Images(files), []
    for path in paths:
        try:
            content = read_json(path)
            if isinstance(content, dict) and "shapes" in content:
                shapes = [_shape(source.classes.label(item["label"], path), item) for item in content["shapes"]]
                size = (content.get("imageHeight", 0), content.get("imageWidth", 0))
                documents.append(_Document(path, images.find(path, content, source), size, shapes))
        except WfilError as error:
            source.problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
        except (KeyError, TypeError) as error:
            source.problems.append(f"{path} is not a complete LabelMe file ({error!r}). Save it again in LabelMe.")
    scribbles = uses_scribbles([document.shapes for document in documents], source)
    source.entries = [
        Entry(document.image, split_of(document.path, root), partial(_draw, document, scribbles), document.path)
        for document in documents
    ]
    return source


class _Images:
    """A JSON file points to its image in three ways, which disagree once files are renamed."""

    def __init__(self, files: list[Path]) -> None:
        self._finder = ImageFinder(files)
        self._by_path = {normal(str(file)): file for file in files if is_image(file)}
        self._by_stem = {normal(str(file.with_suffix(""))): file for file in self._by_path.values()}

    def find(self, path: Path, content: dict[str, Any], source: Source) -> Path:
        stated = PureWindowsPath(content["imagePath"])
        folder = path.parent
        for part in stated.parent.parts:
            folder = folder.parent if part == ".." else folder / part
        folders = (folder, path.parent)  # The stated folder may be another computer's.
        named = _first(self._by_path, [home / stated.name for home in folders])
        if named and normal(stated.stem) == normal(path.stem):
            return named
        if content.get("imageData"):
            return path
        namesake = _first(self._by_stem, [home / path.stem for home in folders])
        if named and namesake:
            raise WfilError(f"{path} has the name of {namesake.name}, but its imagePath is {stated}. Correct either.")
        if namesake:
            source.notes.append(
                "Some JSON files name an image that is missing, so the image of their own name is used."
            )
        return named or namesake or self._finder.find(content["imagePath"], path)


def _first(images: dict[str, Path], keys: list[Path]) -> Path | None:
    return next(filter(None, (images.get(normal(str(key))) for key in keys)), None)


def _shape(label: int, item: dict[str, Any]) -> Shape:
    points = item["points"]
    try:
        match item.get("shape_type") or "polygon":
            case "polygon" | "oriented_rectangle" | "rotation":
                # To LabelMe, a corner is a pixel, and belongs to the polygon.
                return Shape(label, "polygon", np.floor(as_points(points, 3)) + 0.5)
            case "rectangle":  # LabelMe counts the pixels of both corners in.
                corners = np.floor(as_points(points, 2))
                return Shape(label, "box", np.array([corners.min(axis=0), corners.max(axis=0) + 1]))
            case "circle":
                centre, rim = as_points(points, 2)
                return Shape(label, "polygon", ellipse(centre, [math.dist(centre, rim)] * 2))
            case "line" | "linestrip":
                return Shape(label, "line", as_points(points, 2))
            case "point" | "points":
                return Shape(label, "points", as_points(points, 1))
            case "mask":
                patch = np.asarray(Image.open(BytesIO(base64.b64decode(item["mask"]))).convert("L")) > 0
                return Shape(label, "patch", as_points(points, 2)[:1], patch)
            case kind:
                raise ValueError(f"wfil does not read the shape type '{kind}'")
    except (ValueError, OSError) as error:
        raise WfilError(f"A '{item['label']}' cannot be drawn ({error}). Draw it again, as a polygon.") from None


def _draw(document: _Document, scribbles: bool, size: Size) -> Drawing:
    if all(document.size):
        require_size(document.path, document.size, size)
    return drawn(document.shapes, size, document.path, scribbles)
