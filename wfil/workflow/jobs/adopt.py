from pathlib import Path

from wfil.data.manifest import file_digest
from wfil.errors import WfilError
from wfil.learners.interface import load_model
from wfil.model.store import save_model
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of


def run(job: Job) -> None:
    path, expected = Path(job.options["path"]), task_of(job).classes(learnt=0)
    model = load_model(path)
    if file_digest(path) != job.settings["content"]:
        raise WfilError(f"{path} changed while the run was under way. Run the same command again.")
    if model.classes != expected:
        raise WfilError(
            f"{path} knows {', '.join(model.classes[1:])}, but this fold's base classes are {', '.join(expected[1:])}. "
            "Choose the fold that the model was trained for."
        )
    save_model(model, job.output("model"))
