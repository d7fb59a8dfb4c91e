"""ResNets, dilated as POP has them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

from torch import nn

from wfil.model.byte_convs import to_byte_convs
from wfil.model.compute import Compute
from wfil.model.encoders.encoder import Encoder


class DilatedResNet(Encoder):
    timm_class = "ResNet"
    timm_options: ClassVar = {"output_stride": 8}
    corners_aligned = True

    def __init__(self, network: Any) -> None:
        layers = [network.layer1, network.layer2, network.layer3, network.layer4]
        # timm gives a layer's first block the dilation of the layer before it. POP dilates all blocks alike.
        for layer, dilation in zip(layers[2:], (2, 4), strict=True):
            for conv in layer.modules():
                if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
                    conv.dilation = conv.padding = (dilation, dilation)
        stem = nn.Sequential(network.conv1, network.bn1, network.act1, network.maxpool)
        super().__init__(network, [stem, *(block for layer in layers for block in layer)])

    def scaled_layers(self) -> Iterator[tuple[nn.Module, nn.Module]]:
        leaves = (module for module in self.modules() if not list(module.children()))
        return ((a, b) for a, b in pairwise(leaves) if isinstance(a, nn.Conv2d) and type(b) is nn.BatchNorm2d)

    def tune(self, compute: Compute, fixed_stages: int) -> None:
        super().tune(compute, fixed_stages)
        if compute.eight_bit:
            for block in self.stages[:fixed_stages]:
                to_byte_convs(block, compute.dtype)
