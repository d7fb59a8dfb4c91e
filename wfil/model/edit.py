"""Renaming, merging and removing a model's classes, whatever its learner."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from wfil.data.source import BACKGROUND, IGNORE, Classes, normal
from wfil.errors import WfilError
from wfil.model.compute import in_fp32
from wfil.model.encoders import Encoder
from wfil.model.head import Head, Inputs
from wfil.model.resample import Frame
from wfil.model.segmenter import Lesson, Segmenter
from wfil.settings import Network


class EditedHead(Head):
    """Gives each class the summed probabilities of those below it that it stands for."""

    learner = "edited"
    reads_pixels = True
    table: Tensor  # [classes below] the label that each has now.

    def __init__(self, encoder_width: int, network: Network, classes: int = 0) -> None:
        super().__init__(encoder_width, network)
        self.register_buffer("table", torch.zeros(0, dtype=torch.long))

    def forward(self, features: Tensor) -> Tensor:
        assert self.below
        return self._summed(self.below.probabilities(self.below(features)))

    def predict(self, encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Frame]:
        assert self.below
        scores, frame = self.below.predict(encoder, inputs)
        return self._summed(self.below.probabilities(scores)), frame

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores

    def _summed(self, probabilities: Tensor) -> Tensor:
        with in_fp32(probabilities):
            members = F.one_hot(self.table, int(self.table.max()) + 1).float()
            return torch.einsum("ck,...chw->...khw", members, probabilities.float())


def edited(model: Segmenter, rename: Mapping[str, str], remove: Collection[str]) -> Segmenter:
    """All changes apply at once, so two names can be swapped. Classes that end up with one name are merged."""
    changes = {normal(old): new for old, new in rename.items()}
    if twice := changes.keys() & map(normal, remove):
        raise WfilError(f"'{min(twice)}' is both renamed and removed. Choose one.")
    changes |= dict.fromkeys(map(normal, remove), "background")
    if unknown := changes.keys() - set(model.classes[1:]):
        raise WfilError(f"The model has no class '{min(unknown)}'. Its classes are: {', '.join(model.classes[1:])}.")
    classes = Classes()
    table = [classes.label(changes.get(name, name)) for name in model.classes]
    if IGNORE in table:
        raise WfilError(f"The name '{changes[model.classes[table.index(IGNORE)]]}' is reserved. Choose another.")
    if len(classes.names) == 1:
        raise WfilError("That would leave the model no class. Start a new model instead.")

    head = model.head
    if len(classes.names) < len(table):
        head = EditedHead(model.encoder.width, model.network).eval()
        head.below, head.table = model.head, torch.tensor(table)
        if isinstance(model.head, EditedHead):
            head.below, head.table = model.head.below, head.table[model.head.table]
    result = model.with_head(head, classes.names)
    names = {old: classes.names[label] for old, label in zip(model.classes, table, strict=True) if label != BACKGROUND}
    result.colours = {names[old]: colour for old, colour in reversed(model.colours.items()) if old in names}
    result.lessons = [_renamed(lesson, names) for lesson in model.lessons]
    return result


def _renamed(lesson: Lesson, names: dict[str, str]) -> Lesson:
    examples: dict[str, int] = {}
    for old, count in lesson.examples.items():
        if old in names:  # Merged classes may share images, so the larger count is all that is sure.
            examples[names[old]] = max(count, examples.get(names[old], 0))
    return replace(lesson, examples=examples)
