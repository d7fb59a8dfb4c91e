"""The settings that the engine reads, grouped by the stage that reads them. The defaults are the paper's."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

Precision = Literal["auto", "fp32", "bf16"]
Positive = Annotated[float, Field(gt=0)]
Group = TypeVar("Group", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    def only(self, group: type[Group]) -> Group:
        """The part of these settings that `group` declares."""
        return group(**{name: getattr(self, name) for name in group.model_fields})


class Network(Settings):
    encoder: str = "resnet50.tv_in1k"
    """A timm name: a ResNet or a ViT."""
    decoder: Literal["pyramid", "light"] = "pyramid"
    """POP's pyramid pooling, or one linear layer."""
    width: int = Field(default=512, ge=8, le=4096)
    """Channels of the decoder and the prototypes."""
    image_size: int = Field(default=473, ge=28, le=2048)
    """The long side, in pixels, at which whole images are shown to the network."""


class Sampling(Settings):
    augment: bool = True
    """Train on random scales, flips and crops. Otherwise on whole images, whose features can be cached."""
    crop_size: int = Field(default=473, ge=28, le=2048)
    """The side of a training crop."""
    scale_range: tuple[Positive, Positive] = (0.9, 1.1)
    """The least and greatest zoom before cropping, relative to the image's own size."""
    label_stride: int = Field(default=1, ge=1, le=16)
    """The loss reads every n-th pixel of the mask, in each direction."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.scale_range[0] > self.scale_range[1]:
            raise ValueError("scale_range: give the smaller zoom first")
        return self


class BaseRecipe(Sampling):
    base_epochs: int = Field(default=50, ge=1)
    """Passes over the base images."""
    base_batch: int = Field(default=8, ge=2)
    """Images in a batch. Batch normalisation of the pooled bins needs two."""
    base_rate: Positive = 0.01
    """The first learning rate of the decoder and the head."""
    base_encoder_share: float = Field(default=0.1, ge=0)
    """The encoder's rate as a share of `base_rate`. 0 freezes the encoder."""


class StepRecipe(Sampling):
    step_epochs: int = Field(default=200, ge=1)
    """Passes over the supports in each step."""
    step_batch: int = Field(default=2, ge=1)
    """Pairs of one support and one base image in a batch."""
    step_rate: Positive = 0.01
    """The learning rate of the novel prototypes and their scorer."""
    min_area: int = Field(default=16384, ge=1)
    """Pixels that a class should cover in a support, or in the base image paired with it."""


class AdapterRecipe(Settings):
    rank_threshold: float = Field(default=0.7, gt=0, le=1)
    """τ: a layer's rank counts the singular values that reach this share of the largest."""
    adapter_rate: Positive = 3e-4
    """The adapters' learning rate."""
    adapted_blocks: Annotated[int, Field(ge=1)] | Literal["all"] = "all"
    """How many of the encoder's last blocks get adapters."""
    merge_rule: str = "scaled"
    """δ in WFIL's merge: a name in `training/merge_rules.py`."""


PLUS_LEARNER = "wfil.training.plus.step"


class Method(Settings):
    """A learner, and the switches that turn its one step into each row of its ablation."""

    learner: str = "wfil.training.step"
    incremental: bool = True
    adapters: Literal["none", "random", "svd"] = "none"
    scaled_merge: bool = False
    without: str | None = None


PLUS_PARTS = ("mining", "whitening", "prototypes", "voting", "refinement")
METHODS = {
    "POP": Method(incremental=False),
    "IL": Method(),
    "IL+LoRA": Method(adapters="random"),
    "IL+LoRA+SVD": Method(adapters="svd"),
    "WFIL": Method(adapters="svd", scaled_merge=True),
    "wfil-plus": Method(learner=PLUS_LEARNER),
    **{f"wfil-plus-no-{part}": Method(learner=PLUS_LEARNER, without=part) for part in PLUS_PARTS},
}
ABLATIONS = {
    "table2": ["IL", "IL+LoRA", "IL+LoRA+SVD", "WFIL"],
    "table4": [name for name in METHODS if name.startswith("wfil-plus")],
}
