from wfil.data.demo import write_demo
from wfil.files import filling
from wfil.workflow.job import Job


def run(job: Job) -> None:
    with filling(job.output("data")) as folder:
        write_demo(folder, **job.settings)
