from wfil.evaluation.comparison import comparison
from wfil.evaluation.report import galleries, render_report
from wfil.files import read_json, write_bytes
from wfil.learners.interface import load_model
from wfil.model.predict import Predictor
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of
from wfil.workflow.jobs.rows import rows_of
from wfil.workflow.jobs.running import compute_of

PATHS = ("base_model", "supports_file")  # A page gets shared, and paths should not be.


def run(job: Job) -> None:
    settings, final = job.settings, read_json(job.input("final"))
    predictor = Predictor(load_model(job.input("base"), job.inputs("updates")), compute_of(job))
    [rows], steps = rows_of(job, settings["runs"]), [(title, step) for title, step in settings["jobs"] if step]
    curves = zip(settings["jobs"], map(read_json, job.inputs("losses")), strict=True)
    layers = zip(steps, map(read_json, job.inputs("layers")), strict=True)
    page = render_report(
        job.wildcards["experiment"],
        rows,
        comparison(rows, settings["published"], settings["experiment"]["baseline"]),
        final,
        [{"title": title, "step": step, **curve} for (title, step), own in curves for curve in own],
        [{"title": title, "step": step, **layer} for (title, step), own in layers for layer in own],
        featured=settings["featured"],
        settings={name: value for name, value in settings["experiment"].items() if name not in PATHS},
        **galleries(predictor, task_of(job), read_json(job.input("own_supports")), final),
    )
    write_bytes(job.output("page"), page.encode())
