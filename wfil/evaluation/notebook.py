"""How models and predictions show themselves in a notebook."""

from collections.abc import Callable
from html import escape
from typing import Any, Self

import numpy as np
from PIL import Image

from wfil.data.colours import as_hex, colours_for
from wfil.data.images import encoded
from wfil.evaluation.pictures import overlay, shrunk
from wfil.model.segmenter import Segmenter

SIDE = 720


class Prediction(np.ndarray):
    """An array of labels that shows itself over its image. What is computed from it is a plain array."""

    _picture: Callable[[np.ndarray], Image.Image] | None = None

    @classmethod
    def of(cls, labels: np.ndarray, image: Image.Image, model: Segmenter) -> Self:
        """Of several pages, it shows the first. It keeps only a small copy of the image."""
        prediction, small, classes, own = labels.view(cls), shrunk(image, SIDE), model.classes, model.colours
        prediction._picture = lambda mask: overlay(small, mask, classes, colours=colours_for(classes, own))
        return prediction

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()

    def _repr_png_(self) -> bytes | None:
        first = np.asarray(self[0] if self.ndim == 3 else self)
        return encoded(self._picture(first), "PNG") if self._picture else None


def model_html(model: Segmenter, held_out: dict[str, float | None]) -> str:
    colours, rows = colours_for(model.classes, model.colours), []
    for label, name in list(enumerate(model.classes))[1:]:
        swatch = f'<span style="color: {as_hex(colours[label])}">&#9632;</span>'
        examples, iou = sum(lesson.examples.get(name, 0) for lesson in model.lessons), held_out.get(name)
        cells = [label, f"{swatch} {escape(name)}", examples, "" if iou is None else f"{iou:.1f}"]
        rows.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    header = "<tr><th>value</th><th>class</th><th>examples</th><th>held-out IoU</th></tr>"
    return f"<table><caption>wfil model on {escape(model.network.encoder)}</caption>{header}{''.join(rows)}</table>"
