"""The dataset and the task that a job's inputs describe."""

from pathlib import Path

from wfil.data.dataset import Dataset
from wfil.data.task import Task
from wfil.workflow.job import Job


def dataset_of(job: Job) -> Dataset:
    return Dataset(job.input("index"), Path(job.options["root"]))


def task_of(job: Job) -> Task:
    return Task(dataset_of(job), job.settings["novel"], job.settings["score_on"], job.settings["novel_in_base"])
