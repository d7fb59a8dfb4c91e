"""The state from which killed training carries on as if it had never stopped."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.amp import GradScaler

from wfil.errors import WfilError, may_pass
from wfil.model.tensors import load_tensors, prefixed, save_tensors
from wfil.progress import log


@dataclass
class Checkpoint:
    path: Path
    every_seconds: float
    _saved_at: float = field(default_factory=time.monotonic)
    _in_use: bool = False
    _stopping: bool = False

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._in_use = True
        try:
            yield
        finally:
            self._in_use = False

    def stop(self) -> None:
        """For a signal's handler. Training saves its iteration first, and any other work ends at once."""
        self._stopping = True
        if not self._in_use:
            raise KeyboardInterrupt

    def is_due(self) -> bool:
        return self._stopping or time.monotonic() - self._saved_at >= self.every_seconds

    def save(self, model: nn.Module, optimiser: torch.optim.Optimizer, scaler: GradScaler, losses: Tensor) -> None:
        """`losses` has one for each iteration done."""
        trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        tensors = {f"model.{name}": tensor for name, tensor in (trained | dict(model.named_buffers())).items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{number}.{name}": tensor for name, tensor in state.items()}
        about = {"done": len(losses), "scaler": scaler.state_dict()}
        save_tensors(self.path, tensors | {"random": torch.get_rng_state(), "losses": losses}, about)
        self._saved_at = time.monotonic()
        if self._stopping:
            raise KeyboardInterrupt

    def restore(self, model: nn.Module, optimiser: torch.optim.Optimizer, scaler: GradScaler, losses: Tensor) -> int:
        """Returns the number of iterations already done, and fills in their `losses`."""
        if not self.path.exists():
            return 0
        try:
            tensors, about = load_tensors(self.path, "Training starts over.")
        except WfilError as error:
            if may_pass(error):
                raise
            log.warning(error)
            return 0
        model.load_state_dict(prefixed(tensors, "model."), strict=False)
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        state = optimiser.state_dict()
        for number, weight in enumerate(weights):
            for name, saved in prefixed(tensors, f"optimiser.{number}.").items():
                # Fused optimisers need each moment laid out in memory as its weight is.
                laid_out = torch.empty_like(weight).copy_(saved) if saved.shape == weight.shape else saved.clone()
                state["state"].setdefault(number, {})[name] = laid_out
        optimiser.load_state_dict(state)
        if about["scaler"]:
            scaler.load_state_dict(about["scaler"])
        torch.set_rng_state(tensors["random"].clone())
        losses[: about["done"]] = tensors["losses"]
        return about["done"]
