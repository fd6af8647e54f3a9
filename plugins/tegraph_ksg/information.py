"""Local conditional mutual information from neighbour counts (Frenzel and Pompe 2007)."""

import numpy as np
from scipy.special import digamma

from tegraph.contracts import standardised
from tegraph_ksg.tree import Tree

# Distances that differ by less than this share are equal: 0.3 - 0.2 is not 0.2 - 0.1 in floats.
_TIE_TOLERANCE = 1e-6


def local_information(
    source: np.ndarray,
    target: np.ndarray,
    given: np.ndarray,
    k: int,
    times: np.ndarray,
    window: int,
) -> np.ndarray:
    """Each sample's term of Kraskov's first estimator, extended to tied distances.

    In each space, points are counted within the distance of the k-th neighbour. Kraskov adds one
    to the count inside that ball. Where points lie on its surface, they all take the place of
    that one, which without ties comes to the same. At a distance of 0 the ball has no surface,
    and the estimate is that of a table of counts, with the sample itself counted.
    """
    x, y, z = (_varying(values) for values in (source, target, given))
    if not len(x) or not len(y):
        return np.zeros(len(times))
    # A constant stands in for no conditions, since every point is then within reach.
    z = z if len(z) else np.zeros((1, len(times)))
    spaces = (x, y, z), (x, z), (y, z), (z,)
    joint, *marginals = (Tree(np.vstack(parts), times, window) for parts in spaces)

    radii = joint.nearest(k)[0][:, -1]
    tied = any((np.diff(np.sort(role, axis=1)) == 0).any() for role in (x, y, z))
    inner = radii * (1 - _TIE_TOLERANCE) if tied else np.nextafter(radii, 0)

    def log_count(tree: Tree) -> np.ndarray:
        counts = tree.count(inner) + 1
        if tied:
            counts = np.maximum(counts, tree.count(radii * (1 + _TIE_TOLERANCE)))
        return digamma(counts)

    xz, yz, only_z = map(log_count, marginals)
    return (log_count(joint) if tied else digamma(k)) + only_z - xz - yz


def _varying(values: np.ndarray) -> np.ndarray:
    """The columns that vary, with unit variance, as rows."""
    columns = standardised(values).T
    return np.ascontiguousarray(columns[columns.any(axis=1)])
