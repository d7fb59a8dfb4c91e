"""Images from other fields: wfil's default learner beside a fine-tuned U-Net, in one run.

    python -m benchmarks.fields ROOT [--shots 1] [--labels scribbles] [--images mosaic] [--tune] [--unet]

ROOT holds a folder for each field, with `draw0/`, `draw1/` and `test/` as plain image and mask folders. A score is the
mean IoU of the classes other than background, averaged over the draws. `--tune` scores each draw on the other, and is
the only mode by which settings may be chosen.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

import wfil
from benchmarks import changes
from benchmarks.unet import learn_unet
from wfil.data.examples import relabelling
from wfil.data.folder import opened
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.startup import keep_freed_memory

DRAWS = ("draw0", "draw1")
LESSONS = {
    "one": lambda names: [names],
    "forwards": lambda names: [[name] for name in names],
    "backwards": lambda names: [[name] for name in reversed(names)],
}


def read_pairs(folder):
    with opened(folder) as dataset:
        pairs = [(np.asarray(each.image()), each.labels()) for each in dataset.examples("all").values()]
        return dataset.classes, pairs


def learn_wfil(pairs, classes, options):
    """A function from an image to labels that mean `classes`."""
    model = None
    for names in LESSONS[options.lessons](classes[1:]):
        own = ["background", *names]
        examples = [(image, relabelling(classes, own)[mask]) for image, mask in pairs]
        learn = model.learn if model else partial(wfil.learn, precision=options.precision)
        model = learn(examples, classes=own)
    table = np.array([classes.index(name) for name in model.classes], np.uint8)
    return lambda image: table[model.predict(image)]


def measure(learner, field, draw, options):
    """The IoU of each kind of test image, the seconds of learning, and the seconds a megapixel of predicting."""
    classes, examples = read_pairs(field / draw)
    _, tests = read_pairs(field / (DRAWS[1 - DRAWS.index(draw)] if options.tune else "test"))
    examples = [(image, changes.LABELS[options.labels](mask)) for image, mask in examples[: options.shots]]
    if options.depth == 16:
        examples, tests = (changes.narrow_16_bit(pairs) for pairs in (examples, tests))

    started = time.perf_counter()
    predict = learner(examples, classes)
    learning, scores, speeds = time.perf_counter() - started, [], []
    for kind in options.images:
        pairs, started = changes.IMAGES[kind](tests), time.perf_counter()
        predictions = [predict(image) for image, _ in pairs]
        speeds.append((time.perf_counter() - started) / sum(mask.size for _, mask in pairs) * 1e6)
        confusion = sum(
            confusion_matrix(mask, own, len(classes)) for (_, mask), own in zip(pairs, predictions, strict=True)
        )
        scores.append(np.nanmean(class_iou(confusion)[1:]))
    return *scores, learning, speeds[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--fields", nargs="+", help="the default is all")
    parser.add_argument("--draws", nargs="+", choices=DRAWS, default=DRAWS)
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--labels", choices=changes.LABELS, default="masks")
    parser.add_argument("--images", nargs="+", choices=changes.IMAGES, default=["plain"], help="what is predicted")
    parser.add_argument("--depth", type=int, choices=(8, 16), default=8, help="16 is 4000 + 4 × the value")
    parser.add_argument("--lessons", choices=LESSONS, default="one", help="all classes at once, or one by one")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--unet", action="store_true", help="run the baseline too")
    options = parser.parse_args()
    keep_freed_memory()

    fields = [options.root / name for name in options.fields or sorted(each.name for each in options.root.iterdir())]
    print(f"| learner | field | {' | '.join(options.images)} | learning (s) | predicting (s/MP) |")
    for name, learner in (
        {"wfil": partial(learn_wfil, options=options)} | ({"U-Net": learn_unet} if options.unet else {})
    ).items():
        rows = {}
        for field in filter(Path.is_dir, fields):
            rows[field.name] = np.mean([measure(learner, field, draw, options) for draw in options.draws], axis=0)
            print_row(name, field.name, rows[field.name])
        print_row(name, "mean", map(fmean, zip(*rows.values(), strict=True)))


def print_row(learner, field, figures):
    *others, speed = figures
    print(f"| {learner} | {field} | {' | '.join(f'{figure:.1f}' for figure in others)} | {speed:.2f} |", flush=True)


if __name__ == "__main__":
    main()
