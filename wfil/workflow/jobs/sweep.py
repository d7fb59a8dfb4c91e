from wfil.evaluation.plots import png, sweep_figure
from wfil.evaluation.tables import class_rows, summarise
from wfil.files import read_json, write_bytes, write_csv
from wfil.workflow.job import Job


def run(job: Job) -> None:
    scores = map(read_json, job.inputs("scores"))
    table = [
        {"setting": job.settings["setting"], "value": point["value"], **row}
        for point in job.settings["points"]
        for row in summarise(class_rows(point["runs"], scores))
    ]
    write_csv(job.output("table"), list(table[0]), table)
    write_bytes(job.output("plot"), png(sweep_figure(table)))
