"""A quick measure of this computer's speed."""

import time

import torch

from wfil.model.compute import Compute
from wfil.model.devices import CPU
from wfil.model.encoders import create_encoder
from wfil.model.parallel import limit_this_thread

WITH_HEAD = 1.5  # A whole model's cost, against its encoder's.


@torch.no_grad()
def hours_on_cpu(encoder_name: str, device: str, pixels: float, cores: int) -> float | None:
    """For forward passes over this many pixels. None if there is a GPU."""
    if (compute := Compute.choose(device=device)).device != CPU:
        return None
    limit_this_thread(cores)
    encoder = create_encoder(encoder_name)
    side = 256 // encoder.size_multiple * encoder.size_multiple
    for _ in range(2):  # The first pass warms up.
        started = time.perf_counter()
        with compute.autocast():
            encoder(torch.zeros(1, 3, side, side).contiguous(memory_format=torch.channels_last))
    return WITH_HEAD * (time.perf_counter() - started) * pixels / side**2 / 3600
