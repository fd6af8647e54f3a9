"""Steps at which the baseline jumps, found by moving sums that set their own scale."""

import numpy as np
from scipy.special import chdtri, ndtri

from tegraph.adjusting.survey import FALSE_ALARMS, Survey

# The widest windows leave enough of them for their scale to be measured.
_WIDTHS, _FEWEST_WINDOWS = (4, 16, 64, 256), 12
_SHORT = 512  # only shorter series need the narrowest, which cost the most
_MOST_JUMPS = 64
_MOST_COLUMNS, _MOST_CELLS = 128, 2**21  # bounds on time: longer series are averaged in blocks
# Changes this soon after one in a noiseless column, such as a stimulus, are its effect.
_REACH_OF_AN_INPUT = 16


def jumps(survey: Survey) -> np.ndarray:
    """The first row of each new level, in one column or in many.

    A jump is a difference between the means of two adjacent windows that is far beyond its usual
    size. It has to last through the next window on each side, which a passing event does not.
    """
    values = survey.residuals[:, :: survey.residuals.shape[1] // _MOST_COLUMNS + 1]
    block = -(-values.size // _MOST_CELLS)
    n_blocks, found = len(values) // block, list[tuple[float, int, int]]()
    coarse = values[: n_blocks * block].reshape(n_blocks, block, -1).mean(axis=1)
    totals = np.cumsum(np.vstack([coarse[:1] * 0, coarse]).T, axis=1, dtype=float)
    trial = survey.trial[::block][:n_blocks]
    for width in (
        width for width in _WIDTHS if 4 * (n_blocks > _SHORT) < width <= n_blocks / _FEWEST_WINDOWS
    ):
        for height, place, scales in _peaks(totals, trial, width):
            reach = width * block
            found.append((height, _located(values, place * block, reach, scales), reach))
    kept: list[int] = []
    # Narrow windows place a jump best, and tell two apart.
    for _, row, reach in sorted(found, key=lambda own: (own[2], -own[0])):
        if all(abs(row - other) > reach for other in kept):
            kept.append(row)
    if not kept or len(kept) > _MOST_JUMPS or _follow_an_input(survey, kept):
        return np.zeros(0, dtype=int)
    return np.sort(kept)


def broken_line(survey: Survey, places: np.ndarray) -> np.ndarray:
    """Columns that give each stretch between jumps its own level and slope."""
    starts = np.r_[places, np.unique(survey.starts[survey.trial[places]])]
    survey.check_room(len(places) + len(starts))
    since = survey.step[:, None] - survey.step[starts]
    later = (since >= 0) & (survey.trial[:, None] == survey.trial[starts])
    return np.hstack([later[:, : len(places)], later * since / len(since)])


def _peaks(
    totals: np.ndarray, trial: np.ndarray, width: int
) -> list[tuple[float, int, np.ndarray]]:
    """(height, place, each column's weight), from cumulative sums shaped (column, row)."""
    stride = max(width // 4, 1)
    edges, hop = totals[:, ::stride], width // stride
    sums = (edges[:, hop:] - edges[:, :-hop]).astype(np.float32)
    near = sums[:, 2 * hop : -hop] - sums[:, hop : -2 * hop]
    places = (np.arange(near.shape[1]) + 2 * hop) * stride
    inside = trial[places - 2 * width] == trial[places + 2 * width - 1]
    if np.count_nonzero(inside) < (_FEWEST_WINDOWS - 4) * hop:
        return []
    sample = near[:, inside][:, :: np.count_nonzero(inside) // 1024 + 1]
    n_windows = np.count_nonzero(inside) / hop
    centres = np.median(sample, axis=1, keepdims=True)
    spreads = np.median(np.abs(sample - centres), axis=1, keepdims=True) / ndtri(0.75)
    # A scale from few windows is uncertain. A column that is mostly constant has none.
    scales = np.where(spreads > 1e-3, 1 / (spreads * (1 + 6 / n_windows) + 1e-9), 0)
    chance = FALSE_ALARMS / len(_WIDTHS) / n_windows / 4
    alone = -ndtri(chance / 2 / len(near))
    near = (near - centres) * scales * inside

    # Correlated columns give their sum of squares a longer tail: Satterthwaite's, or that of their
    # first principal component.
    bounded = near[:, inside][:, :: np.count_nonzero(inside) // 1024 + 1].clip(-3, 3)
    sizes = np.linalg.eigvalsh(bounded @ bounded.T / bounded.shape[1]) + 1e-9
    sizes *= max(len(sizes) / sizes.sum(), 1)
    dof = sizes.sum() ** 2 / (sizes @ sizes)
    together = max(
        sizes.sum() / dof * chdtri(dof, chance), sizes[:-1].sum() + sizes[-1] * chdtri(1, chance)
    )
    first = np.maximum(np.abs(near).max(axis=0) / alone, (near**2).sum(axis=0) / together)
    peaks = []
    for at in np.argsort(-first)[: np.count_nonzero(first > 1)].tolist():
        if first[at] < first[max(at - hop, 0) : at + hop + 1].max():
            continue
        far = ((sums[:, at + 3 * hop] - sums[:, at]) - 3 * centres[:, 0]) * scales[:, 0]
        own = near[:, at]
        # A jump is as large from further off. A slope is larger, and a passing event is smaller.
        if 0.6 < far @ own**3 / (own**4).sum() < 1.6:
            peaks.append((float(first[at]), int(places[at]), scales[:, 0] * own))
    return peaks


def _located(values: np.ndarray, row: int, reach: int, weights: np.ndarray) -> int:
    """The least-squares change point near `row`, along the jump's own direction."""
    line = values[row - reach : row + reach] @ weights
    before = np.arange(1, len(line))
    sums = np.cumsum(line - line.mean())[:-1]
    return row - reach + 1 + int((sums**2 / before / (len(line) - before)).argmax())


def _follow_an_input(survey: Survey, rows: list[int]) -> bool:
    """Whether most of them come just after a column that seldom changes does."""
    changes = np.diff(survey.as_given, axis=0) != 0
    rare = np.flatnonzero(changes.mean(axis=0) < 1 / 4 / _REACH_OF_AN_INPUT)
    led = [changes[max(row - _REACH_OF_AN_INPUT, 0) : row + 2, rare].any(axis=0) for row in rows]
    return bool((np.mean(led, axis=0) > 0.5).any())
