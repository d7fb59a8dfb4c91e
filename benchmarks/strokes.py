"""A simulated user of `wfil label`, on the fields of benchmarks/fields.py.

    python -m benchmarks.strokes user ROOT     30 strokes on a draw's five images, each along the largest error
    python -m benchmarks.strokes order ROOT    whether the suggested order of images beats a random one

The user sees only the quick fit, and never waits for the fine one. Scores are on `test/`.
"""

import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.graph import MCP_Geometric

import wfil
from benchmarks.fields import DRAWS, read_pairs
from wfil.data.depth import Depth
from wfil.data.objects import objects_in
from wfil.data.source import IGNORE
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.label.session import Session

STROKES = 30
LONGEST_STROKE, THICKEST_BRUSH = 1 / 2, 1 / 100  # Of the image's long side. The brush is the page's first.
CHOSEN_IMAGES = 3


@contextmanager
def session_on(classes, *groups):
    """With each group's true masks by their images' keys."""
    with tempfile.TemporaryDirectory() as folder:
        for group, pairs in enumerate(groups):
            for number, (image, _) in enumerate(pairs):
                Image.fromarray(image).save(Path(folder, f"{group}-{number:03}.bmp"))
        with closing(Session(Path(folder), Path(folder, "labels"), None, None, Depth())) as session:
            session.labels.name_classes(classes, {}, [])
            keys = iter(session.folder.files)
            yield session, *({next(keys): mask for _, mask in pairs} for pairs in groups)


def mean_iou(truths, predictions, classes):
    confusion = sum(confusion_matrix(*pair, len(classes)) for pair in zip(truths, predictions, strict=True))
    return np.nanmean(class_iou(confusion)[1:])


def stroke_along(error, truth):
    """The middle of its longest path, with a brush that stays on the true class."""
    box, inside = error.box, error.inside
    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    ends = [np.unravel_index(depth.argmax(), depth.shape)]
    for _ in range(2):
        distances, _ = MCP_Geometric(np.where(inside, 1.0, -1)).find_costs(ends[-1:])
        ends.append(np.unravel_index(np.where(inside, distances, 0).argmax(), inside.shape))
    (walk := MCP_Geometric(np.where(inside, 1 / depth.clip(1) ** 2, -1))).find_costs(ends[1:2])
    path = np.array(walk.traceback(ends[2])) + [box.top, box.left]  # noqa: RUF005
    spare = max(len(path) // 10, (len(path) - int(LONGEST_STROKE * max(truth.shape))) // 2)
    path = path[spare : len(path) - spare]
    room = ndimage.distance_transform_edt(truth == box.label - 1)[*path.T].min() - 1
    return box.label - 1, min(room, THICKEST_BRUSH * max(truth.shape)), (path[:, ::-1] + 0.5).tolist()


def largest_error(session, key, truth):
    predicted, painted = session.guesses().labels(key, truth.shape)[0], session.labels.mask(key, truth.shape)
    wrong = (predicted != truth) & (painted == IGNORE) & (truth != IGNORE)
    return max(objects_in(np.where(wrong, truth + 1, 0)), key=lambda error: error.inside.sum())


def user(field, draw):
    """The IoU of the saved model."""
    (classes, pairs), (_, tests) = read_pairs(field / draw), read_pairs(field / "test")
    with session_on(classes, pairs) as (session, truths):
        for number in range(STROKES):
            errors = {key: largest_error(session, key, truth) for key, truth in truths.items()}
            key = max(errors, key=lambda key: errors[key].inside.sum())
            session.stroke(str(number), key, *stroke_along(errors[key], truths[key]))
        session.write_lesson(lesson := session.folder.root / "lesson")
        model = wfil.learn(lesson)
    table = np.array([classes.index(name) for name in model.classes], np.uint8)
    return mean_iou([mask for _, mask in tests], [table[model.predict(image)] for image, _ in tests], classes)


def order(field):
    """From each of ten first images: the quick fit's IoU with two more that it suggests, and with two random ones."""
    (classes, first), (_, second), (_, tests) = (read_pairs(field / part) for part in (*DRAWS, "test"))
    with session_on(classes, first + second, tests) as (session, pool, tests):
        guesses, random = session.guesses(), np.random.default_rng(0)

        def label(key, mask):
            session.labels.edit(str(random.random()), key, session.folder.page(key), Depth(), lambda _: mask)

        def after(start, choose):
            chosen = [start]
            label(start, pool[start])
            while len(chosen) < CHOSEN_IMAGES:
                chosen.append(choose([key for key in pool if key not in chosen]))
                label(chosen[-1], pool[chosen[-1]])
            iou = mean_iou(tests.values(), [guesses.labels(key, mask.shape)[0] for key, mask in tests.items()], classes)
            for key in chosen:
                label(key, np.full_like(pool[key], IGNORE))
            return iou

        def suggested(keys):
            return max(keys, key=lambda key: guesses.labels(key, (1, 1))[1])

        return [(after(start, suggested), after(start, lambda keys: str(random.choice(keys)))) for start in pool]


def main(job, root):
    results = []
    for field in sorted(filter(Path.is_dir, Path(root).iterdir())):
        results += (own := [user(field, draw) for draw in DRAWS] if job == "user" else order(field))
        print(f"{field.name}: {np.mean(own, axis=0).round(1)}", flush=True)
    print(f"mean: {np.mean(results, axis=0).round(1)}")
    if job == "order":
        gains = [ours - random for ours, random in results]
        print(f"Suggested minus random: {fmean(gains):.1f}, standard error {stdev(gains) / len(gains) ** 0.5:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
