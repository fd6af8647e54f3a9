"""Linear algebra that NumPy lacks."""

import numpy as np

_LARGEST_BLOCK = 64


def inverse_lower(factor: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangular matrix, or of each in a stack.

    Use it in place of `numpy.linalg.inv` and `solve`. On a large matrix those overflow the stack
    that a running Java machine leaves to the main thread, and the process dies.

    >>> factor = np.tril(np.ones((150, 150)))
    >>> np.allclose(inverse_lower(factor) @ factor, np.eye(150))
    True
    """
    if factor.shape[-1] <= _LARGEST_BLOCK:
        return np.linalg.inv(factor)
    half, inverse = factor.shape[-1] // 2, np.zeros_like(factor)
    inverse[..., :half, :half] = first = inverse_lower(factor[..., :half, :half])
    inverse[..., half:, half:] = last = inverse_lower(factor[..., half:, half:])
    inverse[..., half:, :half] = -last @ factor[..., half:, :half] @ first
    return inverse


def orthonormal(columns: np.ndarray, least: float = 0) -> np.ndarray:
    """A basis of the space that `columns` span, beyond rounding and a sum of squares of `least`."""
    variances, axes = np.linalg.eigh(columns.T @ columns)
    kept = variances > max(1e-10 * variances.max(initial=0), least)
    return columns @ (axes[:, kept] / variances[kept] ** 0.5)
