from wfil.evaluation.report import galleries, render_report
from wfil.evaluation.tables import class_rows
from wfil.files import read_json, write_bytes
from wfil.learners.interface import load_model
from wfil.model.compute import Compute
from wfil.model.predict import Predictor
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of


def run(job: Job) -> None:
    settings, final = job.settings, read_json(job.input("final"))
    predictor = Predictor(load_model(job.input("base"), job.inputs("updates")), Compute.choose(settings["precision"]))
    page = render_report(
        job.wildcards["experiment"],
        list(class_rows(settings["runs"], map(read_json, job.inputs("scores")))),
        settings["published"],
        final,
        [read_json(file) for file in job.inputs("layers")],
        featured=settings["featured"],
        adapted=settings["adapted"],
        # A page gets shared, and paths should not be.
        settings={name: value for name, value in settings["experiment"].items() if name != "base_model"},
        **galleries(predictor, task_of(job), read_json(job.input("supports")), final),
    )
    write_bytes(job.output("page"), page.encode())
