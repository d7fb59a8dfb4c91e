"""Where, and in which precision, networks run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from wfil.settings import Precision

_seeding = threading.RLock()


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, precision: Precision = "auto") -> Self:
        """A GPU if there is one, and bf16 if the hardware multiplies it natively."""
        if torch.cuda.is_available():
            device = torch.device("cuda", torch.cuda.current_device())  # Other threads have another current one.
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            device, native = torch.device("cpu"), bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        narrow = precision == "bf16" or (precision == "auto" and native)
        return cls(device, torch.bfloat16 if narrow else torch.float32)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def in_fp32(like: torch.Tensor) -> torch.autocast:
    """Switches autocast off, where bf16's rounding would swamp a small update."""
    return torch.autocast(like.device.type, enabled=False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's modules draw their first weights from its global generator. The caller gets that back as it was."""
    with _seeding, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
