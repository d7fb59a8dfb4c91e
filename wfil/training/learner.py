"""The interface of a learner: a module with `learn_step(model, step) -> Update`, which leaves the model as it is.

`Method.learner` names the module. All learners share the encoders, the graph, evaluation and the model file.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from torch import Tensor

from wfil.data.task import Task
from wfil.model.segmenter import Lesson, Segmenter
from wfil.model.update import Update
from wfil.recipes import METHODS, AdapterRecipe, StepRecipe
from wfil.training.feed import Cache
from wfil.training.loop import Run


@dataclass(frozen=True)
class Step:
    """All that the protocol gives a learner."""

    method: str
    task: Task
    supports: list[list[int]]
    """The rows of each novel class so far, the new ones included."""
    seed: int
    run: Run
    cache: Cache | None = None
    recipe: StepRecipe = field(default_factory=StepRecipe)
    adapting: AdapterRecipe = field(default_factory=AdapterRecipe)

    def learn(self, model: Segmenter) -> Update:
        return import_module(METHODS[self.method].learner).learn_step(model, self)

    def new_classes(self, model: Segmenter) -> list[str]:
        return self.task.classes(len(self.supports))[len(model.classes) :]

    def update(
        self,
        model: Segmenter,
        head: dict[str, Tensor],
        factors: dict[str, tuple[Tensor, Tensor]] | None = None,
        layers: list[dict[str, Any]] | None = None,
    ) -> Update:
        new = self.new_classes(model)
        examples = {name: len(rows) for name, rows in zip(new, self.supports[-len(new) :], strict=True)}
        return Update(new, Lesson(self.method, examples, layers or []), head, factors or {})
