import json

from wfil.evaluation.score import score
from wfil.files import write_bytes
from wfil.learners.interface import load_model
from wfil.model.predict import Predictor
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of
from wfil.workflow.jobs.running import cache_of, compute_of

EXTREMES = 4


def run(job: Job) -> None:
    model, task = load_model(job.input("base"), job.inputs("updates")), task_of(job)
    predictor = Predictor(model, compute_of(job), cache_of(job, model))
    scores = score(predictor, task.for_scoring(model.classes))
    content = {
        "classes": model.classes,
        "base_classes": len(task.base),
        "has_background": task.dataset.has_background,
        "is_sample": task.dataset.is_sample,
        "best": scores.worst_first()[::-1][:EXTREMES],
        "worst": scores.worst_first()[:EXTREMES],
        "confusion": scores.confusion.tolist(),
    }
    write_bytes(job.output("scores"), json.dumps(content).encode())
