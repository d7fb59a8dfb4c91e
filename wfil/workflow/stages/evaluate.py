"""Scores the model after one step."""

import json

from wfil.evaluation.score import score
from wfil.files import write_bytes
from wfil.model.compute import Compute
from wfil.workflow.job import Job
from wfil.workflow.stages.data_inputs import task_of
from wfil.workflow.stages.model_inputs import cache_of, model_of


def run(job: Job, threads: int) -> None:
    model, task = model_of(job), task_of(job)
    scores = score(model, task, Compute.choose(job.settings["precision"]), cache_of(job, model.encoder))
    content = {
        "classes": model.classes,
        "base_classes": len(task.base),
        "has_background": task.dataset.has_background,
        "is_sample": task.dataset.is_sample,
        "best_rows": scores.best_rows,
        "worst_rows": scores.worst_rows,
        "confusion": scores.confusion.tolist(),
    }
    write_bytes(job.folder / "scores.json", json.dumps(content).encode())
