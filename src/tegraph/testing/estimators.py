"""What every estimator has to do."""

import math
from collections.abc import Callable

import numpy as np

from tegraph import registry
from tegraph.contracts import Estimator
from tegraph.measures.transfer import TransferEntropy, transfer_entropy
from tegraph.testing.report import expect, run_checks

_N_SAMPLES = 4000
_NEAR_ZERO = 0.04


def check_estimator(estimator: str | Estimator) -> None:
    """Raise `ConformanceError` unless an estimator keeps its contract.

    It has to be right on Gaussian samples or on bits, and finite on both.

    Examples
    --------
    >>> check_estimator("gaussian")
    """
    checks = [
        gives_known_values_in_nats,
        conditions_on_what_is_given,
        uses_every_column,
        gives_zero_for_a_constant,
        repeats_itself_and_spares_its_input,
        has_local_values_that_average_to_the_estimate,
        agrees_with_itself_on_a_series,
        tells_links_from_noise,
        allows_for_nuisance_terms,
    ]
    run_checks(registry.estimator(estimator) if isinstance(estimator, str) else estimator, checks)


def _normal_channel(rng: np.random.Generator, sent: np.ndarray, noise: float) -> np.ndarray:
    return sent + 3 * noise * rng.normal(size=sent.shape)


def _bit_channel(rng: np.random.Generator, sent: np.ndarray, noise: float) -> np.ndarray:
    return 1.0 * ((sent > 0) ^ (rng.random(sent.shape) < noise / 2))


def _inputs(width: int = 1, n_samples: int = _N_SAMPLES) -> list[tuple[np.ndarray, Callable]]:
    """Gaussian samples and bits, each with a channel that adds noise to them."""
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(n_samples, width))
    return [
        (normal, lambda sent, noise: _normal_channel(rng, sent, noise)),
        (1.0 * (normal > 0), lambda sent, noise: _bit_channel(rng, sent, noise)),
    ]


def gives_known_values_in_nats(estimator: Estimator) -> None:
    noises = np.array([0.1, 0.3, 0.6])
    flips = noises / 2
    truths = [
        np.log1p(1 / (3 * noises) ** 2) / 2,
        math.log(2) + flips * np.log(flips) + (1 - flips) * np.log1p(-flips),
    ]
    found = [
        [estimator.cmi(x, send(x, noise), x[:, :0]) for noise in noises] for x, send in _inputs()
    ]
    expect(np.isfinite(found).all(), f"it gave {found}")
    expect(
        np.isclose(found, truths, rtol=0.08, atol=0.025).all(axis=1).any(),
        f"it gave {np.round(found, 2).tolist()} for {np.round(truths, 2).tolist()}",
    )


def conditions_on_what_is_given(estimator: Estimator) -> None:
    found = [estimator.cmi(send(z, 0.2), send(z, 0.2), z) for z, send in _inputs()]
    expect(min(np.abs(found)) < _NEAR_ZERO, f"given their common cause, two effects share {found}")


def uses_every_column(estimator: Estimator) -> None:
    gains, leaks = [], []
    for pair, send in _inputs(width=2):
        live = pair[:, 1:]
        echo = send(live, 0.2)
        ways = (pair, echo), (echo, pair)
        gains.append(min(estimator.cmi(x, y, pair[:, :0]) for x, y in ways))
        leaks.append(abs(estimator.cmi(send(live, 0.2), echo, pair)))
    expect(max(gains) > 0.2, f"a link through a second column gave {gains}")
    expect(min(leaks) < _NEAR_ZERO, f"a common cause in the second given column left {leaks}")


def gives_zero_for_a_constant(estimator: Estimator) -> None:
    for pair, _ in _inputs(width=2, n_samples=500):
        found = estimator.cmi(np.ones((len(pair), 1)), pair[:, :1], pair[:, 1:])
        expect(abs(found) < _NEAR_ZERO, f"it gave {found}")


def repeats_itself_and_spares_its_input(estimator: Estimator) -> None:
    (values, _), _ = _inputs(width=3, n_samples=300)
    arrays = [part.copy() for part in np.hsplit(values, 3)]
    first, second = estimator.cmi(*arrays), estimator.cmi(*arrays)
    expect(np.array_equal(np.hstack(arrays), values), "it changed its arguments")
    expect(abs(first - second) < 1e-9, f"one input gave {first}, then {second}")


def has_local_values_that_average_to_the_estimate(estimator: Estimator) -> None:
    (values, send), _ = _inputs(width=2, n_samples=300)
    arrays = values[:, :1], send(values[:, :1], 0.3), values[:, 1:]
    try:
        local = np.asarray(estimator.local(*arrays))
    except NotImplementedError:
        return
    expect(local.shape == (len(values),), f"their shape is {local.shape}")
    expect(abs(local.mean() - estimator.cmi(*arrays)) < 1e-6, f"their mean is {local.mean()}")


def agrees_with_itself_on_a_series(estimator: Estimator) -> None:
    for x, send in _inputs(n_samples=2000):
        y = send(np.roll(x, 1), 0.3)
        direct = estimator.cmi(x[:-1], y[1:], y[:-1])
        prepared = _at_one_lag(estimator, x, y).raw
        expect(
            abs(direct - prepared) < 0.03, f"cmi gave {direct}, and the prepared stage {prepared}"
        )


def tells_links_from_noise(estimator: Estimator) -> None:
    (values, send), _ = _inputs(width=9, n_samples=300)
    x, *others = np.hsplit(values, 9)
    linked = _at_one_lag(estimator, x, send(np.roll(x, 1), 0.2)).pvalue
    expect(0 < linked < 0.01, f"a strong link has the p-value {linked}")
    unlinked = [_at_one_lag(estimator, x, other).pvalue for other in others]
    expect(0.05 < np.median(unlinked) <= max(unlinked) <= 1, f"noise has the p-values {unlinked}")


def allows_for_nuisance_terms(estimator: Estimator) -> None:
    """With ``adjust=True``, a shared season is no link, and hides none."""
    (values, send), _ = _inputs(width=6, n_samples=600)
    season = 2 * np.sin(np.arange(len(values)) / 5)[:, None]
    x, *others = np.hsplit(values, 6)
    linked = _at_one_lag(estimator, x + season, send(np.roll(x, 1), 0.2) + season, adjust=True)
    expect(linked.pvalue < 0.01, f"a strong link has the p-value {linked.pvalue}")
    unlinked = [_at_one_lag(estimator, x + season, y + season, adjust=True).pvalue for y in others]
    expect(np.median(unlinked) > 0.05, f"a shared season has the p-values {unlinked}")


def _at_one_lag(
    estimator: Estimator, x: np.ndarray, y: np.ndarray, *, adjust: bool = False
) -> TransferEntropy:
    data = {"x": x[:, 0], "y": y[:, 0]}
    return transfer_entropy(
        data, "x", "y", estimator=estimator, max_lag=1, history=1, adjust=adjust
    )
