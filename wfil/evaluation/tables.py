"""From confusion matrices to the rows of runs.csv, and from those to mean IoUs, in both of the field's conventions."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from wfil.evaluation.metrics import class_iou

Row = Mapping[str, Any]

HEADLINE = ("base", "novel", "total")
RUN_COLUMNS = (
    *("method", "increment", "fold", "seed", "step", "steps"),
    *("class", "role", "iou", "protocol", "data", "support_images", "note"),
)


def class_rows(
    runs: Iterable[Row], evaluations: Iterator[Row], supports: Iterator[Sequence[Row]]
) -> Iterator[dict[str, Any]]:
    """One row for each run, step and class. Each run takes its supports, and an evaluation for each scored step."""
    for run in runs:
        drawn, about = next(supports), {column: run[column] for column in RUN_COLUMNS if column in run}
        for step in run["scored_steps"]:
            scores = next(evaluations)
            shared = about | {"step": step, "data": "sample" if scores["is_sample"] else run["data"]}
            counts = _images_showing(drawn[: len(scores["classes"]) - 1 - scores["base_classes"]])
            for label, iou in enumerate(class_iou(np.array(scores["confusion"]))):
                role = "background" if label == 0 else "base" if label <= scores["base_classes"] else "novel"
                if label or scores["has_background"]:
                    name, figure = scores["classes"][label], "" if np.isnan(iou) else f"{iou:.4f}"
                    yield shared | {"class": name, "role": role, "iou": figure, "support_images": counts[name]}


def _images_showing(supports: Sequence[Row]) -> Counter[str]:
    """A support keeps the labels of all classes learnt so far, so one shot of a common class is several images."""
    images = {image: classes for item in supports for image, classes in item["shows"].items()}
    return Counter(name for classes in images.values() for name in classes)


def row_name(method: str, increment: int | str) -> str:
    return method if increment == "all" else f"{method}, {increment} a step"


def grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return groups


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _deviation(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return stdev(known) if len(known) > 1 else None


def mean_iou(rows: Iterable[Row], *roles: str) -> float | None:
    return _mean(float(row["iou"]) for row in rows if row["role"] in roles and row["iou"] != "")


def scores_at(rows: Sequence[Row]) -> dict[str, float | None]:
    """Of one run at one step."""
    objects, novel = mean_iou(rows, "base"), mean_iou(rows, "novel")
    return {
        # WFIL and POP count background as a base class, and average over all classes.
        "base": mean_iou(rows, "background", "base"),
        "novel": novel,
        "total": mean_iou(rows, "background", "base", "novel"),
        # DIaM and BCM leave background out, and average the two groups.
        "base_without_background": objects,
        "mean_of_base_and_novel": None if objects is None or novel is None else (objects + novel) / 2,
    }


def final_scores(rows: Iterable[Row]) -> dict[tuple[Any, ...], dict[str, Any]]:
    """Of one method and increment, by seed and fold."""
    return {key: _after_last_step(run) for key, run in grouped(rows, "seed", "fold").items()}


def _after_last_step(run: Sequence[Row]) -> dict[str, Any]:
    scores = scores_at([row for row in run if row["step"] == row["steps"]])
    before, after = mean_iou((row for row in run if int(row["step"]) == 0), "base"), scores["base_without_background"]
    return scores | {"forgetting": None if before is None or after is None else before - after}


def summarise(rows: Iterable[Row]) -> list[dict[str, Any]]:
    """One row for each method and increment, after the last step, averaged over folds and seeds."""
    table = []
    for (method, increment), group in grouped(rows, "method", "increment").items():
        runs = final_scores(group)
        seeds = [[run for (seed, _), run in runs.items() if seed == chosen] for chosen in {seed for seed, _ in runs}]
        means = {name: _mean(run[name] for run in runs.values()) for name in next(iter(runs.values()))}
        row: dict[str, Any] = {"method": method, "increment": increment} | {name: means.pop(name) for name in HEADLINE}
        row |= {f"{name}_sd": _deviation(run[name] for run in runs.values()) for name in HEADLINE}
        row |= {f"{name}_seed_sd": _deviation(_mean(run[name] for run in seed) for seed in seeds) for name in HEADLINE}
        row |= {"runs": len(runs), "protocol": group[0]["protocol"], "data": group[0]["data"]} | means
        table.append({name: round(value, 2) if isinstance(value, float) else value for name, value in row.items()})
    return table


def as_text(path: Path) -> str:
    """A table's headline figures, for a terminal."""
    with path.open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file))
    rows = [["", *map(str.capitalize, HEADLINE)]]
    for row in table:
        figures = [row[score] and f"{float(row[score]):.1f}" for score in HEADLINE]
        rows.append([row_name(row["method"], row["increment"]), *figures])
    width = max(len(name) for name, *_ in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(8) for cell in cells) for name, *cells in rows]
    notes = {f"{row['method']}: {row['note']}": None for row in table if row["note"]}
    return "\n".join([f"{path}: mIoU (%) on {table[0]['data']} data", *lines, *notes])
