"""One self-contained page about an experiment. report.html beside this file is its template."""

import base64
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from wfil.data.colours import colours_for
from wfil.data.examples import Example
from wfil.data.images import encoded
from wfil.data.task import Task
from wfil.evaluation.comparison import classes_sheet, scores_sheet
from wfil.evaluation.pictures import overlay
from wfil.evaluation.plots import layers_figure, losses_figure, png, steps_figure
from wfil.evaluation.tables import Row, grouped, row_name
from wfil.model.predict import Predictor

MOST_CONFUSED = 10
PICTURE_SIDE = 320
MAX_SUPPORTS = 40


def render_report(
    name: str,
    runs: Sequence[Row],
    table: Sequence[Row],
    final: Row,
    curves: Sequence[Row],
    layers: Sequence[Row],
    **shown: Any,
) -> str:
    """`final` is the featured model's last evaluation. Each loss curve and adapted layer has its job's `title` and
    `step`. `shown` is shown as it is: titles, pictures and settings."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"inline": _inline, "figure": lambda value: "" if value is None else f"{value:.1f}"}
    pages.globals["row_name"] = row_name
    return pages.get_template("report.html").render(
        name=name,
        table=table,
        scores=scores_sheet(table),
        steps_plot=png(steps_figure(runs)),
        by_class=classes_sheet(runs),
        confused=_most_confused(np.array(final["confusion"]), final["classes"]),
        losses_plot=png(losses_figure(curves)) if curves else None,
        merges=[
            (title, fmean(layer["rank_change"] > 0 for layer in own), png(layers_figure(own)))
            for (title,), own in grouped(layers, "title").items()
        ],
        **shown,
    )


def galleries(predictor: Predictor, task: Task, supports: Sequence[Row], final: Row) -> dict[str, Any]:
    """Captioned pictures of the supports, and of the best and worst predictions."""
    classes, each = predictor.model.classes, max(MAX_SUPPORTS // len(supports), 1)
    by_name = {example.name: example for example in task.dataset.labelled_as(classes, "all")}
    colours = colours_for(classes, task.dataset.colours, (by_name[name].image() for name in final["best"]))

    def picture(example: Example, labels: np.ndarray) -> Image.Image:
        # Small images are enlarged first, so that their legends stay legible.
        height, width = (side * -(-PICTURE_SIDE // max(example.size)) for side in example.size)
        enlarged = np.asarray(Image.fromarray(labels).resize((width, height), Image.Resampling.NEAREST))
        return overlay(example.image().resize((width, height)), enlarged, classes, PICTURE_SIDE, colours=colours)

    def truth(caption: str, name: str) -> tuple[str, Image.Image]:
        return f"{caption}: {name}", picture(by_name[name], by_name[name].labels())

    def compared(names: list[str]) -> list[list[tuple[str, Image.Image]]]:
        predictions = [("Prediction", picture(by_name[name], predictor.labels(by_name[name]))) for name in names]
        return [[truth("Truth", name) for name in names], predictions]

    return {
        "supports": [truth(item["class"], name) for item in supports for name in item["images"][:each]],
        "extremes": {"Best": compared(final["best"]), "Worst": compared(final["worst"])},
    }


def _inline(picture: bytes | Image.Image) -> str:
    kind, content = ("png", picture) if isinstance(picture, bytes) else ("jpeg", encoded(picture, "JPEG"))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _most_confused(confusion: np.ndarray, classes: Sequence[str]) -> list[tuple[str, str, float]]:
    shares = 100 * confusion / confusion.sum(axis=1, keepdims=True).clip(min=1)
    np.fill_diagonal(shares, 0)
    pairs = (divmod(int(cell), len(classes)) for cell in np.argsort(-shares, axis=None)[:MOST_CONFUSED])
    return [(classes[true], classes[chosen], shares[true, chosen]) for true, chosen in pairs if shares[true, chosen]]
