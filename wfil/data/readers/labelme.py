"""LabelMe: one JSON file of shapes for each image."""

import base64
import math
from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from wfil.data.images import Size
from wfil.data.listing import is_image
from wfil.data.source import Entry, Source, normal, require_near, require_size, split_of
from wfil.errors import WfilError
from wfil.files import read_json

SUFFIXES = (".json",)
LINE_WIDTH = 10
POINT_RADIUS = 5


def read(root: Path, files: list[Path], names: Sequence[str]) -> Source | None:
    documents = [file for file in files if file.suffix.lower() == ".json"]
    if not any(b'"shapes"' in file.read_bytes().replace(b"\0", b"") for file in documents):
        return None
    source = Source("LabelMe")
    images = {normal(str(file)): file for file in files if is_image(file)}
    for path in documents:
        try:
            document = read_json(path)
            if isinstance(document, dict) and "shapes" in document:
                shapes = [(source.classes.label(shape["label"]), shape) for shape in document["shapes"]]
                draw = partial(_draw, path, (document.get("imageHeight", 0), document.get("imageWidth", 0)), shapes)
                source.entries.append(Entry(_find_image(path, document, images), split_of(path, root), draw, path))
        except WfilError as error:
            source.problems.append(str(error) if str(path) in str(error) else f"{path}: {error}")
        except (KeyError, TypeError) as error:
            source.problems.append(f"{path} is not a complete LabelMe file ({error!r}). Save it again in LabelMe.")
    labelled = {entry.image for entry in source.entries} | {path.with_suffix("") for path in documents}
    if unlabelled := [file for file in images.values() if not {file, file.with_suffix("")} & labelled]:
        source.notes.append(
            f"{len(unlabelled)} images have no JSON file and are left out, such as {unlabelled[0].name}."
        )
    return source


def _find_image(path: Path, document: dict[str, Any], images: dict[str, Path]) -> Path:
    stated = PureWindowsPath(document["imagePath"])
    folder = path.parent
    for part in stated.parent.parts:
        folder = folder.parent if part == ".." else folder / part
    # The stated folder may be another computer's.
    for candidate in (folder / stated.name, path.parent / stated.name):
        if found := images.get(normal(str(candidate))):
            return found
    if document.get("imageData"):
        return path
    raise WfilError(f"{path} labels {stated}, which is not in the dataset's folder. Put the image beside it.")


def _draw(path: Path, stated: Size, shapes: list[tuple[int, dict[str, Any]]], size: Size) -> np.ndarray:
    if all(stated):
        require_size(path, stated, size)
    canvas = Image.new("L", size[::-1])
    for label, shape in shapes:
        try:
            _draw_shape(canvas, shape, label)
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise WfilError(f"{path} has a '{shape['label']}' that cannot be drawn ({error}). Draw it again.") from None
    return np.asarray(canvas)


def _draw_shape(canvas: Image.Image, shape: dict[str, Any], label: int) -> None:
    pen = ImageDraw.Draw(canvas)
    points = [(float(x), float(y)) for x, y in shape["points"]]
    require_near(np.array(points), canvas.size)
    match shape.get("shape_type") or "polygon", points:
        case "polygon" | "oriented_rectangle", [_, _, _, *_]:
            pen.polygon(points, fill=label, outline=label)
        case "rectangle", [_, _, *_]:
            xs, ys = zip(*points, strict=True)
            pen.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=label)
        case "circle", [centre, rim]:
            pen.circle(centre, math.dist(centre, rim), fill=label)
        case "line" | "linestrip", [_, _, *_]:
            pen.line(points, fill=label, width=LINE_WIDTH)
        case "point", [centre]:
            pen.circle(centre, POINT_RADIUS, fill=label)
        case "mask", [(left, top), _]:
            patch = np.asarray(Image.open(BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
            canvas.paste(label, (int(left), int(top)), Image.fromarray(patch))
        case kind, _:
            raise ValueError(f"'{kind}' with {len(points)} points has no area")
