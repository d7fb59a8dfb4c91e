"""A lesson's detail network: whether it needs one, what that is trained on, and how much say it gets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from wfil.data.examples import Example, Examples, relabelling, showing, thinned
from wfil.data.source import IGNORE
from wfil.learners.plus.detail import patch_side
from wfil.learners.plus.head import PlusHead
from wfil.learners.plus.lesson.fit_detail import fit_detail
from wfil.learners.plus.lesson.strokes import guessed_backgrounds
from wfil.learners.plus.lesson.views import VIEWS, View, draw_views
from wfil.learners.plus.lesson.zoom import choose_zoom, is_sparse
from wfil.model.predict import Predictor
from wfil.training.run import Run

ITERATIONS = 900
PATCHES_PER_ITERATION = 10  # Small views need fewer iterations.
MIN_ITERATIONS = 100


@dataclass(frozen=True)
class DetailLesson:
    views: list[View]
    backgrounds: list[Tensor]
    zoom: float
    labels: list[int]
    distrust: Tensor
    examples: Sequence[Example]
    run: Run

    @classmethod
    def if_needed(cls, coarse: Predictor, examples: Examples, thick: float, run: Run) -> Self | None:
        """`coarse` has learnt the examples already. The better it fits a class, the more of it is left to it."""
        images = _some_of_each_class(examples)
        labels = [label for label in examples.taught if any(label in example.labels() for example in images)]
        if not labels:
            return None
        table = relabelling(examples.classes, ["background", *(examples.classes[label] for label in labels)])
        masks = [table.take(example.labels()) for example in images]
        fit = _iou(masks, [table.take(coarse.labels(example)) for example in images], len(labels))
        if not (zoom := choose_zoom(coarse.model, masks, fit, thick)):
            return None

        patches = zoom * coarse.model.working_size / patch_side(coarse.model.encoder)
        views = draw_views(coarse, images, masks, patches, run.seed)
        if is_sparse(masks):
            backgrounds = guessed_backgrounds(views, 1 + len(labels), run.seed)
        else:
            backgrounds = [torch.zeros_like(view.pixels[0, ::2, ::2]) for view in views]
        return cls(views, backgrounds, zoom, labels, 1 - torch.tensor(fit) ** 2, examples.labelled, run)

    def add_to(self, head: PlusHead, left_out: Collection[str] = (), effort: float = 1) -> None:
        """Trains a network for `head`, without the photos that are `left_out`. `effort` scales the iterations."""
        kept = [number for number, view in enumerate(self.views) if view.example.photo not in left_out]
        views, backgrounds = [self.views[n] for n in kept], [self.backgrounds[n] for n in kept]
        if not any((view.labels != IGNORE).any() for view in views):
            return
        patches = sum(view.features[0].numel() for view in self.views)
        iterations = max(round(effort * min(ITERATIONS, patches / PATCHES_PER_ITERATION)), MIN_ITERATIONS)
        network = fit_detail(views, backgrounds, 1 + len(self.labels), iterations, self.run)
        network.zoom, network.classifier = torch.zeros(round(2 * self.zoom)), head.lesson_classifier.clone()
        network.labels, network.first_labels = torch.tensor(self.labels), torch.tensor(self.labels)
        seen = [example for example in self.examples if example.photo not in left_out]
        network.weights = torch.tensor([len(showing(seen, label)) for label in self.labels]) * self.distrust
        head.details.append(network)


def _some_of_each_class(examples: Examples) -> list[Example]:
    """There are only so many views to spread over them."""
    each = max(VIEWS // 2 // len(examples.taught), 1)
    of_classes = (thinned(showing(examples.labelled, label), each) for label in examples.taught)
    chosen = set(thinned(examples.labelled, VIEWS // 2)).union(*of_classes)
    return [example for example in examples.labelled if example in chosen]


def _iou(truths: list[np.ndarray], predictions: list[np.ndarray], classes: int) -> list[float]:
    """Of each class but background, from 0 to 1."""
    hits, both = np.zeros(256), np.zeros(256)
    for truth, predicted in zip(truths, predictions, strict=True):
        truth, predicted = truth[truth != IGNORE], predicted[truth != IGNORE]
        hits += np.bincount(truth[truth == predicted], minlength=256)
        both += np.bincount(truth, minlength=256) + np.bincount(predicted, minlength=256)
    return (hits / (both - hits).clip(min=1))[1 : classes + 1].tolist()
