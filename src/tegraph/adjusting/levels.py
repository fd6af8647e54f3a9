"""A level and a slope for each trial, without the bias of short panels (Nickell 1981).

A trial's mean is its level plus the mean of its own noise. Taking off both puts the future into
the past, which links any variables that are related. So fresh noise with the same covariance is
put back in its place: a level is imputed from its posterior distribution.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import fdtri

from tegraph.adjusting.bad_rows import measured
from tegraph.adjusting.survey import Survey
from tegraph.numerics.columns import products, standardised, unit_columns
from tegraph.series.timeseries import TimeSeries

_FEWEST_STEPS = 6
_SHARE_FOR_ALL = 0.2
_RELAXING = -0.3  # a correlation between levels and slopes
_MANY_TRIALS = 12  # enough for their contrasts to measure the noise
# Higher than for other terms, as a needless level costs little. The margin is for the AR(1) model.
_FALSE_ALARMS, _MARGIN = 0.01, 1.1
# Times in a trial that a column forgets its level. With fewer, its own past stands in for that.
_LEAST_FORGETTING = 3
_STEPS_PER_TRIAL = 16  # the bias of a z score is √(trials / their length), so here under 1/4
_MOST_COLUMNS = 200
_CLEAR = 2.5  # standard errors
_TO_EXTRAPOLATE = 100  # trials


class Effects(NamedTuple):
    """`coefficients`, shape (degree, trial, column), of `polynomials`, shape (degree, row)."""

    name: str
    coefficients: np.ndarray
    polynomials: np.ndarray


def levelled(series: TimeSeries) -> TimeSeries:
    """Less each trial's effects, in the columns of real numbers."""
    if series.unbroken or not series.trial.any() or not len(real := measured(series)):
        return series
    trial, own = np.unique(series.trial, return_inverse=True)[1], series.values[:, real]
    scaled = standardised(own).astype(np.float32)
    if not (found := _effects(scaled, ~np.isnan(own), trial, series.age)):
        return series
    values, spreads = series.values.copy(), np.nanstd(own, axis=0)
    spreads *= (~np.isnan(own)).mean(axis=0) ** 0.5  # as `standardised` has them
    for coefficients, polynomial in zip(found.coefficients, found.polynomials, strict=True):
        values[:, real] -= (coefficients * spreads)[trial] * polynomial[:, None]
    return series.with_values(values, [f"Subtracted: the {found.name}."])


def trial_levels(survey: Survey) -> tuple[str, np.ndarray | None]:
    """The effects as columns to condition on (Mundlak 1978), for what cannot be `levelled`."""
    if len(survey.starts) < 2:
        return "", None
    known = np.ones(survey.residuals.shape, dtype=bool) if survey.known is None else survey.known
    if not (found := _effects(survey.residuals, known, survey.trial, survey.age)):
        return "", None
    parts = []
    for coefficients, polynomial in zip(found.coefficients, found.polynomials, strict=True):
        sizes, axes = np.linalg.eigh(coefficients.T.astype(float) @ coefficients)
        scores = coefficients @ axes[:, sizes > 1e-6 * sizes[-1]][:, -_MOST_COLUMNS:]
        survey.check_room(scores.shape[1])
        parts.append(standardised(scores[survey.trial] * polynomial[:, None]))
    return found.name, np.hstack(parts)


def _effects(
    values: np.ndarray, known: np.ndarray, trial: np.ndarray, age: np.ndarray
) -> Effects | None:
    """By F tests of how much each polynomial varies between trials. Unknown `values` are 0."""
    starts = np.flatnonzero(np.diff(trial, prepend=-1))
    lengths, n_trials = np.diff(starts, append=len(trial)), len(starts)
    if n_trials < 2 or lengths.mean() < _FEWEST_STEPS:
        return None
    # The mean of all columns shows what is too weak in each.
    values = np.hstack([values, values.mean(axis=1, keepdims=True)])
    known, many = np.hstack([known, known.any(axis=1, keepdims=True)]), n_trials >= _MANY_TRIALS
    if many and (lengths == lengths[0]).all():
        grid = values.reshape(n_trials, lengths[0], -1)
        grid -= grid.mean(axis=0) * known.reshape(grid.shape)  # the evoked response
    place = (np.arange(len(trial)) - starts[trial] + 0.5) / lengths[trial]
    polynomials = legvander(2 * place - 1, 3).T.astype(np.float32)
    panel = _Panel(values, known, known & np.roll(known, 1, 0) & (age > 0)[:, None], trial, starts)

    def exceeds(ratios: np.ndarray, dof: float) -> np.ndarray:
        return ratios > _MARGIN * fdtri(n_trials - 1, dof, 1 - _FALSE_ALARMS / len(ratios))

    # Ordinary least squares errs towards finding an effect, and spares most data the rest.
    plain = np.array(
        [
            np.add.reduceat(values * own[:, None], starts).var(axis=0) * (2 * degree + 1)
            for degree, own in enumerate(polynomials if many else ())
        ]
    )
    for n_terms in (2, 1) if many else (1,):
        if many:
            ratios = plain[n_terms - 1] / (plain[n_terms : n_terms + 2].mean(axis=0) + 1e-9)
            if not exceeds(_MARGIN * ratios / n_terms**2, 2 * n_trials).any():
                continue
        persistence = panel.persistence(polynomials[:n_terms])
        steady = (1 - persistence) * lengths.mean() > _LEAST_FORGETTING * n_terms
        if not steady[:-1].any():
            continue
        # One for all columns, which keeps any linear relation between them.
        persistence[:] = np.median(persistence[steady])
        scores, weights, variance = panel.fit(polynomials[: n_terms + 2], persistence)
        variances = np.square(scores).sum(axis=1) / (n_trials - 1)
        # Contrasts see slow noise that an AR(1) model misses, where there are enough of them.
        noise = (variances[n_terms:].mean(axis=0) if many else variance) + 1e-9
        uneven = exceeds(
            variances[n_terms - 1] / noise / n_terms**2, 2 * (n_trials - 1) if many else len(trial)
        )
        if (uneven & steady).any():
            if _relaxes(scores[:2, :, uneven & steady]):
                return None
            if many or n_trials * _STEPS_PER_TRIAL > lengths.mean():
                scores[:n_terms] -= _like(scores[n_terms:], None if many else noise, n_terms)
            # If several columns have levels, the rest are likely to have weaker ones.
            common = uneven[-1] or uneven[:-1].mean() >= _SHARE_FOR_ALL
            coefficients = scores[:n_terms] / weights[:n_terms] * (steady & (uneven | common))
            name = "level and slope of each trial" if n_terms > 1 else "level of each trial"
            return Effects(name, coefficients[:, :, :-1], polynomials[:n_terms])
    return None


