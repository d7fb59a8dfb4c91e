"""Where, and in which precision, networks run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, get_args

import numpy as np
import torch
from torch import Tensor

from wfil.errors import WfilError
from wfil.model.devices import CPU, cpu_has_bf16, cpu_has_exact_bytes, find_device
from wfil.settings import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}

_seeding = threading.RLock()


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    eight_bit: bool = False
    """Whether large layers that no gradient passes may multiply bytes."""

    @classmethod
    def choose(cls, precision: Precision = "auto", device: str = "auto") -> Self:
        """By default a GPU if there is one, and the narrowest numbers that the hardware multiplies natively."""
        if precision not in get_args(Precision):
            raise WfilError(f"The precision is '{precision}'. Choose from {', '.join(get_args(Precision))}.")
        found = find_device(device)
        eight_bit = precision in ("auto", "int8") and found == CPU and cpu_has_exact_bytes()
        if precision == "int8" and not eight_bit:
            raise WfilError("The precision int8 needs the device cpu, and an x86 processor with VNNI. Choose auto.")
        if precision == "fp32" and found.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # Convolutions would keep only 10 bits.
        return cls(found, DTYPES.get(precision) or _fastest_dtype(found), eight_bit)

    def __str__(self) -> str:
        name = next(name for name, dtype in DTYPES.items() if dtype == self.dtype)
        return f"{self.device} in {name}{' and int8' if self.eight_bit else ''}"

    def autocast(self) -> torch.autocast:
        narrow = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if narrow else None, enabled=narrow)


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else torch.float32
    return torch.bfloat16 if device == CPU and cpu_has_bf16() else torch.float32


def sent_to(device: torch.device, values: np.ndarray | Tensor) -> Tensor:
    """From pinned memory, a copy to a GPU joins its queue, and the host does not wait for that to empty."""
    tensor = torch.as_tensor(values)
    if device.type != "cuda" or not tensor.is_cpu:
        return tensor.to(device)
    with torch.cuda.device(device):  # Each thread has its own current GPU.
        return tensor.pin_memory().to(device, non_blocking=True)


def in_fp32(like: Tensor) -> torch.autocast:
    """Switches autocast off, where bf16's rounding would swamp a small update."""
    return torch.autocast(like.device.type, enabled=False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's modules draw their first weights from its global generator. The caller gets that back as it was."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
