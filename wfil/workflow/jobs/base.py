from wfil.learners.interface import train_base
from wfil.model.store import save_model
from wfil.training import team
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of
from wfil.workflow.jobs.running import start_of, training


def run(job: Job) -> None:
    start, examples = start_of(job), task_of(job).for_base_training(job.settings.get("extra_unlabelled", False))
    with training(job, start) as run:
        model = train_base(start, examples, job.wildcards["learner"], job.settings, run)
        if team.rank() == 0:
            save_model(model, job.output("model"))
