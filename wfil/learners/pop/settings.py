"""What a step reads. Each class adds one part of the paper's ablation. The defaults are the paper's."""

from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Literal

from pydantic import Field, field_validator

from wfil.settings import Positive, Sampling

MERGE_RULES = Path(__file__).parent / "lesson/merge_rules"


class StepSettings(Sampling):
    step_epochs: int = Field(default=200, ge=1)
    """Passes over the supports in each step."""
    step_batch: int = Field(default=2, ge=1)
    """Pairs of one support and one base image in a batch."""
    step_rate: Positive = 0.01
    """The learning rate of the novel prototypes and their scorer."""
    min_area: int = Field(default=16384, ge=1)
    """Pixels that a class should cover in the base image that is paired with a support."""


class AdapterSettings(StepSettings):
    rank_threshold: float = Field(default=0.7, gt=0, le=1)
    """τ: a layer's rank counts the singular values that reach this share of the largest."""
    adapter_rate: Positive = 3e-4
    """The adapters' learning rate."""
    adapted_blocks: Annotated[int, Field(ge=1)] | Literal["all"] = "all"
    """How many of the encoder's last blocks get adapters."""

    def changed_blocks(self) -> int | str:
        return self.adapted_blocks


class MergeSettings(AdapterSettings):
    merge_rule: str = "scaled"
    """δ in WFIL's merge: a module in `lesson/merge_rules/`."""

    @field_validator("merge_rule")
    @classmethod
    def _rule_exists(cls, rule: str) -> str:
        if rule not in (rules := [found.name for found in iter_modules([str(MERGE_RULES)])]):
            raise ValueError(f"choose from {', '.join(rules)}")
        return rule

    def remarks(self) -> list[str]:
        return [] if self.merge_rule == "scaled" else [f"merge rule {self.merge_rule}"]
