from wfil.evaluation.tables import RUN_COLUMNS, class_rows
from wfil.files import read_json, write_csv
from wfil.workflow.job import Job


def run(job: Job) -> None:
    write_csv(job.output("runs"), RUN_COLUMNS, class_rows(job.settings["runs"], map(read_json, job.inputs("scores"))))
