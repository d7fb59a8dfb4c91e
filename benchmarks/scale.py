"""Indexing, a dry run and training memory on a generated dataset of COCO's size, through Snakemake.

    python -m benchmarks.scale FOLDER [--images 123000]

FOLDER must be new, and gets about 8 GB. A run on a fiftieth of the images shows whether memory grows with their number.
"""

import argparse
import io
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.project import Project

OBJECTS_PER_IMAGE = 900_000 / 123_000
TABLE = "results/large/table3.csv"


def write_coco(root, images):
    """640×480 JPEGs of about 50 kB that differ in their last bytes, and polygons of 24 points."""
    random = np.random.default_rng(0)
    picture = Image.fromarray(random.integers(256, size=(48, 64, 3), dtype=np.uint8)).resize((640, 480))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=70)
    circle = np.exp(2j * np.pi * np.arange(24) / 24)
    (root / "annotations").mkdir(parents=True)
    for split, ids in {"train2014": range(images * 2 // 3), "val2014": range(images * 2 // 3, images)}.items():
        (root / split).mkdir()
        for number in ids:
            (root / split / f"{number:012}.jpg").write_bytes(jpeg.getvalue() + str(number).encode())
        count = round(len(ids) * OBJECTS_PER_IMAGE)
        centres = random.uniform(100, 540, (count, 1)) + 1j * random.uniform(100, 380, (count, 1))
        outlines = centres + circle * random.uniform(10, 100, (count, 1)) * random.uniform(0.7, 1, (count, 24))
        annotations = [
            {"id": n, "image_id": ids[n % len(ids)], "category_id": int(random.integers(1, 81)), "iscrowd": 0}
            | {"area": 1.5, "bbox": [1.5] * 4, "segmentation": [outline.tolist()]}
            for n, outline in enumerate(outlines.view(float).round(2))
        ]
        document = {
            "images": [{"id": n, "file_name": f"{n:012}.jpg", "height": 480, "width": 640} for n in ids],
            "annotations": annotations,
            "categories": [{"id": n, "name": f"class {n}"} for n in range(1, 81)],
        }
        (root / f"annotations/instances_{split}.json").write_text(json.dumps(document))


def measure(folder, images):
    project = Project.create(folder)
    write_coco(folder / "coco", images)
    small_network = {"extends": "demo", "width": 96, "image_size": 33, "crop_size": 33, "scale_range": [0.06, 0.07]}
    short = {"base_epochs": 1, "base_batch": 64, "step_epochs": 5, "increments": [20], "methods": ["WFIL"]}
    protocol = {"dataset": "coco", "fold_classes": "novel", "folds": [0], "score_on": "tuning"}
    project.configure(experiments={"large": small_network | short | protocol})
    arguments = [TABLE, "--config", "coco_root=coco"]

    started = time.monotonic()
    project.run("-n", *arguments)
    first_reading = time.monotonic() - started
    project.run(*arguments)
    started = time.monotonic()
    assert not project.run("-n", *arguments)
    dry_run = time.monotonic() - started
    names = ("index", "base", "WFIL", "scores")
    records = [json.loads(project.stored(f"{name}-*/**/record.json")[0].read_text()) for name in names]
    indexing, memory = records[0]["seconds"], " | ".join(f"{record['peak_gib']:.2f} GiB" for record in records)
    print(f"| {images} | {first_reading:.0f} s | {indexing:.0f} s | {dry_run:.1f} s | {memory} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=123_000)
    options = parser.parse_args()
    print("| images | first hashing | indexing | dry run | index | base | step | evaluate |\n" + "|---" * 8 + "|")
    for count in (options.images // 50, options.images):
        measure(options.folder / str(count), count)
