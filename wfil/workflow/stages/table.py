"""Writes a table as a view of runs.csv."""

import csv

from wfil.evaluation.published import published_columns
from wfil.evaluation.tables import summarise
from wfil.files import write_csv
from wfil.workflow.job import Job


def run(job: Job, threads: int) -> None:
    with job.published[0].with_name("runs.csv").open(encoding="utf-8", newline="") as file:
        rows = summarise(csv.DictReader(file))
    table = [
        row | published_columns(job.settings["published"], method, row["increment"])
        for method in job.settings["methods"]
        for row in rows
        if row["method"] == method
    ]
    write_csv(job.published[0], list(table[0]), table)
