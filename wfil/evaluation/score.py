"""The one scorer: a confusion matrix over all images, at the masks' own size, with classes matched by name."""

import numpy as np

from wfil.data.examples import Example, Examples, relabelling
from wfil.evaluation.metrics import class_iou, confusion_matrix
from wfil.model.parallel import side_by_side
from wfil.model.predict import Predictor
from wfil.progress import track

MAX_PIXELS_AT_ONCE = 200e6


class Scores:
    """Only `classes` are scored. Any other class counts as background, in the truth and in predictions alike."""

    def __init__(self, classes: list[str], true_classes: list[str], predicted_classes: list[str]) -> None:
        self.classes = classes
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.by_image: dict[str, float] = {}
        """The mean IoU of the objects that each image shows."""
        self._tables = [
            None if names == classes else relabelling(names, classes) for names in (true_classes, predicted_classes)
        ]

    def compare(self, example: Example, predicted: np.ndarray) -> np.ndarray:
        pair = zip((example.labels(), predicted), self._tables, strict=True)
        truth, predicted = (labels if table is None else table.take(labels) for labels, table in pair)
        return confusion_matrix(truth, predicted, len(self.classes))

    def add(self, example: Example, confusion: np.ndarray) -> None:
        self.confusion += confusion
        if (shown := confusion[1:].any(axis=1)).any():
            self.by_image[example.name] = float(class_iou(confusion)[1:][shown].mean())

    def iou(self) -> dict[str, float]:
        """In percent, of each class that the truth shows."""
        scores = zip(self.classes, class_iou(self.confusion), self.confusion.sum(axis=1), strict=True)
        return {name: float(iou) for name, iou, shown in scores if shown}

    def worst_first(self) -> list[str]:
        return sorted(self.by_image, key=self.by_image.__getitem__)


def score(predictor: Predictor, examples: Examples) -> Scores:
    """Scores the classes that both the model and the examples know."""
    known, images = predictor.model.classes, examples.labelled
    scores = Scores([name for name in known if name in examples.classes], examples.classes, known)
    largest = max((height * width for height, width in (example.size for example in images)), default=1)
    at_once = min(len(images), int(MAX_PIXELS_AT_ONCE / largest))
    confusions = side_by_side(lambda example: scores.compare(example, predictor.labels(example)), images, at_once)
    for confusion, example in zip(track(confusions, "Scoring", len(images)), images, strict=True):
        scores.add(example, confusion)
    return scores