def _relaxes(scores: np.ndarray) -> bool:
    """Whether high trials fall and low ones rise. Their levels are then the system's own state."""
    correlation = np.mean(unit_columns(scores[0]) * unit_columns(scores[1]))
    return bool(correlation < min(_RELAXING, -_CLEAR / scores.shape[1] ** 0.5))


def _like(contrasts: np.ndarray, variance: np.ndarray | None, count: int) -> np.ndarray:
    """`count` scores for each trial, with the covariance that two `contrasts` point to at frequency
    0, or with their correlations and this `variance`.

    Only clear correlations are kept: one that is there by chance would then count twice.
    """
    n_trials, width = contrasts.shape[1:]
    slower, faster = (own.T.astype(float) @ own / n_trials for own in contrasts)
    # From their mean in few trials, to an extrapolation in many, where the bias matters most.
    covariance = (
        slower + (slower - faster) * (n_trials - _TO_EXTRAPOLATE) / (n_trials + _TO_EXTRAPOLATE) / 2
    )
    own = np.maximum(covariance.diagonal(), slower.diagonal() / 2) + 1e-12
    variance, correlations = (
        own if variance is None else variance,
        covariance / np.sqrt(np.outer(own, own)),
    )
    correlations *= np.abs(correlations) > _CLEAR / n_trials**0.5
    np.fill_diagonal(correlations, 1)
    sizes, axes = np.linalg.eigh(correlations)
    noise = np.random.default_rng(0).normal(size=(count * n_trials, width))
    if len(noise) > width:  # its own chance correlations can then be spared too
        noise = np.linalg.qr(noise)[0] * len(noise) ** 0.5
    root = unit_columns((axes * np.sqrt(sizes.clip(0))) @ axes.T) / width**0.5
    return (noise @ root * np.sqrt(variance)).reshape(count, n_trials, width)


class _Panel(NamedTuple):
    """Columns in trials. `follows` marks the values whose predecessor is `known` too."""

    values: np.ndarray
    known: np.ndarray
    follows: np.ndarray
    trial: np.ndarray
    starts: np.ndarray

    def persistence(self, polynomials: np.ndarray) -> np.ndarray:
        """Each column's AR(1) coefficient about these, with Nickell's bias put back."""
        rest = self._project(polynomials, np.zeros(self.values.shape[1], np.float32))[-1]
        changes = np.diff(rest, axis=0) * self.follows[1:]
        spread = products(rest, rest) / self.known.sum(axis=0).clip(1) + 1e-12
        found = 1 - products(changes, changes) / self.follows.sum(axis=0).clip(1) / spread / 2
        share = len(polynomials) * len(self.starts) / len(rest)
        # The fit takes this share of the long-run variance out of the variance.
        truth = found.clip(-0.9, 0.9)
        for _ in range(8):
            truth = (1 - (1 - found) * (1 - share * (1 + truth) / (1 - truth)).clip(0.3)).clip(
                -0.9, 0.995
            )
        return truth.astype(np.float32)

    def fit(self, polynomials: np.ndarray, persistence: np.ndarray) -> tuple[np.ndarray, ...]:
        """By generalised least squares: each polynomial's score about its mean over trials, what
        divides that to give a coefficient, and the variance that a score has by chance."""
        scores, weights, rest = self._project(polynomials, persistence)
        scores -= (
            weights * (scores * weights).sum(1, keepdims=True) / (weights**2).sum(1, keepdims=True)
        )
        dof = self.known.sum(axis=0) - len(polynomials) * len(self.starts)
        return scores, np.where(weights > 1e-3, weights, np.inf), products(rest, rest) / dof.clip(1)

    def _project(self, polynomials: np.ndarray, persistence: np.ndarray) -> tuple[np.ndarray, ...]:
        """Gram-Schmidt within each trial, after the Prais-Winsten transform."""
        scale = np.where(self.follows, np.float32(1), np.sqrt(1 - persistence**2)) * self.known
        carried = self.follows * persistence

        def whitened(values: np.ndarray) -> np.ndarray:
            return values * scale - np.roll(values, 1, axis=0) * carried

        def sums(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, self.starts)

        rest, basis, scores, weights = whitened(self.values), list[np.ndarray](), [], []
        for polynomial in polynomials:
            own = whitened(polynomial[:, None])
            for other in basis:
                own -= sums(own * other)[self.trial] * other
            weights.append(np.sqrt(sums(own * own)) + 1e-9)
            basis.append(own / np.maximum(weights[-1], 1e-3)[self.trial])
            scores.append(sums(basis[-1] * rest))
            rest -= scores[-1][self.trial] * basis[-1]
        return np.array(scores), np.array(weights), rest
