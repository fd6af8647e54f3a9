"""Pairs of neighbours in the conditions, weighed once by the target and met by any source."""

from collections.abc import Callable

import numpy as np

from tegraph.contracts import standardised
from tegraph.numerics.columns import midranks
from tegraph_ksg import kernels
from tegraph_ksg.smoothing import Smoother, arcsinh_scaled, scaled, typical_size
from tegraph_ksg.tree import Tree, neighbourly_order

# More neighbours give more power, and time grows with their number.
LEAST_REACH, _FULL_REACH = 32, 256
_MOST_PAIRS = 2**22
# Enough cosines to tell a distribution's location, spread, skew and two modes.
_N_WAVES = 6
# A wider pool loses more of the dependence on the conditions, and a narrower one loses power.
_POOL_SIZE = 10

_FAR = 1e6
# Small, so that the linear part adds little variance where the link is not linear.
_STRAIGHT_WEIGHT = 0.3
#: Under the null, the evidence has a tail at least as long as that of its chi-square part.
LEAST_TAIL_SCALE = 2 * _STRAIGHT_WEIGHT


class Neighbourhood:
    """Evidence that neighbours which are alike in a source are alike in the target too.

    Attributes
    ----------
    order : ndarray
        The samples, arranged so that each one's neighbours follow it. Sources come in this order.
    """

    def __init__(
        self,
        target: np.ndarray,
        given: np.ndarray,
        nuisance: np.ndarray,
        times: np.ndarray,
        window: int,
        rng: np.random.Generator,
    ) -> None:
        size = len(target)
        # Shuffling first keeps tied samples from being paired with their neighbours in time.
        self.order = rng.permutation(size)
        if given.shape[1]:
            self.order = self.order[neighbourly_order(arcsinh_scaled(given[self.order]).T.copy())]
        target = standardised(target[self.order])
        waves = _waves(target)
        self._smoother = Smoother(given[self.order], nuisance[self.order], target, rng)
        errors = self._smoother.residuals(target)
        self._fitted = target - errors
        self._noise = typical_size(errors)

        level = _bounded(scaled(errors))
        shapes = np.hstack([0.85 * level, 0.7 * standardised(np.abs(level)), waves])
        features = self._smoother.residuals(shapes).astype(np.float32)
        self._straight = features[:, : target.shape[1]]
        self.reach = int(np.clip(_MOST_PAIRS // size, LEAST_REACH, _FULL_REACH))
        places = np.array(self._smoother.places.T, np.float32, order="C")
        self._weights = kernels.pair_weights(
            features.T.copy(), places, times[self.order], window, self.reach
        )

    def evidence(self, sources: np.ndarray, reach: int | None = None) -> np.ndarray:
        """About standard normal for each null source. `sources` is (sample, source, column)."""
        size, n_sources, width = sources.shape
        errors = scaled(self._smoother.sharp_residuals(sources.reshape(size, -1)))
        # Neighbours are few among all pairs, so a straight line through all finds weaker links.
        level = _bounded(errors)
        squares = (level.T @ self._straight) ** 2 / ((level**2).T @ self._straight**2 + 1e-6)
        straight = (squares - 1).reshape(n_sources, -1)
        columns = np.ascontiguousarray(errors.T * np.float32(width**-0.5))
        near = kernels.agreements(
            columns.reshape(n_sources, width, size), self._weights, reach or self.reach
        )
        return near + _STRAIGHT_WEIGHT * straight.sum(axis=1) / straight.shape[1] ** 0.5

    def surrogates(
        self, source: np.ndarray, blocks: np.ndarray | None, rng: np.random.Generator
    ) -> Callable[[int], np.ndarray]:
        """A maker of sources that depend on the conditions alone (Runge 2018).

        Each sample takes the residual of a close neighbour. What decides closeness most is
        whatever the conditions do to source and target, since only that can mislead.
        """
        size, errors = len(source), self._smoother.sharp_residuals(source)
        noise = typical_size(errors)
        effects = [(source - errors) / (noise + 0.01), self._fitted / (self._noise + 0.01)]
        places = np.hstack([self._smoother.places, *(e[:, :2] for e in effects)])
        places += rng.normal(scale=1e-6, size=places.shape)  # picks among ties at random
        labels = np.zeros(size) if blocks is None else blocks
        places = np.vstack([places.T, _FAR * labels])
        own = np.arange(size)
        # Without the sample itself in its pool, the source would not be one among its surrogates.
        pools = np.column_stack([own, Tree(places, own, 0).nearest(_POOL_SIZE - 1)[1]])
        pools = rng.permuted(
            np.where(labels[pools] == labels[:, None], pools, own[:, None]), axis=1
        )
        fitted = (source - errors).astype(np.float32)[:, None]

        def make(count: int) -> np.ndarray:
            visits = rng.permutation(size)
            firsts = rng.integers(_POOL_SIZE, size=(count, size), dtype=np.uint8)
            return (
                fitted
                + errors[np.array([kernels.local_permutation(pools, visits, f) for f in firsts]).T]
            )

        return make


def _waves(target: np.ndarray) -> np.ndarray:
    """Cosines of each column's ranks, whose means given the conditions fix its distribution."""
    angles = np.pi * midranks(target)
    return np.cos(angles[:, :, None] * np.arange(1, _N_WAVES + 1)).reshape(len(target), -1)


def _bounded(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -3, 3)
