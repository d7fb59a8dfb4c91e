from wfil.evaluation.plots import png, sweep_figure
from wfil.evaluation.tables import summarise
from wfil.files import write_bytes, write_csv
from wfil.workflow.job import Job
from wfil.workflow.jobs.rows import rows_of


def run(job: Job) -> None:
    points = job.settings["points"]
    table = [
        {"setting": job.settings["setting"], "value": point["value"], **row}
        for point, rows in zip(points, rows_of(job, *(point["runs"] for point in points)), strict=True)
        for row in summarise(rows)
    ]
    write_csv(job.output("table"), list(table[0]), table)
    write_bytes(job.output("plot"), png(sweep_figure(table)))
