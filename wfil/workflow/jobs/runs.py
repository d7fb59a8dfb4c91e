from wfil.evaluation.tables import RUN_COLUMNS
from wfil.files import write_csv
from wfil.workflow.job import Job
from wfil.workflow.jobs.rows import rows_of


def run(job: Job) -> None:
    [rows] = rows_of(job, job.settings["runs"])
    write_csv(job.output("runs"), RUN_COLUMNS, rows)
