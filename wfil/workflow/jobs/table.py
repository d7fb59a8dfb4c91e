from wfil.evaluation.published import with_published
from wfil.evaluation.tables import class_rows, summarise
from wfil.files import read_json, write_csv
from wfil.workflow.job import Job


def run(job: Job) -> None:
    rows = class_rows(job.settings["runs"], map(read_json, job.inputs("scores")))
    table = with_published(summarise(rows), job.settings["published"])
    write_csv(job.output("table"), list(table[0]), table)
