"""Writes the results at each value of one setting, as a table and a plot."""

from wfil.evaluation.plots import png, sweep_figure
from wfil.evaluation.tables import summarise
from wfil.files import write_bytes, write_csv
from wfil.workflow.job import Job
from wfil.workflow.stages.runs import class_rows


def run(job: Job, threads: int) -> None:
    table = [
        {"setting": job.settings["setting"], "value": point["value"], **row}
        for point in job.settings["points"]
        for row in summarise(class_rows(job, point["runs"]))
    ]
    write_csv(job.published[0], list(table[0]), table)
    write_bytes(job.published[1], png(sweep_figure(table)))
