"""What one lesson changes in a model. Stored alone, it takes a small share of the model's space."""

import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from wfil.model.head import Head
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.store import HeadOf, restored_head
from wfil.model.tensors import load_tensors, prefixed, save_tensors

Factors = dict[str, tuple[Tensor, Tensor]]
"""For each changed layer of the encoder, two thin matrices whose product is added to its weight."""


class Learnt(NamedTuple):
    """What a learner's `learn` returns."""

    head: Head
    factors: Factors = {}
    layers: list[dict[str, Any]] = []
    """Facts about each changed layer, for the report."""


@dataclass(frozen=True)
class Update:
    classes: list[str]
    """All of them, the new ones last."""
    lesson: Lesson
    head: Head
    factors: Factors

    @torch.no_grad()
    def applied_to(self, old: Segmenter) -> Segmenter:
        """A new model. It shares the old one's encoder if that did not change."""
        model = old.with_head(self.head, self.classes)
        model.lessons.append(self.lesson)
        if self.factors:
            model.encoder = copy.deepcopy(old.encoder)
        for layer, (left, right) in self.factors.items():
            weight = model.encoder.get_parameter(f"{layer}.weight")
            weight.add_((left @ right).view(weight.shape))
        return model

    def save(self, path: Path, old: Segmenter) -> None:
        """Leaves out the tensors that the head has in common with that of `old`."""
        before, own = old.head.state_dict(), self.head.state_dict()
        kept = [name for name, tensor in own.items() if name in before and torch.equal(before[name], tensor)]
        tensors = {f"head.{name}": tensor for name, tensor in own.items() if name not in kept}
        for layer, (left, right) in self.factors.items():
            tensors |= {f"left.{layer}": left, f"right.{layer}": right}
        about = {"classes": self.classes, "lesson": asdict(self.lesson), "head": self.head.kinds, "kept": kept}
        save_tensors(path, tensors, about)

    @classmethod
    def read(cls, path: Path, old: Segmenter, head_of: HeadOf) -> Self:
        tensors, about = load_tensors(path, "Delete it, and it will be made again.")
        before = old.head.state_dict()
        own = {name: before[name] for name in about["kept"]} | prefixed(tensors, "head.")
        head = restored_head(about["head"], own, old.encoder.width, old.network, head_of, path)
        factors = {layer: (left, tensors[f"right.{layer}"]) for layer, left in prefixed(tensors, "left.").items()}
        return cls(about["classes"], Lesson(**about["lesson"]), head, factors)
