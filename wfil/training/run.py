"""How learning runs, as opposed to what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from wfil.data.examples import Example
from wfil.model.cache import NO_CACHE, Cache
from wfil.model.compute import Compute
from wfil.training.checkpoint import Checkpoint

MIN_TO_HOLD_OUT = 3  # Examples of a class.


@dataclass(frozen=True)
class Run:
    compute: Compute = field(default_factory=Compute.choose)
    seed: int = 0
    cache: Cache = NO_CACHE
    checkpoint: Checkpoint | None = None
    held_out: Callable[[Example, np.ndarray], None] | None = None
    """If given, a learner that can do so cheaply passes it examples with labels predicted without their help."""
    losses: list[list[float]] = field(default_factory=list, compare=False)
    """Each network that is trained adds its loss at every iteration."""
