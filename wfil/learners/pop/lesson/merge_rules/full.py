"""Plain LoRA's rule: the whole update is merged."""


def scale(rank: int, rank_change: int) -> float:
    return 1.0
