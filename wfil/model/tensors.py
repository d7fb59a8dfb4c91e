"""Files of tensors with a JSON description. They are safetensors, so opening one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from wfil.errors import WfilError
from wfil.files import write_bytes


def save_tensors(path: Path, tensors: Mapping[str, Tensor], about: Any = None, durable: bool = True) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(packed, {"wfil": json.dumps(about)}), durable)


def load_tensors(path: Path, remedy: str, only: str | None = None) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            names = [only] if only else file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads((file.metadata() or {})["wfil"])
    except OSError:
        raise WfilError(f"{path} is missing or cannot be read. {remedy}") from None
    except SafetensorError, KeyError, json.JSONDecodeError:
        raise WfilError(f"{path} is damaged, or was not written by wfil. {remedy}") from None


def assign(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Replaces the named weights, whatever their shapes: heads grow as they learn."""
    for name, tensor in tensors.items():
        path, _, leaf = name.rpartition(".")
        owner = module.get_submodule(path)
        is_parameter = isinstance(getattr(owner, leaf), nn.Parameter)
        setattr(owner, leaf, nn.Parameter(tensor.clone()) if is_parameter else tensor.clone())


def prefixed(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
