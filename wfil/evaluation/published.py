"""Published figures: Base, Novel and Total with ResNet-50 on the whole benchmarks. They never fill a measured cell."""

from typing import Any

WFIL_PAPER = "Roy and Gopalakrishnan 2025; ResNet-50; full benchmark"
POP_CODE = "POP's repository; ResNet-50; full benchmark"
DIAM_CODE = "DIaM's repository; ResNet-50; full benchmark, with supports from the validation images"
BCM_CODE = "BCM's repository; ResNet-50; full benchmark, with supports from the validation images"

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
        ("CAPL", "all"): (44.61, 7.05, 35.46, WFIL_PAPER),
        ("HBNC", "all"): (46.89, 8.83, 37.48, WFIL_PAPER),
        ("PKL", "all"): (46.36, 11.04, 37.71, WFIL_PAPER),
        ("POP", "all"): (54.78, 18.07, 45.71, WFIL_PAPER),
        ("WFIL", "5"): (54.51, 21.93, 46.46, WFIL_PAPER),
    },
    "coco, 20 novel, 5-shot": {("POP", "all"): (54.59, 36.77, 50.19, POP_CODE)},
}
COLUMNS = ("published_base", "published_novel", "published_total", "published_in")

# These sources leave background out of Base, and average the two groups.
WITHOUT_BACKGROUND = {
    "pascal, 5 novel, 1-shot": {
        ("DIaM", "all"): (70.89, 35.11, 53.00, DIAM_CODE),
        ("BCM", "all"): (71.15, 41.12, 56.14, BCM_CODE),
    },
    "pascal, 5 novel, 5-shot": {
        ("DIaM", "all"): (70.85, 55.31, 63.08, DIAM_CODE),
        ("BCM", "all"): (71.23, 55.37, 63.30, BCM_CODE),
    },
    "coco, 20 novel, 1-shot": {
        ("DIaM", "all"): (48.28, 17.22, 32.75, DIAM_CODE),
        ("BCM", "all"): (49.43, 18.28, 33.85, BCM_CODE),
    },
    "coco, 20 novel, 5-shot": {
        ("DIaM", "all"): (48.37, 28.73, 38.55, DIAM_CODE),
        ("BCM", "all"): (49.88, 30.57, 40.23, BCM_CODE),
    },
}
OTHER_COLUMNS = (
    "published_base_without_background",
    "published_novel",
    "published_mean_of_base_and_novel",
    "published_in",
)


def with_published(table: list[dict[str, Any]], setting: str | None) -> list[dict[str, Any]]:
    known = {
        key: dict(zip(columns, figures, strict=True))
        for source, columns in ((PUBLISHED, COLUMNS), (WITHOUT_BACKGROUND, OTHER_COLUMNS))
        for key, figures in source.get(setting or "", {}).items()
    }
    empty = dict.fromkeys([*COLUMNS, *OTHER_COLUMNS])
    return [row | empty | known.get((row["method"], str(row["increment"])), {}) for row in table]
