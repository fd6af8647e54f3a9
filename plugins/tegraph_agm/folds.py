"""Which rows train each copy of a model, which rows score it, and in what windows."""

from collections.abc import Iterator

import numpy as np

# Blocks are the samples of the t tests: long for near independence, and many for their dof.
_ROWS_PER_BLOCK, _MOST_BLOCKS = 20, 50


class Folds:
    """Blocked cross-validation: blocks of time go to the folds in turn, and are cut into windows.

    A window is what a model runs over in one go: one row, or for a recurrent model a stretch
    that begins with `memory` rows of unscored warm-up. None spans a gap or a trial's edge.

    Attributes
    ----------
    block : ndarray of int, shape (n_rows,)
        Each row's block.
    windows, scored : ndarray, shape (n_windows + 1, n_steps)
        The rows of each window, and which of them count. The last window is empty padding.
    held_out : ndarray of int, shape (n_folds, most windows)
        The windows that score each fold.
    """

    def __init__(
        self, rows: np.ndarray, unbroken: np.ndarray, n_folds: int, memory: int, seed: int
    ) -> None:
        """`unbroken` is, for every row of the series, how many usable rows run up to it."""
        self.n_folds, self.seed = n_folds, seed
        turns = min(len(rows) // _ROWS_PER_BLOCK, _MOST_BLOCKS) // n_folds
        self.n_blocks = max(turns, 2) * n_folds
        self._first_rows = rows[_first_places(unbroken[rows] == 0, self.n_blocks)]
        self.block = np.searchsorted(self._first_rows[1:], np.arange(len(unbroken)), side="right")
        self.windows, self.scored = _windows(rows, self.block[rows], unbroken, memory)

        fold_of = self.block[self.windows[:-1, -1]] % n_folds
        self.held_out = np.full((n_folds, np.bincount(fold_of).max()), len(fold_of))
        for fold, places in enumerate(self.held_out):
            own = np.flatnonzero(fold_of == fold)
            places[: len(own)] = own
        self.n_training = len(fold_of) - (n_folds > 1) * self.held_out.shape[1]

    @property
    def n_steps(self) -> int:
        return self.windows.shape[1]

    def training_rows(self, rows: np.ndarray) -> np.ndarray:
        """Whether each fold trains on each of `rows`. A single fold trains on all."""
        folds = np.arange(self.n_folds)[:, None]
        return (self.block[rows] % self.n_folds != folds) | (self.n_folds == 1)

    def block_sums(self, values: np.ndarray) -> np.ndarray:
        """Sums over each block along the last axis, which is 0 in rows that take no part."""
        return np.add.reduceat(values, self._first_rows, axis=-1, dtype=float)

    def batches(self, size: int, count: int) -> Iterator[np.ndarray]:
        """Without end, the windows (count, fold, size) of the next `count` training steps."""
        rng = np.random.default_rng(self.seed)
        pools = [np.flatnonzero(kept) for kept in self.training_rows(self.windows[:-1, -1])]
        queues = [pool[:0] for pool in pools]
        while True:
            for fold, pool in enumerate(pools):
                while len(queues[fold]) < size * count:
                    queues[fold] = np.concatenate([queues[fold], rng.permutation(pool)])
            yield np.stack([queue[: size * count].reshape(count, size) for queue in queues], 1)
            queues = [queue[size * count :] for queue in queues]


def _first_places(starts_run: np.ndarray, n_blocks: int) -> np.ndarray:
    """Where equal blocks begin, each moved to the start of a trial if one is near."""
    n_rows = len(starts_run)
    cuts = np.arange(1, n_blocks) * n_rows // n_blocks
    if len(starts := np.flatnonzero(starts_run)):
        nearest = starts[np.searchsorted((starts[:-1] + starts[1:]) / 2, cuts)]
        cuts = np.where(np.abs(nearest - cuts) < (n_rows // n_blocks) / 2, nearest, cuts)
    return np.r_[0, cuts]


def _windows(
    rows: np.ndarray, block: np.ndarray, unbroken: np.ndarray, memory: int
) -> tuple[np.ndarray, np.ndarray]:
    if memory:
        # A stretch shares its block and its run. It is cut into equal parts, to waste little.
        run = rows - unbroken[rows]
        begins = np.flatnonzero(np.diff(block, prepend=-1) | np.diff(run, prepend=-1))
        first, end = rows[begins], rows[np.r_[begins[1:], len(rows)] - 1] + 1
        n_parts = -((first - end) // (2 * memory))
        stretch = np.repeat(np.arange(len(first)), n_parts)
        part = np.arange(len(stretch)) - (np.cumsum(n_parts) - n_parts)[stretch]
        edges = (end - first)[stretch] * np.stack([part, part + 1]) // n_parts[stretch]
        first, end = first[stretch] + edges
    else:
        first, end = rows, rows + 1
    warm_from = first - np.minimum(unbroken[first], memory)
    windows = warm_from[:, None] + np.arange((end - warm_from).max())
    scored = (windows >= first[:, None]) & (windows < end[:, None])
    windows = np.minimum(windows, end[:, None] - 1)
    return np.vstack([windows, windows[:1]]), np.vstack([scored, np.zeros_like(scored[:1])])
