"""The thresholded rank of a weight, and its leading singular directions.

Both come from the eigenvalues of the smaller Gram matrix, which is many times faster than a full SVD. Squaring loses
only the small singular values, and the threshold drops those anyway.
"""

import torch
from torch import Tensor


def _gram(matrix: Tensor) -> Tensor:
    matrix = matrix.double()
    return matrix @ matrix.T if matrix.shape[0] <= matrix.shape[1] else matrix.T @ matrix


def _count(squares: Tensor, threshold: float) -> int:
    return int(((squares >= threshold**2 * squares.max()) & (squares > 0)).sum())


def rank(weight: Tensor, threshold: float) -> int:
    """r: the number of singular values that are at least τ·σ₁. A conv counts as out × in·kh·kw."""
    return _count(torch.linalg.eigvalsh(_gram(weight.flatten(1))), threshold)


def factorise(weight: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """B₀ = U_r √S_r and A₀ = √S_r V_rᵀ."""
    matrix = weight.flatten(1).double()
    if matrix.shape[0] > matrix.shape[1]:
        right, left = factorise(matrix.T, threshold)
        return left.T.contiguous(), right.T.contiguous()
    squares, vectors = torch.linalg.eigh(_gram(matrix))
    dropped = len(squares) - _count(squares, threshold)  # eigh puts the smallest first.
    u, root_s = vectors[:, dropped:], squares[dropped:] ** 0.25
    return (u * root_s).float().contiguous(), (u.T @ matrix / root_s[:, None]).float()
