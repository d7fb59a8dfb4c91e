"""Which device to use, and what it can do. A GPU that torch cannot use is an error, never a silent run on the CPU."""

import os
import re
from functools import cache
from pathlib import Path

import torch

from wfil.errors import WfilError
from wfil.settings import require_device_name

CPU = torch.device("cpu")
NVIDIA_DRIVER = Path("/proc/driver/nvidia")
BEFORE_BF16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
OLD_WHEEL, NEW_WHEEL = "cu126", "cu132"  # The first also serves CUDA 12 drivers, and GPUs from before Turing.


def find_device(name: str = "auto") -> torch.device:
    require_device_name(name)
    if name == "auto":
        name = "cuda" if _has_nvidia_gpu() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name == "mps" and not torch.backends.mps.is_available():
        raise WfilError("The device mps needs a Mac with Apple silicon. Choose the device auto or cpu.")
    return _working_gpu(name) if name.startswith("cuda") else torch.device(name)


def _has_nvidia_gpu() -> bool:
    """torch counts GPUs even where their driver is too old for it. A build without CUDA counts none."""
    return torch.cuda.device_count() > 0 or ("SLURM_JOB_GPUS" in os.environ and NVIDIA_DRIVER.exists())


def _working_gpu(name: str) -> torch.device:
    if not _has_nvidia_gpu():
        raise WfilError(
            "torch sees no NVIDIA GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or choose the device cpu."
        )
    if not torch.cuda.is_available():
        cause = f"needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "was built without CUDA"
        raise _wrong_wheel(f"There is a GPU, but this torch {cause}.", OLD_WHEEL)
    # The number is spelt out, since other threads have another current GPU.
    number = int(name.partition(":")[2] or torch.cuda.current_device())
    if number >= (count := torch.cuda.device_count()):
        raise WfilError(f"There is no device {name}. Choose one from cuda:0 to cuda:{count - 1}.")
    capability = torch.cuda.get_device_capability(number)
    if torch.version.cuda and not any(_runs_on(build, capability) for build in torch.cuda.get_arch_list()):
        cause = f"This torch has no kernels for the {torch.cuda.get_device_name(number)}."
        raise _wrong_wheel(cause, OLD_WHEEL if capability < (7, 5) else NEW_WHEEL)
    return torch.device("cuda", number)


def _runs_on(build: str, capability: tuple[int, int]) -> bool:
    """Machine code, such as sm_80, runs on later GPUs of its generation, and PTX, such as compute_80, on all later."""
    built_for = divmod(int(re.sub(r"\D", "", build)), 10)
    return built_for <= capability and (build.startswith("compute") or built_for[0] == capability[0])


def _wrong_wheel(cause: str, wheel: str) -> WfilError:
    return WfilError(
        f"{cause} Install a build that fits:\n"
        f"  pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/{wheel}\n"
        "Or use the CPU, with --device cpu for a command and --config device=cpu for the workflow."
    )


def cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))


def cpu_has_bf16() -> bool:
    """oneDNN's own variable can forbid it, and torch would then emulate it slowly."""
    return cpu_has("avx512_bf16") and os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() not in BEFORE_BF16


def cpu_has_onednn() -> bool:
    return cpu_has("avx2") and torch.backends.mkldnn.is_available()


@cache
def cpu_has_exact_bytes() -> bool:
    """Without VNNI, products of bytes overflow 16 bits. Trying one also notices if ONEDNN_MAX_CPU_ISA forbids VNNI."""
    if not cpu_has_onednn():
        return False
    inputs, weights = torch.full((16, 64), 255, dtype=torch.uint8), torch.full((16, 64), 127, dtype=torch.int8)
    weight = (torch.ops.onednn.qlinear_prepack(weights, None), torch.ones(16), torch.zeros(16, dtype=torch.long))
    found = torch.ops.onednn.qlinear_pointwise(inputs, 1.0, 0, *weight, None, 1.0, 0, torch.float32, "none", [], "")
    return bool((found == 64 * 255 * 127).all())
