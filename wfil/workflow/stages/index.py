"""Checks and indexes a dataset."""

from wfil.data.dataset import Dataset
from wfil.data.index import write_index
from wfil.data.readers import read_source
from wfil.errors import WfilError
from wfil.progress import log
from wfil.workflow.hashing import digest, manifest
from wfil.workflow.job import Job
from wfil.workflow.stages.data_inputs import INDEX, root_of


def run(job: Job, threads: int) -> None:
    root, settings = root_of(job), job.settings
    source = read_source(root, settings["classes"], settings["benchmark"])
    options = {name: settings[name] for name in ("skip_bad", "split_seed")}
    write_index(source, root, job.folder / INDEX, workers=threads, **options)
    if settings["content"] and digest(manifest(root, job.store / "manifests")) != settings["content"]:
        raise WfilError(f"{root} changed while the run was under way. Run the same command again.")
    dataset = Dataset(job.folder / INDEX, root)
    for note in dataset.notes + [f"Skipped: {problem}" for problem in dataset.skipped]:
        log.info(note)
