"""One fold of the protocol: which classes are base and novel, and what learners and the scorer are given."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from wfil.data.dataset import Dataset
from wfil.data.examples import Example, Examples, relabelling
from wfil.data.source import BACKGROUND, IGNORE
from wfil.errors import WfilError


class Task:
    """Examples are labelled in the model's order: background, the base classes, then the novel ones as they come.

    Classes that are not yet learnt are background, so none of them leaks.
    """

    def __init__(
        self,
        dataset: Dataset,
        novel: Sequence[int | str],
        score_on: Literal["validation", "tuning"] = "validation",
        novel_in_base: Literal["background", "surroundings"] = "background",
    ) -> None:
        self.dataset = dataset
        self.novel = [dataset.label(item) if isinstance(item, str) else item for item in novel]
        if max(self.novel, default=0) >= len(dataset.classes):
            raise WfilError(f"{dataset.root} has {len(dataset.classes) - 1} classes, too few for this benchmark.")
        self.base = [label for label in range(1, len(dataset.classes)) if label not in self.novel]
        self.scored_part = score_on
        self.training_part = "train" if score_on == "validation" else "train-without-tuning"
        self._novel_in_base = novel_in_base

    def classes(self, learnt: int) -> list[str]:
        return [self.dataset.classes[label] for label in [BACKGROUND, *self.base, *self.novel[:learnt]]]

    def training_areas(self, label: int) -> dict[int, int]:
        return self.dataset.areas(label, self.training_part)

    def for_base_training(self, extra_unlabelled: bool = False) -> Examples:
        """`extra_unlabelled` adds the training images that show no base class, without their labels."""
        nothing = np.full(256, IGNORE, np.uint8)
        others = (example.relabelled(nothing) for example in self._training.values() if not self._is_base(example))
        unlabelled = list(others) if extra_unlabelled else []
        taught = range(1, len(self.base) + 1)
        return Examples(self.classes(0), self._base_images, taught, unlabelled=unlabelled, depth=self.dataset.depth)

    def for_lesson(self, supports: Sequence[Sequence[int]], known: int) -> Examples:
        """`supports` holds the rows of each novel class so far. The model has `known` classes, with background."""
        classes = self.classes(len(supports))
        table = relabelling(self.dataset.classes, classes)
        labelled = [self._training[row].relabelled(table) for rows in supports for row in rows]
        return Examples(classes, labelled, range(known, len(classes)), base=self._base_images, depth=self.dataset.depth)

    def for_scoring(self, classes: list[str]) -> Examples:
        return Examples(classes, self.dataset.labelled_as(classes, self.scored_part))

    @cached_property
    def _training(self) -> dict[int, Example]:
        return self.dataset.examples(self.training_part)

    def _is_base(self, example: Example) -> bool:
        return not example.areas.keys().isdisjoint(self.base)

    @cached_property
    def _base_images(self) -> list[Example]:
        """As someone who had never heard of the novel classes would have labelled them."""
        table, images = relabelling(self.dataset.classes, self.classes(0)), []
        for example in filter(self._is_base, self._training.values()):
            images.append(example.relabelled(table))
            if self._novel_in_base == "surroundings":
                images[-1] = replace(images[-1], labels=partial(self._as_surroundings, example, table))
        return images

    def _as_surroundings(self, example: Example, table: np.ndarray) -> np.ndarray:
        from scipy.ndimage import distance_transform_edt  # Slow to import, and rarely needed.

        whole = example.labels()
        labels, hidden = table.take(whole), np.isin(whole, self.novel)
        nearest = distance_transform_edt(hidden | (labels == IGNORE), return_distances=False, return_indices=True)
        return np.where(hidden, labels[tuple(nearest)], labels)
