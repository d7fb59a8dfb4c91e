"""Each row's difference from a baseline's. Runs of one fold and seed share their supports, and so are paired."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from wfil.evaluation.tables import HEADLINE, Row, final_scores, grouped, row_name

CONFIDENCE = 0.95


def interval(differences: Sequence[float]) -> tuple[float | None, float | None, float | None]:
    """Their mean, and the ends of its confidence interval by Student's t. One pair gives no interval."""
    if len(differences) < 2:
        return next(iter(differences), None), None, None
    quantile = float(stdtrit(len(differences) - 1, (1 + CONFIDENCE) / 2))
    mean, margin = fmean(differences), quantile * stdev(differences) / len(differences) ** 0.5
    return mean, mean - margin, mean + margin


def paired_differences(rows: Sequence[Row], baseline: str | None) -> list[dict[str, Any]]:
    """In the order of `summarise`. A row meets the baseline at its own increment, or else at the baseline's first."""
    runs = {key: final_scores(group) for key, group in grouped(rows, "method", "increment").items()}
    baseline, table = baseline or rows[0]["method"], []
    first = next(key for key in runs if key[0] == baseline)
    for (method, increment), own in runs.items():
        other = (baseline, increment) if (baseline, increment) in runs else first
        row: dict[str, Any] = {"baseline": row_name(*other)}
        for score in HEADLINE:
            pairs = [(own[run][score], runs[other][run][score]) for run in own if method != baseline]
            figures = interval([ours - theirs for ours, theirs in pairs if None not in (ours, theirs)])
            columns = (f"{score}_difference{end}" for end in ("", "_low", "_high"))
            row |= {column: figure and round(figure, 2) for column, figure in zip(columns, figures, strict=True)}
        table.append(row)
    return table
