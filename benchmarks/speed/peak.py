"""How much of the machine's matrix-multiply speed an encoder reaches."""

from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.measure import fastest
from wfil.model.compute import Compute
from wfil.model.tiles import Tiles


def matmul_peak():
    """Operations a second at the default precision: the best over square products of several sizes."""
    compute = Compute.choose()
    sides = (4096, 8192) if compute.device.type == "cuda" else (1024, 2048, 4096)
    squares = (torch.randn(side, side).to(compute.device, compute.dtype) for side in sides)
    return max(2 * len(square) ** 3 / fastest(partial(torch.mm, square, square)) for square in squares)


def encoder_operations(workload):
    model = workload.model()
    # The counter does not see inside the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model.features(Tiles(model, workload.task().dataset.examples("train")[0])[0].inputs)
    return counter.get_total_flops()
