"""How far the default precision moves mIoU: one saved model, scored in fp32 and at the default.

python -m benchmarks.precision results/pascal/model.safetensors VOC_ROOT
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from wfil.data.dataset import Dataset
from wfil.data.index import write_index
from wfil.data.readers import read_source
from wfil.data.task import Task
from wfil.evaluation.metrics import class_iou
from wfil.evaluation.score import score
from wfil.model.compute import Compute
from wfil.model.store import load_model


def main(model_file, root):
    model = load_model(model_file)
    with tempfile.TemporaryDirectory() as folder:
        write_index(read_source(root), root, Path(folder, "index"))
        task = Task(Dataset(Path(folder, "index"), root), model.classes[1:])
        for precision in ("fp32", "auto"):
            compute = Compute.choose(precision)
            print(f"{compute.dtype}: mIoU {np.nanmean(class_iou(score(model, task, compute).confusion)):.2f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
