"""From rows of runs.csv to mean IoUs, in both of the field's conventions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

Row = Mapping[str, Any]

HEADLINE = ("base", "novel", "total")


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


def _final_scores(run: Sequence[Row]) -> dict[str, Any]:
    scores = scores_at([row for row in run if row["step"] == row["steps"]])
    before, after = mean_iou((row for row in run if int(row["step"]) == 0), "base"), scores["base_without_background"]
    return scores | {"forgetting": None if before is None or after is None else before - after}


def summarise(rows: Iterable[Row]) -> list[dict[str, Any]]:
    """One row for each method and increment, after the last step, averaged over folds and seeds."""
    table = []
    for (method, increment), group in grouped(rows, "method", "increment").items():
        runs = {key: _final_scores(run) for key, run in grouped(group, "seed", "fold").items()}
        seeds = [[run for (seed, _), run in runs.items() if seed == chosen] for chosen in {seed for seed, _ in runs}]
        means = {name: _mean(run[name] for run in runs.values()) for name in next(iter(runs.values()))}
        row: dict[str, Any] = {"method": method, "increment": increment} | {name: means.pop(name) for name in HEADLINE}
        row |= {f"{name}_sd": _deviation(run[name] for run in runs.values()) for name in HEADLINE}
        row |= {f"{name}_seed_sd": _deviation(_mean(run[name] for run in seed) for seed in seeds) for name in HEADLINE}
        row |= {"runs": len(runs), "protocol": group[0]["protocol"], "data": group[0]["data"]} | means
        table.append({name: round(value, 2) if isinstance(value, float) else value for name, value in row.items()})
    return table
