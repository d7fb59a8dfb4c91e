"""What one step changes in a model. Stored alone, it takes a small share of the model's space."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.tensors import assign, load_tensors, prefixed, save_tensors


@dataclass(frozen=True)
class Update:
    classes: list[str]
    """The classes that it adds."""
    lesson: Lesson
    head: dict[str, Tensor]
    """The head's tensors that changed."""
    factors: dict[str, tuple[Tensor, Tensor]]
    """For each adapted layer of the encoder, two thin matrices whose product is δ·ΔW."""

    @torch.no_grad()
    def apply_to(self, model: Segmenter) -> None:
        for layer, (left, right) in self.factors.items():
            weight = model.encoder.get_parameter(f"{layer}.weight")
            weight.add_((left @ right).view(weight.shape))
        assign(model.head, self.head)
        model.classes = [*model.classes, *self.classes]
        model.lessons = [*model.lessons, self.lesson]

    def save(self, path: Path) -> None:
        tensors = {f"head.{name}": tensor for name, tensor in self.head.items()}
        for layer, (left, right) in self.factors.items():
            tensors |= {f"left.{layer}": left, f"right.{layer}": right}
        save_tensors(path, tensors, {"classes": self.classes, "lesson": asdict(self.lesson)})

    @classmethod
    def load(cls, path: Path, remedy: str) -> Self:
        tensors, about = load_tensors(path, remedy)
        factors = {layer: (left, tensors[f"right.{layer}"]) for layer, left in prefixed(tensors, "left.").items()}
        return cls(about["classes"], Lesson(**about["lesson"]), prefixed(tensors, "head."), factors)
