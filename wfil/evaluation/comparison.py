"""A table that compares methods, as rows of figures and as the words that a paper or a page shows."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from wfil.evaluation.differences import CONFIDENCE, paired_differences
from wfil.evaluation.published import with_published
from wfil.evaluation.tables import HEADLINE, Row, grouped, mean_iou, row_name, summarise


class Sheet(NamedTuple):
    """Plain text. The first `names` columns hold words, and the others figures."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1


def comparison(rows: Sequence[Row], published: str | None, baseline: str | None) -> list[dict[str, Any]]:
    """One row for each method and increment: the contents of table1.csv and its like."""
    table = with_published(summarise(rows), published)
    parts = zip(table, paired_differences(rows, baseline), grouped(rows, "method", "increment").values(), strict=True)
    return [row | differences | _support_images(own) | {"note": own[0]["note"]} for row, differences, own in parts]


def _support_images(rows: Sequence[Row]) -> dict[str, float]:
    counts = [row["support_images"] for row in _final(rows) if row["role"] == "novel"]
    return {"support_images_mean": round(fmean(counts), 2), "support_images_max": max(counts)}


def _final(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["step"] == row["steps"]]


def scores_sheet(table: Sequence[Row]) -> Sheet:
    first = table[0]
    protocols = grouped(table, "protocol")
    sentences = [
        f"mIoU (%) on {first['data']} data, as the mean of {first['runs']} run{'s' * (first['runs'] > 1)}",
        f"Protocol: {first['protocol']}",
        "Base includes background",
        f"Differences are paired by fold and seed, with {CONFIDENCE:.0%} confidence intervals",
        f"A novel class is shown by {first['support_images_mean']:.1f} support images on average, "
        f"and by at most {first['support_images_max']}",
        *(f"{_methods(rows)}: {protocol}" for (protocol,), rows in list(protocols.items())[1:]),
        *(f"{_methods(rows)}: {note}" for (note,), rows in grouped(table, "note").items() if note),
    ]
    titles = [score.capitalize() for score in HEADLINE]
    rows = [
        [
            row_name(row["method"], row["increment"]),
            *(_figure(row[score]) for score in HEADLINE),
            *(_difference(row, score) for score in HEADLINE),
            row["baseline"] if row["total_difference"] is not None else "",
        ]
        for row in table
    ]
    return Sheet(". ".join(sentences) + ".", ["Method", *titles, *(f"Δ {title}" for title in titles), "Against"], rows)


def classes_sheet(rows: Sequence[Row]) -> Sheet:
    """Each class in each role that it has in some fold."""
    lines = []
    for (role, name), group in sorted(grouped(_final(rows), "role", "class").items(), key=lambda item: item[0][0]):
        counts = sorted(row["support_images"] for row in group)
        shown = "" if role == "background" else " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        ious = (_figure(mean_iou(own, role)) for own in grouped(group, "method", "increment").values())
        lines.append([name, role, shown, *ious])
    methods = [row_name(*key) for key in grouped(rows, "method", "increment")]
    caption = "IoU (%) by class. Supports counts the support images that show the class, whichever class they are for."
    return Sheet(caption, ["Class", "Role", "Supports", *methods], lines, names=2)


def _methods(rows: Sequence[Row]) -> str:
    return ", ".join(dict.fromkeys(row["method"] for row in rows))


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _difference(row: Row, score: str) -> str:
    mean, low, high = (row[f"{score}_difference{end}"] for end in ("", "_low", "_high"))
    text = "" if mean is None else f"{mean:+z.1f}" if low is None else f"{mean:+z.1f} ({low:+z.1f} to {high:+z.1f})"
    return text.replace("-", "−")
