"""Writes runs.csv: one row for each method, fold, seed, step and class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wfil.evaluation.metrics import class_iou
from wfil.files import read_json, write_csv
from wfil.workflow.job import Job

COLUMNS = ("method", "increment", "fold", "seed", "step", "steps", "class", "role", "iou", "protocol", "data")


def class_rows(job: Job, runs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for run in runs:
        shared = {column: run[column] for column in COLUMNS if column in run} | {"steps": len(run["evaluations"]) - 1}
        for step, evaluation in enumerate(run["evaluations"]):
            scores = read_json(job.input(evaluation) / "scores.json")
            shared |= {"step": step, "data": "sample" if scores["is_sample"] else run["origin"]}
            for label, iou in enumerate(class_iou(np.array(scores["confusion"]))):
                role = "background" if label == 0 else "base" if label <= scores["base_classes"] else "novel"
                if label or scores["has_background"]:
                    yield shared | {
                        "class": scores["classes"][label],
                        "role": role,
                        "iou": "" if np.isnan(iou) else f"{iou:.4f}",
                    }


def run(job: Job, threads: int) -> None:
    write_csv(job.published[0], COLUMNS, class_rows(job, job.settings["runs"]))
