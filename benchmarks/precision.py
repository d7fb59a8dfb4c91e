"""How far the default precision moves mIoU: one saved model, scored in fp32 and at the default.

python -m benchmarks.precision results/pascal/model.safetensors VOC_ROOT
"""

import sys
from pathlib import Path

import numpy as np

from wfil.data.folder import opened
from wfil.data.task import Task
from wfil.evaluation.metrics import class_iou
from wfil.evaluation.score import score
from wfil.learners.interface import load_model
from wfil.model.compute import Compute
from wfil.model.predict import Predictor


def main(model_file, root):
    model = load_model(model_file)
    with opened(root) as dataset:
        task = Task(dataset, model.classes[1:])
        for precision in ("fp32", "auto"):
            compute = Compute.choose(precision)
            scores = score(Predictor(model, compute), task.for_scoring(model.classes))
            print(f"{compute.dtype}: mIoU {np.nanmean(class_iou(scores.confusion)):.2f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
