"""How estimators that count symbols cut up other columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph.errors import listing
from tegraph.numerics.kinds import Kind


class Binning(NamedTuple):
    """A value has the level of the last edge that it reaches. Levels count from 0."""

    edges: np.ndarray
    levels: np.ndarray
    binned: bool


def binning(column: np.ndarray, kind: Kind, bins: int | None) -> Binning:
    """Quantile bins for measurements, and a level for each symbol. `bins`, if set, cuts those too.

    >>> found = binning(np.array([0, 0, 0, 5, 9, 40, 700, np.nan]), "sparse", 2)
    >>> found.edges.tolist(), found.levels.tolist()
    ([0.0, 5.0, 40.0], [0, 1, 2])
    """
    values, counts = np.unique(column, return_counts=True)
    if np.isnan(values[-1]):
        values, counts = values[:-1], counts[:-1]
    measured = kind in ("real", "sparse") or (bins is not None and kind == "symbol")
    bins = bins or _default_bins(len(column))
    if not measured or np.count_nonzero(values) <= bins:
        return Binning(values, np.arange(len(values)), False)
    # Equal values share the bin of their middle rank; zero means absent, and stands alone.
    counts = np.where(values == 0, 0, counts)
    level = np.floor(bins * (np.cumsum(counts) - counts / 2) / counts.sum())
    level[values == 0] = -1
    first = np.r_[True, np.diff(level) != 0]
    return Binning(values[first], np.unique(level[first], return_inverse=True)[1], True)


def binning_note(
    columns: Sequence, n_samples: int, binned: Sequence[bool], bins: int | None
) -> list[str]:
    """What a result should say, if any column was binned."""
    names = [name for name, cut in zip(columns, binned, strict=True) if cut]
    count = bins or _default_bins(n_samples)
    how = f"Cut into {count} quantile bins, with zero as a level of its own"
    return [f"{how}: {listing(names, most=3)}."] if names else []


def _default_bins(n_samples: int) -> int:
    """Enough for about ten samples in each cell of source, target and past; from 2 to 4.

    >>> _default_bins(200), _default_bins(300), _default_bins(10_000)
    (2, 3, 4)
    """
    return int(np.clip(np.cbrt(n_samples / 10), 2, 4))
