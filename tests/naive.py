"""Slow, obvious versions of the estimators, which share no code with them."""

from collections import Counter
from itertools import product
from math import comb, log

import numpy as np
from scipy.special import digamma


def _symbols(*parts):
    return [tuple(row) for row in np.hstack(parts)]


def entropy(*parts, corrected=False):
    counts = Counter(_symbols(*parts))
    n = sum(counts.values())
    plain = -sum(count / n * log(count / n) for count in counts.values())
    return plain + corrected * (len(counts) - 1) / (2 * n)


def discrete_cmi(x, y, z, corrected=False):
    terms = [entropy(*parts, corrected=corrected) for parts in ((x, z), (y, z), (x, y, z), (z,))]
    return terms[0] + terms[1] - terms[2] - terms[3]


def corrected_discrete_cmi(x, y, z):
    """Miller–Madow, and on a thin table no more than the adjusted mutual information."""
    n, chance, n_cells = len(x), 0.0, 0
    strata = _symbols(z)
    for stratum in set(strata):
        inside = [own == stratum for own in strata]
        total = sum(inside)
        xs, ys = (list(Counter(_symbols(role[inside])).values()) for role in (x, y))
        n_cells += len(xs) * len(ys) * (min(len(xs), len(ys)) > 1)
        for (a, b), times in Counter(product(xs, ys)).items():
            for k in range(max(1, a + b - total), min(a, b) + 1):
                odds = comb(a, k) * comb(total - a, b - k) / comb(total, b)
                chance += times * odds * k / n * log(k * total / (a * b))
    usual = discrete_cmi(x, y, z, corrected=True)
    if n_cells * 10 <= n:
        return usual
    lesser = x if entropy(x, z) < entropy(y, z) - 1e-12 else y
    most, corrected = (entropy(lesser, z, corrected=c) - entropy(z, corrected=c) for c in (0, 1))
    share = (discrete_cmi(x, y, z) - chance) / (most - chance) if most - chance > 1e-12 else 0
    return min(usual, share * corrected)


def gaussian_cmi(x, y, z):
    def log_spread(predictors):
        design = np.column_stack([np.ones(len(y)), predictors])
        residuals = y - design @ np.linalg.lstsq(design, y, rcond=None)[0]
        return np.linalg.slogdet(residuals.T @ residuals)[1]

    return (log_spread(z) - log_spread(np.hstack([z, x]))) / 2


def ksg_cmi(x, y, z, k=4, apart=None):
    """`apart[i, j]` says whether two samples may be neighbours."""
    apart = ~np.eye(len(x), dtype=bool) if apart is None else apart

    def distances(*parts):
        points = np.hstack(parts)
        points = points / np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
        return np.where(apart, np.abs(points[:, None] - points).max(axis=2, initial=0), np.inf)

    radii = np.sort(distances(x, y, z), axis=1)[:, [k - 1]]

    def log_count(*parts):
        found = distances(*parts)
        on_surface = np.isclose(found, radii, rtol=1e-6, atol=0) & (radii > 0)
        inside = (found <= radii) & ~on_surface
        return digamma(inside.sum(axis=1) + np.maximum(on_surface.sum(axis=1), 1))

    return np.mean(log_count(x, y, z) + log_count(z) - log_count(x, z) - log_count(y, z))


CMI = {"discrete": discrete_cmi, "gaussian": gaussian_cmi, "ksg": ksg_cmi}


def samples(trials, *roles):
    """Arrays for roles of (name, lag), from trials that are dicts of name to array."""
    depth = max(lag for role in roles for _, lag in role)
    rows = []
    for trial in trials:
        for now in range(depth, len(next(iter(trial.values())))):
            row = [
                np.concatenate([[], *(np.ravel(trial[name][now - lag]) for name, lag in role)])
                for role in roles
            ]
            if not np.isnan(np.concatenate(row)).any():
                rows.append(row)
    return [np.array([row[at] for row in rows]) for at in range(len(roles))]


def te_samples(trials, sources, targets, given=(), lags=(1,), history=1):
    past = [(name, lag) for name in targets for lag in range(1, history + 1)]
    return samples(
        trials,
        [(name, lag) for name in sources for lag in lags],
        [(name, 0) for name in targets],
        past + [(name, lag) for name in given for lag in lags],
    )
