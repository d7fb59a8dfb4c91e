from wfil.data.supports import choose_supports
from wfil.errors import WfilError
from wfil.files import write_json
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of


def run(job: Job) -> None:
    task, settings, seed = task_of(job), job.settings, int(job.wildcards["seed"])
    if not task.dataset.rows(task.scored_part):
        raise WfilError(f"{task.dataset.root} has no {task.scored_part} image to score on. Add more labelled images.")
    supports = choose_supports(task, settings["shots"], seed, settings["min_area"], settings["supports"])
    listed = [
        {"class": task.dataset.classes[label], "rows": rows, "images": [task.dataset.name(row) for row in rows]}
        for label, rows in zip(task.novel, supports, strict=True)
    ]
    write_json(job.output("supports"), listed)
