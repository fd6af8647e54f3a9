"""What sources add to a linear regression, from second moments alone."""

from typing import NamedTuple

import numpy as np

from tegraph.numerics.algebra import inverse_lower
from tegraph_gaussian.conditioning import CLEAR, FLOOR, Conditioning
from tegraph_gaussian.gram import Gram


class Gain(NamedTuple):
    """The information that each of a batch of sources adds, with what its null depends on.

    Ranks count the columns that are not constant or implied by others. `dof` is the residual
    degrees of freedom without the source, and `exact` marks a source that leaves no noise.
    """

    nats: np.ndarray
    source_rank: np.ndarray
    target_rank: np.ndarray
    dof: np.ndarray
    n_samples: np.ndarray
    exact: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "Gain":
        return cls(*np.empty((len(cls._fields), size)))

    @classmethod
    def joined(cls, parts: list[tuple[np.ndarray, "Gain"]], size: int) -> "Gain":
        """From parts, each with its places in the whole."""
        fields = np.empty((len(cls._fields), size))
        for places, part in parts:
            fields[:, places] = part
        return cls(*fields)


class Regression:
    """The regression of the `target` columns of a Gram matrix on its `given` columns."""

    def __init__(
        self,
        gram: Gram,
        target: np.ndarray,
        given: np.ndarray,
        n_samples: int,
        conditioning: Conditioning | None = None,
    ) -> None:
        self.gram, self.target, self.given, self.n_samples = gram, target, given, n_samples
        self.conditioning = conditioning or Conditioning.of(gram.block(given, given))
        self.fitted = self.conditioning.whitener @ gram.block(target, given).T
        self.residual = gram.block(target, target) - self.fitted.T @ self.fitted
        self.dof = n_samples - self.conditioning.rank

    def adding(self, sources: np.ndarray) -> Gain:
        """The gain from each row of `sources`, which lists columns outside `given`."""
        columns = sources.ravel()
        whitened = self.conditioning.whitener @ self.gram.block(self.given, columns)
        cross = self.gram.block(self.target, columns) - self.fitted.T @ whitened
        whitened = whitened.reshape(-1, *sources.shape)
        own = self.gram.within(sources)
        own -= np.einsum("kbi,kbj->bij", whitened, whitened)
        cross = cross.T.reshape(*sources.shape, -1)
        return gain_from_adding(own, cross, self.residual[None], self.dof, self.n_samples)

    def removing(self, places: np.ndarray) -> Gain:
        """The gain from each row of `places`, which lists positions within `given`."""
        columns = self.conditioning.whitener.take(places.T, axis=1)
        precision = np.einsum("kib,kjb->bij", columns, columns, optimize=places.shape[1] > 8)
        slopes = (self.conditioning.whitener.T @ self.fitted)[places]
        explained, rank = _quadratic_form(precision, slopes, 0, 1 / FLOOR)
        full = self.residual[None]
        return _gain(full + explained, full, rank, self.dof + rank, self.n_samples)


def gain_from_adding(
    own: np.ndarray,
    cross: np.ndarray,
    residual: np.ndarray,
    dof: int | np.ndarray,
    n_samples: int | np.ndarray,
) -> Gain:
    """From the conditional covariances of source, source with target, and target."""
    explained, rank = _quadratic_form(own, cross, FLOOR, np.inf)
    return _gain(residual, residual - explained, rank, dof, n_samples)


def _quadratic_form(
    matrix: np.ndarray, vectors: np.ndarray, least: float, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """``vectors.T @ inv(matrix) @ vectors`` over the eigenvalues in range, and their number."""
    if matrix.shape[1] == 1:
        values = matrix[:, 0]
    elif matrix.max() < 1 / CLEAR and (factor := _clear_factor(matrix)) is not None:
        values, vectors = np.ones(matrix.shape[:2]), inverse_lower(factor) @ vectors
    else:
        values, axes = np.linalg.eigh(matrix)
        vectors = axes.swapaxes(1, 2) @ vectors
    kept = (values > least) & (values < most)
    scaled = vectors / np.where(kept, values, np.inf)[:, :, None]
    if vectors.shape[1:] == (1, 1):
        return scaled * vectors, kept[:, 0]
    return scaled.swapaxes(1, 2) @ vectors, kept.sum(axis=1)


def _gain(
    reduced: np.ndarray,
    full: np.ndarray,
    source_rank: np.ndarray,
    dof: int | np.ndarray,
    n_samples: int | np.ndarray,
) -> Gain:
    gain = Gain.empty(len(source_rank))
    gain.source_rank[:], gain.dof[:], gain.n_samples[:] = source_rank, dof, n_samples
    before, after = _variances(reduced), _variances(full)
    gain.target_rank[:] = _summed(before > FLOOR)
    gain.exact[:] = _summed(after > FLOOR) < gain.target_rank
    np.maximum(_summed(np.log(before / after)) / 2, 0, out=gain.nats)
    return gain


def _summed(rows: np.ndarray) -> np.ndarray:
    """NumPy is slow to sum over an axis of length 1."""
    return rows[:, 0] if rows.shape[1] == 1 else rows.sum(axis=1)


def _variances(covariances: np.ndarray) -> np.ndarray:
    """Variances along independent directions, whose product is the determinant."""
    if covariances.shape[1] == 1:
        return np.maximum(covariances[:, 0], FLOOR)
    if (factor := _clear_factor(covariances)) is not None:
        return factor.diagonal(axis1=1, axis2=2) ** 2
    return np.maximum(np.linalg.eigvalsh(covariances), FLOOR)


def _clear_factor(matrices: np.ndarray) -> np.ndarray | None:
    """Cholesky factors, which cost a tenth of eigenvalues, unless a rank is in doubt."""
    try:
        factor = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return None
    return factor if factor.diagonal(axis1=1, axis2=2).min() ** 2 > CLEAR else None
