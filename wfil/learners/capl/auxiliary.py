"""CAPL's second head, which helps to train a convolutional encoder and is then dropped."""

from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn

from wfil.learners.capl.dropout import ChannelDropout
from wfil.model.cells import cosine_logits, unit
from wfil.model.compute import in_fp32
from wfil.model.encoders import Encoder
from wfil.training.batches import Sample, each_through
from wfil.training.decoded import DecodedBatch

WIDTH = 256


class Auxiliary(nn.Module):
    def __init__(self, depth: int, width: int, classes: int) -> None:
        super().__init__()
        self.depth, self.prototypes = depth, nn.Parameter(unit(torch.randn(classes, WIDTH)))
        first = [nn.Conv2d(width, WIDTH, 3, padding=1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU()]
        self.decoder = nn.Sequential(*first, ChannelDropout(), nn.Conv2d(WIDTH, WIDTH, 1))

    @classmethod
    @torch.no_grad()
    def for_encoder(cls, encoder: Encoder, classes: int) -> Self | None:
        """It reads the last maps that are narrower than the output: a ResNet's third stage. A ViT has none."""
        values, found = torch.zeros(1, 3, *[32 * encoder.size_multiple] * 2), None
        for depth in range(1, len(encoder.stages)):
            values = encoder(values, depth - 1, depth)
            if values.ndim == 4 and values.shape[1] < encoder.width:
                found = (depth, values.shape[1])
        return cls(*found, classes) if found else None

    def forward(self, encoder: Encoder, samples: list[Sample]) -> tuple[list[Sample], Tensor]:
        """The samples after the stages that it reads, so that those run once, and its loss."""
        maps = each_through(samples, lambda inputs: encoder(inputs.values, inputs.depth, self.depth), nn.Identity())
        samples = [
            replace(sample, inputs=replace(sample.inputs, values=values[None], depth=self.depth))
            for sample, values in zip(samples, maps, strict=True)
        ]
        batch = DecodedBatch(samples, lambda inputs: inputs.values, self.decoder)
        with in_fp32(self.prototypes):
            logits = (cosine_logits(unit(image.features), self.prototypes) for image in batch.images)
            return samples, batch.cross_entropy(logits)
