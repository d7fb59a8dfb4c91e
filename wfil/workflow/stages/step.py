"""Adds one subset of classes."""

from wfil.files import read_json, write_json
from wfil.recipes import AdapterRecipe, StepRecipe
from wfil.training.learner import Step
from wfil.workflow.job import WEIGHTS, Job
from wfil.workflow.stages.data_inputs import task_of
from wfil.workflow.stages.model_inputs import cache_of, model_of, run_of


def run(job: Job, threads: int) -> None:
    model, settings = model_of(job), job.settings
    supports = [item["rows"] for item in read_json(job.input("split") / "supports.json")[: settings["learnt"]]]
    run, cache, recipes = run_of(job), cache_of(job, model.encoder), (job.read(StepRecipe), job.read(AdapterRecipe))
    update = Step(settings["method"], task_of(job), supports, settings["seed"], run, cache, *recipes).learn(model)
    update.save(job.folder / WEIGHTS)
    write_json(job.folder / "layers.json", update.lesson.layers)
