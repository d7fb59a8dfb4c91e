"""The one scorer: a confusion matrix over all images, at the masks' own size, with classes matched by name."""

from typing import Any

import numpy as np

from wfil.data.boxes import filled, largest_first
from wfil.data.examples import Example, Examples, relabelling
from wfil.data.source import BACKGROUND, IGNORE, Box
from wfil.evaluation.metrics import Counts, class_counts, class_iou, confusion_matrix
from wfil.model.fitting import fitted
from wfil.model.parallel import MAX_PIXELS_AT_ONCE, side_by_side
from wfil.model.predict import Predictor
from wfil.progress import track
from wfil.settings import Scale


class Scores:
    """Only `classes` are scored. Any other class counts as background, in the truth and in predictions alike."""

    def __init__(self, classes: list[str], true_classes: list[str], predicted_classes: list[str]) -> None:
        self.classes = classes
        self.confusion = np.zeros((len(classes), len(classes)), np.int64)
        self.by_image: dict[str, float] = {}
        """The mean IoU of the objects that each image shows."""
        self.remarks: list[str] = []
        """What a reader must know to judge these scores."""
        self._counts: dict[str, dict[int, Counts]] = {}
        self._true_table, self._predicted_table = (
            None if names == classes else relabelling(names, classes) for names in (true_classes, predicted_classes)
        )

    def compare(self, example: Example, predicted: np.ndarray) -> np.ndarray:
        if self._true_table is not None:
            example = example.relabelled(self._true_table)
        if self._predicted_table is not None:
            predicted = self._predicted_table.take(predicted)
        truth = example.labels()
        if example.boxes:
            truth, predicted = filled(truth, example.boxes), _as_boxes(predicted, truth == IGNORE, example.boxes)
        return confusion_matrix(truth, predicted, len(self.classes))

    def add(self, example: Example, confusion: np.ndarray) -> None:
        self.confusion += confusion
        self._counts[example.name] = class_counts(confusion)
        if (shown := confusion[1:].any(axis=1)).any():
            self.by_image[example.name] = float(class_iou(confusion)[1:][shown].mean())

    def by_class(self) -> dict[str, Counts]:
        """Each class that the truth or a prediction shows, with its `iou`, `precision` and `recall` in percent."""
        return {self.classes[label]: counts for label, counts in class_counts(self.confusion).items()}

    def iou(self) -> dict[str, float]:
        """In percent, of each class that the truth shows."""
        return {name: counts.iou for name, counts in self.by_class().items() if counts.true}

    def worst_first(self) -> list[str]:
        return sorted(self.by_image, key=self.by_image.__getitem__)

    def images(self) -> list[dict[str, Any]]:
        """A row of scores for each image, the worst first. Background is left out, and false alarms count."""
        rows = [self._row(name, counts) for name, counts in self._counts.items()]
        return sorted(rows, key=lambda row: (row["iou"], -row["wrong_pixels"]))

    def _row(self, name: str, counts: dict[int, Counts]) -> dict[str, Any]:
        objects = {label: each for label, each in counts.items() if label != BACKGROUND}
        total = Counts(*map(sum, zip(Counts(0, 0, 0), *objects.values(), strict=True)))
        return {
            "image": name,
            "iou": float(np.mean([each.iou for each in objects.values()] or [100])),
            "precision": total.precision,
            "recall": total.recall,
            "wrong_pixels": sum(each.true - each.hits for each in counts.values()),
            **{f"iou {self.classes[label]}": each.iou for label, each in objects.items()},
        }


def _as_boxes(predicted: np.ndarray, boxed: np.ndarray, boxes: tuple[Box, ...]) -> np.ndarray:
    """Inside each true box, each predicted object of its class grows to its own bounding box.

    An exact outline then scores 100 whatever its shape. Pixels outside the boxes stay as they were predicted.
    """
    from scipy import ndimage  # Slow to import, and needed only here.

    grown = predicted.copy()
    for box in largest_first(boxes):
        objects, _ = ndimage.label(predicted[box.area] == box.label, np.ones((3, 3)))
        for bounds in ndimage.find_objects(objects):
            grown[box.area][bounds][boxed[box.area][bounds]] = box.label
    return grown


def score(predictor: Predictor, examples: Examples, scale: Scale = "auto") -> Scores:
    """Scores the classes that both the model and the examples know."""
    known, images = predictor.model.classes, examples.labelled
    scores = Scores([name for name in known if name in examples.classes], examples.classes, known)
    largest = max((height * width for height, width in (example.size for example in images)), default=1)
    at_once = min(len(images), int(MAX_PIXELS_AT_ONCE / largest))

    def compare(example: Example) -> np.ndarray:
        return scores.compare(example, predictor.labels(example, 0, fitted(predictor, example, scale).working_size))

    confusions = side_by_side(compare, images, at_once)
    for confusion, example in zip(track(confusions, "Scoring", len(images)), images, strict=True):
        scores.add(example, confusion)
    return scores
