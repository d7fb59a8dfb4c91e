"""One self-contained page about an experiment. report.html beside this file is its template."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from wfil.evaluation.pictures import encoded
from wfil.evaluation.plots import layers_figure, png, row_name, steps_figure
from wfil.evaluation.published import published_columns
from wfil.evaluation.tables import Row, grouped, mean_iou, summarise

MOST_CONFUSED = 10


def render_report(
    name: str,
    runs: Sequence[Row],
    published: str | None,
    confusion: np.ndarray,
    classes: Sequence[str],
    layers: Sequence[Sequence[Row]],
    **shown: Any,
) -> str:
    """`shown` holds what the page shows as it is: titles, pictures and settings."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"inline": _inline, "figure": lambda value: "" if value is None else f"{value:.1f}"}
    pages.globals["row_name"] = row_name
    table = [row | published_columns(published, row["method"], row["increment"]) for row in summarise(runs)]
    return pages.get_template("report.html").render(
        name=name,
        table=table,
        steps_plot=png(steps_figure(runs)),
        by_class=_by_class(runs),
        confused=_most_confused(confusion, classes),
        layers_plot=png(layers_figure(layers)) if layers else None,
        **shown,
    )


def _inline(picture: bytes | Image.Image) -> str:
    kind, content = ("png", picture) if isinstance(picture, bytes) else ("jpeg", encoded(picture, "JPEG"))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _by_class(runs: Sequence[Row]) -> list[tuple[str, str, list[float | None]]]:
    """Each class in each role that it has in some fold, with its final IoU under each method."""
    final = [row for row in runs if row["step"] == row["steps"]]
    classes = sorted(grouped(final, "role", "class").items(), key=lambda item: item[0][0])
    return [
        (name, role, [mean_iou(rows, role) for rows in grouped(group, "method", "increment").values()])
        for (role, name), group in classes
    ]


def _most_confused(confusion: np.ndarray, classes: Sequence[str]) -> list[tuple[str, str, float]]:
    shares = 100 * confusion / confusion.sum(axis=1, keepdims=True).clip(min=1)
    np.fill_diagonal(shares, 0)
    pairs = (divmod(int(cell), len(classes)) for cell in np.argsort(-shares, axis=None)[:MOST_CONFUSED])
    return [(classes[true], classes[chosen], shares[true, chosen]) for true, chosen in pairs if shares[true, chosen]]
