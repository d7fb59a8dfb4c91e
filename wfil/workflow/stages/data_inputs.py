"""The dataset and the task that a job's inputs describe."""

from pathlib import Path

from wfil.data.dataset import Dataset
from wfil.data.task import Task
from wfil.workflow.job import Job

INDEX = "index.sqlite"


def root_of(job: Job) -> Path:
    return job.input("data") / "data" if "data" in job.inputs else Path(job.options["root"])


def dataset_of(job: Job) -> Dataset:
    return Dataset(job.input("index") / INDEX, root_of(job))


def task_of(job: Job) -> Task:
    return Task(dataset_of(job), job.settings["novel"], job.settings["score_on"], job.settings["novel_in_base"])
