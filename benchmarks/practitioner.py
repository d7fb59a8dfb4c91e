"""The practitioner's path on Pascal VOC.

    python -m benchmarks.practitioner one-class VOC_ROOT    five examples of one class and nothing else, for each class
    python -m benchmarks.practitioner one-class VOC_ROOT boxes    the same from boxes
    python -m benchmarks.practitioner one-class VOC_ROOT enlarged    also five images a class: plain, and enlarged
    python -m benchmarks.practitioner order VOC_ROOT    five classes in one lesson, and in five lessons either way
    python -m benchmarks.practitioner lessons VOC_ROOT BASE_MODEL...    three `learn` calls on saved base models

Examples are the workflow's supports at seed 0. Scores are on the validation images.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

import wfil
from benchmarks import changes
from wfil.data.examples import relabelling, showing
from wfil.data.folder import opened
from wfil.data.supports import draw_supports
from wfil.data.task import Task
from wfil.learners.pop.settings import StepSettings


def write_examples(folder, dataset, rows, names):
    """Only the named classes are labelled, as a user would do it."""
    folder.mkdir()
    (folder / "classes.txt").write_text("\n".join(["background", *names]))
    for row in rows:
        (folder / f"{row}.jpg").write_bytes((dataset.root / dataset.name(row)).read_bytes())
        Image.fromarray(relabelling(dataset.classes, ["background", *names])[dataset.labels(row)]).save(
            folder / f"{row}_mask.png"
        )
    return folder


def supports_of(dataset, names, shots):
    return draw_supports(Task(dataset, names), shots, 0, StepSettings().min_area)


def pairs_of(dataset, rows, names):
    table = relabelling(dataset.classes, ["background", *names])
    return [(np.asarray(dataset.image(row)), table[dataset.labels(row)]) for row in rows]


def one_class(dataset, _, variant=None):
    scores = []
    for name in dataset.classes[1:]:
        examples = pairs_of(dataset, supports_of(dataset, [name], 5)[0], [name])
        if variant == "boxes":
            examples = [(image, [wfil.Box(*box) for box in changes.boxes(mask)]) for image, mask in examples]
        model = wfil.learn(examples, classes=["background", name])
        shown = showing(dataset.labelled_as(model.classes, "validation"), 1)
        pairs = [(np.asarray(example.image()), example.labels()) for example in shown]
        tests = [pairs, pairs[:5], changes.enlarged(pairs[:5])] if variant == "enlarged" else [pairs]
        scores.append([model.evaluate(test, classes=model.classes)[name] for test in tests])
        print(f"{name}: {np.round(scores[-1], 1)} (its own estimate: {model.held_out[name]:.1f})", flush=True)
    print(f"Mean IoU: {np.mean(scores, axis=0).round(1)}")


def order(dataset, _):
    """For each quarter of the classes. A one-class lesson's masks label that class alone."""
    means = []
    for first in range(1, len(dataset.classes), 5):
        names = dataset.classes[first : first + 5]
        rows = dict(zip(names, supports_of(dataset, names, 5), strict=True))
        together = sorted({row for own in rows.values() for row in own})
        models = [wfil.learn(pairs_of(dataset, together, names), classes=["background", *names])]
        for way in (names, names[::-1]):
            model = wfil
            for name in way:
                model = model.learn(pairs_of(dataset, rows[name], [name]), classes=["background", name])
            models.append(model)
        tests = pairs_of(dataset, dataset.rows("validation"), names)
        tests = [(image, mask) for image, mask in tests if np.isin(mask, range(1, 6)).any()]
        scores = [model.evaluate(tests, classes=["background", *names]) for model in models]
        means.append([fmean(score[name] for name in names) for score in scores])
        print(f"{', '.join(names)}: {np.round(means[-1], 1)}", flush=True)
    print(f"Mean IoU of one lesson, five, and five reversed: {np.mean(means, axis=0).round(1)}")


def lessons(dataset, folder, *base_models):
    for number, path in enumerate(base_models):
        model = wfil.load(path)
        novel = [name for name in dataset.classes if name not in model.classes]
        supports = supports_of(dataset, novel, 1)
        for first in range(0, len(novel), 5):
            rows = [row for (row,) in supports[first : first + 5]]
            model = model.learn(write_examples(folder / f"{number}-{first}", dataset, rows, novel[first : first + 5]))
        scores = model.evaluate(dataset.root)
        print(
            f"{path}: Novel {fmean(scores[name] for name in novel):.2f}, Total {fmean(scores.values()):.2f}", flush=True
        )


if __name__ == "__main__":
    _, job, root, *rest = sys.argv
    with opened(Path(root)) as voc, tempfile.TemporaryDirectory() as scratch:
        {"one-class": one_class, "order": order, "lessons": lessons}[job](voc, Path(scratch), *rest)
