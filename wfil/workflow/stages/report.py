"""Writes report.html."""

import numpy as np
from PIL import Image

from wfil.evaluation.pictures import overlay
from wfil.evaluation.report import render_report
from wfil.files import read_json, write_bytes
from wfil.model.compute import Compute
from wfil.model.predict import Predictor
from wfil.workflow.job import Job
from wfil.workflow.stages.data_inputs import task_of
from wfil.workflow.stages.model_inputs import model_of
from wfil.workflow.stages.runs import class_rows

PICTURE_SIDE = 320
MAX_SUPPORTS = 40


def run(job: Job, threads: int) -> None:
    task, model, settings = task_of(job), model_of(job), job.settings
    predictor, learnt = Predictor(model, Compute.choose(settings["precision"])), len(task.novel)
    scores = read_json(job.input("scores") / "scores.json")

    def picture(row: int, labels: np.ndarray) -> Image.Image:
        image = task.dataset.image(row)
        # Small images are enlarged first, so that their legends stay legible.
        size = tuple(side * max(-(-PICTURE_SIDE // max(image.size)), 1) for side in image.size)
        enlarged = np.asarray(Image.fromarray(labels).resize((size[0], size[1]), Image.Resampling.NEAREST))
        return overlay(image.resize((size[0], size[1])), enlarged, model.classes, PICTURE_SIDE)

    def compared(rows: list[int]) -> list[list[tuple[str, Image.Image]]]:
        return [
            [(f"Truth: {task.dataset.name(row)}", picture(row, task.labels(row, learnt))) for row in rows],
            [("Prediction", picture(row, predictor.labels(task.dataset.image(row)))) for row in rows],
        ]

    listed = read_json(job.input("split") / "supports.json")
    supports = [(item["class"], row) for item in listed for row in item["rows"][: max(MAX_SUPPORTS // learnt, 1)]]
    page = render_report(
        job.published[0].parent.name,
        list(class_rows(job, settings["runs"])),
        settings["published"],
        np.array(scores["confusion"]),
        model.classes,
        [read_json(job.input(role) / "layers.json") for role in job.inputs if role.startswith("adapted")],
        featured=settings["featured"],
        adapted=settings["adapted"],
        supports=[
            (f"{name}: {task.dataset.name(row)}", picture(row, task.labels(row, learnt))) for name, row in supports
        ],
        extremes={"Best": compared(scores["best_rows"]), "Worst": compared(scores["worst_rows"])},
        settings=settings["shown"],
    )
    write_bytes(job.published[0], page.encode())
