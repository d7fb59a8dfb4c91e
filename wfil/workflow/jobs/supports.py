from wfil.data.supports import choose_supports, require_whole_list
from wfil.errors import WfilError
from wfil.files import write_json
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import task_of


def run(job: Job) -> None:
    task, settings, seed = task_of(job), job.settings, int(job.wildcards["seed"])
    if not task.dataset.rows(task.scored_part):
        raise WfilError(f"{task.dataset.root} has no {task.scored_part} image to score on. Add more labelled images.")
    if in_file := settings["from_file"].get(str(seed)):
        require_whole_list(task, in_file, f"{job.options['file']}, fold {job.wildcards['fold']}, seed {seed}")
    supports = choose_supports(task, settings["shots"], seed, settings["min_area"], in_file or settings["supports"])
    dataset, listed = task.dataset, []
    areas = {name: task.training_areas(label) for label, name in enumerate(dataset.classes) if label}
    for label, rows in zip(task.novel, supports, strict=True):
        shows = {dataset.name(row): [name for name in areas if row in areas[name]] for row in rows}
        images = [dataset.name(row) for row in rows]
        listed.append({"class": dataset.classes[label], "rows": rows, "images": images, "shows": shows})
    write_json(job.output("supports"), listed)
