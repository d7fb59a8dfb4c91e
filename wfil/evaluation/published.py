"""Published figures: Base, Novel and Total with ResNet-50 on the whole benchmarks. They never fill a measured cell."""

from typing import Any

WFIL_PAPER = "Roy and Gopalakrishnan 2025; ResNet-50; full benchmark"
POP_CODE = "POP's repository; ResNet-50; full benchmark"

PUBLISHED = {
    "pascal, 15 novel, 1-shot": {
        ("POP", "all"): (51.98, 23.51, 31.65, WFIL_PAPER),
        ("IL", "5"): (56.83, 25.84, 34.69, WFIL_PAPER),
        ("IL", "3"): (53.15, 28.41, 35.48, WFIL_PAPER),
        ("IL+LoRA", "5"): (56.73, 28.75, 36.75, WFIL_PAPER),
        ("IL+LoRA", "3"): (58.21, 28.75, 37.16, WFIL_PAPER),
        ("IL+LoRA+SVD", "5"): (56.72, 29.09, 36.98, WFIL_PAPER),
        ("IL+LoRA+SVD", "3"): (61.89, 27.27, 37.16, WFIL_PAPER),
        ("WFIL", "5"): (57.14, 29.50, 37.40, WFIL_PAPER),
        ("WFIL", "3"): (61.77, 27.48, 37.27, WFIL_PAPER),
    },
    "pascal, 5 novel, 1-shot": {("POP", "all"): (73.81, 36.74, 64.98, POP_CODE)},
    "pascal, 5 novel, 5-shot": {("POP", "all"): (74.74, 56.55, 70.41, POP_CODE)},
    "coco, 20 novel, 1-shot": {
        ("POP", "all"): (54.78, 18.07, 45.71, WFIL_PAPER),
        ("WFIL", "5"): (54.51, 21.93, 46.46, WFIL_PAPER),
    },
    "coco, 20 novel, 5-shot": {("POP", "all"): (54.59, 36.77, 50.19, POP_CODE)},
}
COLUMNS = ("published_base", "published_novel", "published_total", "published_in")


def with_published(table: list[dict[str, Any]], setting: str | None) -> list[dict[str, Any]]:
    known, none = PUBLISHED.get(setting or "", {}), (None,) * len(COLUMNS)
    figures = (known.get((row["method"], str(row["increment"])), none) for row in table)
    return [row | dict(zip(COLUMNS, own, strict=True)) for row, own in zip(table, figures, strict=True)]
