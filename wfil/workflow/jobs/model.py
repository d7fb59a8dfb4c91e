from wfil.learners.interface import load_model
from wfil.model.store import save_model
from wfil.workflow.job import Job


def run(job: Job) -> None:
    save_model(load_model(job.input("base"), job.inputs("updates")), job.output("model"))
