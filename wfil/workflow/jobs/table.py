from wfil.evaluation.comparison import classes_sheet, comparison, scores_sheet
from wfil.evaluation.typeset import latex, markdown
from wfil.files import write_bytes, write_csv
from wfil.workflow.job import Job
from wfil.workflow.jobs.rows import rows_of


def run(job: Job) -> None:
    [rows] = rows_of(job, job.settings["runs"])
    table = comparison(rows, job.settings["published"], job.settings["experiment"]["baseline"])
    write_csv(job.output("table"), list(table[0]), table)
    sheets = [scores_sheet(table), classes_sheet(rows)]
    write_bytes(job.output("markdown"), markdown(sheets).encode())
    write_bytes(job.output("latex"), latex(sheets).encode())
