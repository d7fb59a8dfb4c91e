"""The settings that all learners share, grouped by what reads them. The defaults are the paper's."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from wfil.errors import WfilError, bullets

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
Scale = Literal["auto", "scene", "pixels"]
Positive = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )

    def remarks(self) -> list[str]:
        """What a table's `protocol` column must say about these values."""
        return []

    def changed_blocks(self) -> int | str:
        """How many of the encoder's last blocks a lesson changes, or "all". What comes before them can be cached."""
        return 0


def settings_from[Group: Settings](group: type[Group], values: Mapping[str, Any]) -> Group:
    """The part of `values` that `group` declares."""
    return group(**{name: values[name] for name in group.model_fields if name in values})


def checked[Group: Settings](kind: type[Group], values: dict[str, Any], where: str) -> Group:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                faults.append(unknown_setting(key, list(kind.model_fields)))
            elif fault["type"] == "missing":
                faults.append(f"{key} is missing")
            else:
                faults.append(f"{key} is {fault['input']!r}: {cause}" if key else cause)
        raise WfilError(f"Correct the settings of {where}:{bullets(faults)}") from None


def unknown_setting(key: str, allowed: list[str]) -> str:
    hint = "".join(f" Did you mean '{close}'?" for close in get_close_matches(key, allowed, n=1))
    return f"Unknown setting '{key}'.{hint} Allowed: {', '.join(sorted(allowed))}."


def require_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise WfilError(f"The device is '{name}'. Choose from auto, cpu, mps, cuda, or a GPU's number as in cuda:1.")


class Network(Settings):
    encoder: str = "resnet50.tv_in1k"
    """The name of any timm model that gives spatial features."""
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
    batch_parts: int = Field(default=1, ge=1)
    """For a GPU with little memory: a batch passes in this many parts, whose gradients add up."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.scale_range[0] > self.scale_range[1]:
            raise ValueError("scale_range: give the smaller zoom first")
        return self


class BaseSettings(Sampling):
    base_epochs: int = Field(default=50, ge=1)
    """Passes over the base images."""
    base_batch: int = Field(default=8, ge=2)
    """Images in a batch. Batch normalisation of the pooled bins needs two."""
    base_rate: Positive = 0.01
    """The first learning rate of the decoder and the head."""
    base_encoder_share: float = Field(default=0.1, ge=0)
    """The encoder's rate as a share of `base_rate`. 0 freezes the encoder."""

    @model_validator(mode="after")
    def _parts_are_even(self) -> Self:
        if self.base_batch % self.batch_parts or self.base_batch < 2 * self.batch_parts:
            raise ValueError(f"batch_parts: divide base_batch ({self.base_batch}) into equal parts of two or more")
        return self
