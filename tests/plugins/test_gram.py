"""The Gram matrix in blocks, in memory or on disk, is the one that is held whole."""

import numpy as np
import pytest
from support import ignore_warnings

import tegraph as tg
from tegraph.contracts import Embedding
from tegraph_gaussian import gram, moments


@pytest.fixture(params=["whole", "blocks", "disk"])
def layout(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(gram, "_MOST_BYTES_WHOLE", 0)
        monkeypatch.setattr(gram, "_COLUMNS_AT_ONCE", 3)
        monkeypatch.setattr(gram, "_ROWS_KEPT", 8)
    if request.param == "disk":
        monkeypatch.setattr(gram, "_SHARE_OF_MEMORY", 0)


@pytest.mark.parametrize("seed", range(6))
def test_it_equals_the_product_of_the_lagged_columns(layout, seed):
    rng = np.random.default_rng(seed)
    values, lags = rng.normal(size=(80, 7)), [0, *sorted(rng.choice([1, 2, 3, 7], 2, False))]
    rows = 7 + np.flatnonzero(rng.random(73) < [1, 0.9, 0.2][seed % 3])
    lagged = np.hstack([values[rows - lag] for lag in lags])
    expected, found = lagged.T @ lagged / len(rows), gram.lagged_gram(values, rows, lags)
    some, groups = rng.permutation(21), rng.integers(21, size=(5, 3))
    assert found.diagonal == pytest.approx(expected.diagonal())
    assert found.rows(some) == pytest.approx(expected[some])
    for first, second in ((some[:2], some[1:3]), (some[:9], some)):
        assert found.block(first, second) == pytest.approx(expected[np.ix_(first, second)])
    assert found.within(groups) == pytest.approx(expected[groups[:, :, None], groups[:, None]])


@ignore_warnings
def test_blocks_give_the_same_analyses(monkeypatch):
    data = tg.simulate.var(8, 900, max_lag=2).data.to_frame()
    data.iloc[::50, 2] = np.nan
    analyses = tg.connectivity, lambda data: tg.key_drivers(data).sort_index()
    whole = [analysis(data) for analysis in analyses]
    monkeypatch.setattr(gram, "_MOST_BYTES_WHOLE", 0)
    for analysis, expected in zip(analyses, whole, strict=True):
        assert analysis(data).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-9)


def test_a_disk_that_is_too_small_is_named_at_once():
    with pytest.raises(tg.InputError, match="lower max_lag"):
        gram.lagged_gram(np.zeros((400, 100_000)), np.arange(300, 400), range(300))


@pytest.mark.parametrize("twin", [False, True])
def test_an_amended_factorisation_inverts_the_moments_asked_for(twin):
    values = np.random.default_rng(0).normal(size=(600, 120))
    values[:, 5] = values[:, 4] if twin else values[:, 5]
    embedding = Embedding(tg.TimeSeries(values), [1, 2])
    found = moments.Moments(embedding)
    for terms in (np.r_[120:240], np.r_[120:130, 132:240], np.r_[120:239, 250, 251]):
        positions = np.r_[found.fixed, found.positions(terms)]
        conditioning, block = found.conditioning(positions), found.gram.block(positions, positions)
        whitener = conditioning.whitener
        assert conditioning.rank == len(positions) - twin
        assert (whitener @ block).T @ (whitener @ block) == pytest.approx(block, abs=1e-8)
