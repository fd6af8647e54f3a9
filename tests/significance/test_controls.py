"""The negative controls, on structure that no nuisance term takes away."""

from dataclasses import replace

import numpy as np
import pytest
from support import OneMethod, ignore_warnings

import tegraph as tg
from tegraph.contracts import Embedding, Level
from tegraph.contracts.nuisance import Nuisance
from tegraph.numerics.overdispersion import excess
from tegraph.significance.controls import NOTE, Controls
from tegraph.significance.method import Method

pytestmark = ignore_warnings
LEVEL = Level(0.05, 0.001)


def undiagnosed(series, estimator="gaussian", robust=True):
    """Prepared with no nuisance term."""
    nuisance = replace(Nuisance.none(len(series), len(series.names)), robust=robust)
    estimator = tg.registry.estimator(estimator) if isinstance(estimator, str) else estimator
    return Method(estimator).prepare(Embedding(series, [1], nuisance=nuisance))


def pvalue(prepared, source=0, target=1):
    terms = prepared.embedding.terms
    search = prepared.search(terms(target, 0), terms(target, 1), np.random.default_rng(0))
    return search.test(terms(source, 1), LEVEL)


@pytest.mark.parametrize("name", ["level_shift", "trial_offsets", "slow_waves"])
def test_controls_need_no_diagnosis(name):
    data = [tg.simulate.null(name, 4, 2000, seed=seed).data for seed in range(8)]
    assert sum(pvalue(undiagnosed(own, robust=False)) < 0.001 for own in data) >= 5
    assert sum(pvalue(undiagnosed(own)) < 0.001 for own in data) <= 1


@pytest.mark.parametrize("estimator", ["gam", "discrete", "ksg", "agm", OneMethod()], ids=str)
def test_controls_serve_every_estimator(estimator):
    prepared = undiagnosed(tg.simulate.null("slow_waves", 3, 400).data, estimator)
    terms = prepared.embedding.terms
    found = Controls(prepared, terms(1, 0)).pvalue(terms(0, 1), terms(1, 1), 1e-8, LEVEL)
    assert found > 0.01
    assert NOTE in prepared.notes


def test_sound_controls_change_nothing():
    changed = 0
    for seed in range(40):
        prepared = undiagnosed(tg.simulate.linear_gaussian(500, coupling=0.3, seed=seed).data)
        pvalue(prepared)
        changed += NOTE in prepared.notes
    assert changed <= 1


def test_a_link_at_a_longer_lag_or_feedback_is_no_excess():
    scores = np.random.default_rng(0).normal(size=(2, 48))
    assert excess(scores + np.array([[4], [0]])).factor < 1.5
    assert excess(scores + 4).factor > 16
    assert excess(3 * scores).pvalue < 1e-10


def test_the_result_says_that_controls_corrected_it():
    data = tg.simulate.null("mains_hum", 4, 2000).data
    assert NOTE in tg.discover(data).notes
    assert NOTE not in tg.discover(data, adjust=False).notes


def test_a_strong_link_that_spills_into_its_controls_is_kept():
    """The target's long past asks for more of the source's lags than are in the model."""
    values = tg.simulate.null("narrow_band", 3, 4000, seed=1).data.values.copy()
    values[2:, 1] += 0.5 * values[:-2, 0]
    assert tg.discover(values, max_lag=3, estimator="gaussian").parents(1) == [0]
