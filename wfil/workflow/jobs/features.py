from wfil.files import filling
from wfil.model.predict import Predictor
from wfil.training.features import fill_cache
from wfil.workflow.job import Job
from wfil.workflow.jobs.given import dataset_of
from wfil.workflow.jobs.running import compute_of, start_of


def run(job: Job) -> None:
    model, dataset, settings = start_of(job), dataset_of(job), job.settings
    examples = [example for part in settings["parts"] for example in dataset.examples(part).values()]
    depths = [model.encoder.first_of_last(blocks) for blocks in settings["changed_blocks"]]
    predictor = Predictor(model, compute_of(job))
    with filling(job.output("features"), resume=True) as folder:
        fill_cache(predictor, examples, folder, depths, settings["cache_gb"] * 1e9)
