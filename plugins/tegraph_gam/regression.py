"""Least squares from a Gram matrix, in which columns may repeat or be constant."""

import numpy as np

from tegraph.numerics.algebra import inverse_lower

#: Relative to a column's own sum of squares, less than this is rounding.
ROUNDING = 1e-10


def whitener(gram: np.ndarray) -> np.ndarray:
    """W such that ``W.T @ W`` inverts `gram`, with a ridge at the level of rounding."""
    ridged = gram.copy()
    ridged.flat[:: len(gram) + 1] += ROUNDING * (gram.trace() / len(gram) + 1e-30)
    return inverse_lower(np.linalg.cholesky(ridged))


def solved(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    half = whitener(gram)
    return half.T @ (half @ right)


def forward_selection(
    gram: np.ndarray,
    scores: np.ndarray,
    n_fixed: int,
    *,
    entry: float,
    most: int,
    spread: tuple[float, int] | None = None,
) -> np.ndarray:
    """The first `n_fixed` columns, and up to `most` more whose χ² on entering exceeds `entry`.

    `scores` are the columns' products with the response. Its variance is 1, or is estimated from
    a `spread`: its sum of squares, and the number of rows.
    """
    chosen = list(range(n_fixed))
    half = whitener(gram[:n_fixed, :n_fixed])
    most = min(most, len(gram) - n_fixed)
    # The rows of a Cholesky factor, over the columns still on offer, grow with each choice.
    factor = np.empty((n_fixed + most, len(gram) - n_fixed))
    factor[:n_fixed], along = half @ gram[:n_fixed, n_fixed:], half @ scores[:n_fixed]
    squares, explained = gram.diagonal()[n_fixed:], along @ along
    scores, least = scores[n_fixed:] - along @ factor[:n_fixed], 1e-6 * squares + 1e-12
    squares = squares - (factor[:n_fixed] ** 2).sum(axis=0)
    for step in range(n_fixed, n_fixed + most):
        gains = scores**2 / np.where(squares > least, squares, np.inf)
        best, noise = int(gains.argmax()), 1.0
        if spread:
            unexplained = max(spread[0] - explained - gains[best], ROUNDING * spread[0])
            noise = unexplained / max(spread[1] - step - 1, 1)
        if not gains[best] > entry * noise:
            break
        chosen.append(n_fixed + best)
        explained, pivot = explained + gains[best], squares[best] ** 0.5
        factor[step] = (gram[chosen[-1], n_fixed:] - factor[:step, best] @ factor[:step]) / pivot
        scores, squares = scores - scores[best] / pivot * factor[step], squares - factor[step] ** 2
    return np.array(chosen)
