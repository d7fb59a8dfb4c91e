"""The paper's rule: the more an update changes a layer's rank, the less of it is merged."""


def scale(rank: int, rank_change: int) -> float:
    return 1 / (1 + rank_change)
