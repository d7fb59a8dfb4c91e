"""One fold of the protocol: which classes are base and novel, and what each stage may see."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from wfil.data.dataset import Dataset
from wfil.data.source import BACKGROUND, IGNORE
from wfil.errors import WfilError


class Task:
    """Labels are in the model's order: background, the base classes, then the novel ones as they are learnt."""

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

    @cached_property
    def base_rows(self) -> list[int]:
        """Training images with at least one base pixel."""
        return sorted({row for label in self.base for row in self.training_areas(label)})

    def base_image_counts(self) -> dict[str, int]:
        return {self.dataset.classes[label]: len(self.training_areas(label)) for label in self.base}

    def labels(self, row: int, learnt: int) -> np.ndarray:
        """The mask once `learnt` novel classes are known. Later classes are background, so none of them leaks."""
        known = [*self.base, *self.novel[:learnt]]
        table = np.full(256, BACKGROUND, np.uint8)
        table[known] = np.arange(1, len(known) + 1)
        table[IGNORE] = IGNORE
        return table.take(self.dataset.labels(row))

    def base_labels(self, row: int) -> np.ndarray:
        """The mask of a base image, as someone who had never heard of the novel classes would have drawn it."""
        labels = self.labels(row, learnt=0)
        if self._novel_in_base == "background":
            return labels
        from scipy.ndimage import distance_transform_edt  # Slow to import, and rarely needed.

        hidden = np.isin(self.dataset.labels(row), self.novel)
        nearest = distance_transform_edt(hidden | (labels == IGNORE), return_distances=False, return_indices=True)
        return np.where(hidden, labels[tuple(nearest)], labels)
