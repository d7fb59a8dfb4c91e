"""δ, the share of a layer's update that is merged, from its rank r and the change Δr. `merge_rule` names one.

Settings are checked against this table before any job starts, so it imports no torch.
"""

from collections.abc import Callable

RULES: dict[str, Callable[[int, int], float]] = {
    "scaled": lambda rank, rank_change: 1 / (1 + rank_change),
    "full": lambda rank, rank_change: 1.0,
}
