"""Scores for users. They leave out the images that a model was taught with, or else they say so."""

from dataclasses import replace

import numpy as np

from wfil.data.examples import Example, Examples, showing
from wfil.data.lesson import require_no_twins
from wfil.data.seen import was_seen
from wfil.errors import WfilError
from wfil.evaluation.score import Scores, score
from wfil.model.predict import Predictor
from wfil.model.segmenter import Segmenter
from wfil.progress import track
from wfil.settings import Scale
from wfil.training.run import MIN_TO_HOLD_OUT


def score_unseen(predictor: Predictor, examples: Examples, where: str, scale: Scale) -> Scores:
    model, images = predictor.model, examples.labelled
    require_no_twins(model.classes, [name for name in examples.classes if name not in model.classes], where)
    if not set(model.classes[1:]) & set(examples.classes):
        raise WfilError(
            f"The classes of {where} are {', '.join(examples.classes[1:]) or 'unnamed'}, but the model knows "
            f"{', '.join(model.classes[1:])}. Classes are matched by name, so give --classes or --rename OLD=NEW."
        )
    seen = model.seen()
    unseen = [example for example in track(images, "Looking for taught images") if not was_seen(example, seen)]
    scored = replace(examples, labelled=unseen or images)
    scores = score(predictor, scored, scale)
    if not unseen:
        scores.remarks.append(
            f"The model was taught with all {len(images)} of these images, so the scores are too high. "
            "To see how it does on new images, label others."
        )
    elif len(unseen) < len(images):
        scores.remarks.append(f"Left out {len(images) - len(unseen)} images that the model was taught with.")
    if not model.knows_what_it_saw():
        scores.remarks.append("This older model cannot tell which images it was taught with. Those score too high.")
    scores.remarks += _remarks_on_labels(model, scored)
    return scores


def _remarks_on_labels(model: Segmenter, examples: Examples) -> list[str]:
    images, remarks = examples.labelled, []
    others = [
        name for label, name in enumerate(examples.classes) if name not in model.classes and showing(images, label)
    ]
    if others:
        remarks.append(f"The model does not know {', '.join(others)}, so that counts as background.")
    if any(example.boxes for example in images):
        remarks.append("Boxes are compared with the bounding boxes of the objects predicted in them.")
    if sparse := sum(example.is_sparse for example in images):
        remarks.append(f"In {sparse} images most pixels have no label, and the scores say nothing about those.")
    return remarks


class HeldOut:
    """Collects the predictions that a learner makes for examples without their help, while `model` is taught."""

    def __init__(self, model: Segmenter, lesson: Examples) -> None:
        self._names = [lesson.classes[label] for label in lesson.taught]
        # For a class that it knows, the model remembers its earlier images, and so those cannot be held out.
        seen, has_known = model.seen(), min(lesson.taught) < len(model.classes)
        trusted = lesson.labelled if has_known and model.knows_what_it_saw() else []
        unseen = [example for example in trusted if not was_seen(example, seen)]
        new = [label for label in lesson.taught if label >= len(model.classes)]
        known = [label for label in lesson.taught if label not in new]

        self._groups = []
        for labels, examples in ((new, lesson.labelled), (known, unseen)):
            # Only the taught classes are scored, since the masks may leave the others out.
            names = [lesson.classes[label] for label in labels if len(showing(examples, label)) >= MIN_TO_HOLD_OUT]
            scores = Scores(["background", *names], lesson.classes, lesson.classes)
            self._groups.append((scores, {example.name for example in examples}))

    def add(self, example: Example, predicted: np.ndarray) -> None:
        for scores, names in self._groups:
            if example.name in names:
                scores.add(example, scores.compare(example, predicted))

    def iou(self) -> dict[str, float | None]:
        """Of each taught class, or None where too few examples could be held out."""
        found = {name: iou for scores, _ in self._groups for name, iou in scores.iou().items()}
        return {name: found.get(name) for name in self._names}
