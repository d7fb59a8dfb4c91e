"""Drawing the shapes of labelling tools: outlines, boxes, lines and points."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from wfil.data.boxes import UNPAINTED, box_in, finished
from wfil.data.images import Size
from wfil.data.source import BACKGROUND, IGNORE, Drawing, Source, require_near
from wfil.errors import WfilError

LINE_WIDTH = 10  # Of a line or a point that stands for its object, as LabelMe draws them.
SCRIBBLE_WIDTH = 3  # A scribble must stay inside its object.


class Shape(NamedTuple):
    label: int
    kind: Literal["polygon", "box", "line", "points", "patch"]
    points: np.ndarray
    """[N, 2] of x and y. Pixel (0, 0) spans 0 to 1 each way. A patch has its top left corner."""
    patch: np.ndarray | None = None

    @property
    def is_stroke(self) -> bool:
        return self.kind in ("line", "points")


def as_points(values: object, at_least: int) -> np.ndarray:
    points = np.array(values, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < at_least:
        raise ValueError(f"it needs at least {at_least} points of x and y")
    return points


def ellipse(centre: np.ndarray, radii: Sequence[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii


def uses_scribbles(images: Sequence[Sequence[Shape]], source: Source) -> bool:
    """People put a stroke on the background only when what they leave unmarked need not be background."""
    scribbles = any(_marks_background(shapes) for shapes in images)
    if sparse := sum(_is_sparse(shapes, scribbles) for shapes in images):
        source.notes.append(f"{sparse} images are labelled by scribbles or points, so their other pixels are ignored.")
    if not scribbles and any(shape.kind == "line" for shapes in images for shape in shapes):
        source.notes.append(
            f"Lines are read as objects {LINE_WIDTH} pixels wide. If they are scribbles, add one labelled 'background'."
        )
    return scribbles


def _marks_background(shapes: Sequence[Shape]) -> bool:
    """Beside an object's outline, an area of background only cuts a hole."""
    marks = [shape for shape in shapes if shape.label == BACKGROUND]
    objects = _objects(shapes)
    only_strokes = bool(objects) and all(shape.is_stroke for shape in objects)
    return any(shape.is_stroke or only_strokes for shape in marks)


def _objects(shapes: Iterable[Shape]) -> list[Shape]:
    return [shape for shape in shapes if shape.label not in (BACKGROUND, IGNORE)]


def _is_sparse(shapes: Sequence[Shape], scribbles: bool) -> bool:
    objects = _objects(shapes)
    if any(shape.kind == "box" for shape in objects):
        return False
    if _marks_background(shapes):
        return True
    only_strokes = bool(objects) and all(shape.is_stroke for shape in objects)
    return only_strokes and (scribbles or any(shape.kind == "points" for shape in objects))


def drawn(shapes: Sequence[Shape], size: Size, where: Path | str, scribbles: bool = False) -> Drawing:
    """Later shapes cover earlier ones."""
    sparse = _is_sparse(shapes, scribbles)
    canvas, boxes = Image.new("L", size[::-1], UNPAINTED), []
    for number, shape in enumerate(shapes, 1):
        try:
            require_near(shape.points, size)
            (left, top), (right, bottom) = shape.points.min(axis=0), shape.points.max(axis=0)
            if shape.kind != "patch" and (right < 0 or bottom < 0 or left > size[1] or top > size[0]):
                raise ValueError("it lies outside the image")
            if shape.kind != "box":
                _paint(canvas, shape, SCRIBBLE_WIDTH if sparse else LINE_WIDTH)
                continue
            box = box_in(size, shape.label, left, top, right, bottom)
            if box.label in (BACKGROUND, IGNORE):
                canvas.paste(box.label, box[1:])
            else:
                boxes.append(box)
        except ValueError as error:
            raise WfilError(f"{where}: shape {number} cannot be drawn ({error}). Draw it again.") from None
    return finished(np.asarray(canvas), boxes, IGNORE if sparse else BACKGROUND)


def _paint(canvas: Image.Image, shape: Shape, width: int) -> None:
    pen = ImageDraw.Draw(canvas)
    # A corner on the border between two pixels belongs to the inner one.
    inward = 0.01 * np.sign(shape.points.mean(axis=0) - shape.points)
    pixels = [(int(x), int(y)) for x, y in np.floor(shape.points + inward)]
    match shape.kind:
        case "polygon":
            pen.polygon(pixels, fill=shape.label)
        case "line":
            pen.line(pixels, fill=shape.label, width=width)
        case "points":
            for centre in pixels:
                pen.circle(centre, width // 2, fill=shape.label)
        case "patch":
            assert shape.patch is not None
            canvas.paste(shape.label, pixels[0], Image.fromarray(shape.patch))
