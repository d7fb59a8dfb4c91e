"""Where, and in which precision, networks run."""

from dataclasses import dataclass
from typing import Self

import torch

from wfil.recipes import Precision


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
            device, native = torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()
        narrow = precision == "bf16" or (precision == "auto" and native)
        return cls(device, torch.bfloat16 if narrow else torch.float32)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def in_fp32(like: torch.Tensor) -> torch.autocast:
    """Switches autocast off, where bf16's rounding would swamp a small update."""
    return torch.autocast(like.device.type, enabled=False)
