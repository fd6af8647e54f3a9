"""Factors that scale many columns at once: volatility, and sequencing depth."""

import numpy as np
from scipy.special import ndtri

from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.columns import products, running_mean, standardised, unit_columns
from tegraph.series.timeseries import TimeSeries

_BLOCK = 8  # rows summed: volatility lasts longer than this, and ordinary links seldom do
_FEWEST_BLOCKS = 8  # twice the four that the lags of the test use up
_LEAST_SHARE = 0.1  # an effect size, since long data make even a trace significant
# The z needed, by number of blocks. Missed volatility gives false links, so short data need less.
_BLOCK_COUNTS, _SCORES_NEEDED = (80, 250), (2.5, 4)
_SPANS = (3, 6, 12, 25, 50)  # of the running mean, in octaves; the best predictor is taken
_FEWEST_TAXA = 5  # the mean of fewer columns is no common factor
_TAXA_THAT_DILUTE_ONE = 20  # the factor is then a collider of little weight for any pair
_FEWEST_READS = 50  # in a row: tells read counts from spike counts and symbols
_LAGS_OF_A_DRIVER = 5  # each costs a regression on every taxon


def volatility(survey: Survey) -> np.ndarray | None:
    """The log of a running mean of all columns' absolute innovations, if they share volatility.

    That is a z test of the cross-covariance between different columns' absolute innovations, in
    blocks 2 to 4 apart. The result uses only the past, so it cannot be a collider.
    """
    n_blocks = len(survey.rows) // _BLOCK
    if n_blocks < _FEWEST_BLOCKS or len(set(survey.variables.tolist())) < 2:
        return None
    varied = survey.magnitudes(survey.residuals).any(axis=0)
    # A row after a gap has no innovation. Counted, it would shift every column's sizes alike.
    known = survey.with_predecessor()
    sizes = survey.magnitudes(survey.innovations() * known, known)
    sizes *= varied
    blocks = unit_columns(sizes[: n_blocks * _BLOCK].reshape(n_blocks, _BLOCK, -1).sum(axis=1))
    totals, n_live = blocks.sum(axis=1), int(blocks.any(axis=0).sum())
    # Ordinary links tie the sizes of neighbouring blocks together, so one is skipped.
    later, earlier = blocks[4:], blocks[2:-2] + blocks[1:-3] + blocks[:-4]
    across = later.sum(axis=1) @ earlier.sum(axis=1) - products(later, earlier).sum()
    # Correlation between columns within a step raises the null variance.
    together = max(float(sizes.sum(axis=1).var()), n_live)
    by_chance = (3 * n_blocks * (together**2 - n_live)) ** 0.5
    needed = float(np.interp(n_blocks, _BLOCK_COUNTS, _SCORES_NEEDED))
    if across <= max(needed * by_chance, _LEAST_SHARE * (totals @ totals)):
        return None
    live = sizes.any(axis=0)
    pooled = np.abs(unit_columns(survey.innovations())[:, live]).mean(axis=1, keepdims=True)
    pooled[survey.age == 0] = pooled.mean()
    recent = np.log(np.hstack([running_mean(pooled, span) for span in _SPANS]) + 0.05)
    best = int((standardised(recent).T @ np.log(pooled + 0.05)).argmax())
    return recent[:, [best]]


def sequencing_depth(series: TimeSeries) -> np.ndarray | None:
    """The mean of the standardised log counts and its past, if it is a common factor."""
    if len(series.column_names) < _FEWEST_TAXA:
        return None
    head = series.values[:64]
    # Rows that shared a time were averaged, so a few counts may not be whole.
    counted = ~(head < 0).any(axis=0) & ((head % 1 > 0).mean(axis=0) < 0.25)
    counted[list(series.labels)] = False
    if counted.mean() < 0.8 or np.median(np.nansum(head[:, counted], axis=1)) < _FEWEST_READS:
        return None
    counts = series.values[:, counted & (np.mean(series.values > 0, axis=0) >= 0.2)]
    if counts.shape[1] < _FEWEST_TAXA or (counts < 0).any():
        return None
    # The total would follow the commonest taxon; this follows what all have in common.
    logs = standardised(np.log1p(counts))
    depth, n_taxa = logs.mean(axis=1), logs.shape[1]
    # For independent taxa this is 1, with a standard error of √(2 / rows).
    if depth.var() * n_taxa < 1.5 + 6 / len(depth) ** 0.5:
        return None
    rows = np.arange(len(depth))
    columns = [depth[rows - np.minimum(series.age, lag)] * (series.age >= lag) for lag in (1, 2)]
    columns.append(running_mean(depth[:, None], 8)[:, 0])
    # Conditioning on the present would hide a driver of many taxa, and among few, invent links.
    if n_taxa >= _TAXA_THAT_DILUTE_ONE and not _is_driven(depth, columns, logs, series.age):
        columns += [depth, depth**2]
    return np.column_stack(columns)


def _is_driven(
    depth: np.ndarray, past: list[np.ndarray], logs: np.ndarray, age: np.ndarray
) -> bool:
    """Whether a taxon Granger-causes the factor: a significant partial R² of over 0.1."""
    for lag in range(1, _LAGS_OF_A_DRIVER + 1):
        rows = np.flatnonzero(age >= lag)
        if len(rows) < 20:
            break
        known = np.column_stack([np.ones(len(depth)), *past])[rows]
        both = np.column_stack([depth[rows], logs[rows - lag]])
        residuals = unit_columns(both - known @ np.linalg.lstsq(known, both, rcond=None)[0])
        shares = (residuals[:, 0] @ residuals[:, 1:] / len(rows)) ** 2
        by_chance = ndtri(FALSE_ALARMS / 2 / _LAGS_OF_A_DRIVER / len(shares)) ** 2 / len(rows)
        if shares.max() > max(by_chance, 0.1):
            return True
    return False
