import numpy as np
import pandas as pd
import pytest
from support import delayed, pair

import tegraph as tg


def model(data, source="x", target="y"):
    return tg.transfer_entropy(data, source, target, estimator=tg.estimator("agm", memory=5)).model


def coverage(table):
    return ((table.low <= table.observed) & (table.observed <= table.high)).mean()


def test_intervals_cover_the_input_driven_model_and_narrow_with_the_source():
    fit = model(tg.simulate.input_driven(6000, seed=1).data, "X", "Y")
    tables = fit.forecast(), fit.forecast(with_source=False)
    for table in tables:
        assert coverage(table).between(0.94, 0.96).all()
    with_source, without = ((table.high - table.low).mean() for table in tables)
    assert (with_source < 0.85 * without).all()


def test_a_forecast_is_in_the_datas_units_and_sees_only_the_past():
    data = pair()
    channels = 500 + 10 * np.column_stack([data["y"], data["y"]])
    table = model({"x": data["x"], "y": channels}).forecast(level=0.5)
    assert table.index.tolist() == list(range(1, 2000))
    assert (table.observed.to_numpy() == channels[1:]).all()
    assert np.allclose((table.forecast - table.observed).std(), 10, rtol=0.06)
    assert np.allclose(coverage(table), 0.5, atol=0.04)


def test_counts_get_their_rate_and_whole_bounds():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    rate = 3 * np.exp(delayed(x) / 3)
    table = model({"x": x, "y": rng.poisson(rate)}).forecast()
    assert np.abs(table.forecast.y / rate[1:] - 1).mean() < 0.06
    assert (table[["low", "high"]] % 1 == 0).all(axis=None)
    assert coverage(table).y >= 0.95


def test_a_forecast_of_abundances_is_never_negative():
    data = pair()
    table = model(data | {"y": np.exp(data["y"]) * (data["y"] > 0)}).forecast()
    assert table.low.y.min() == 0
    assert 0.94 < coverage(table).y < 0.99


def test_categories_get_their_likeliest_label():
    x = np.random.default_rng(0).integers(3, size=500)
    table = model(pd.DataFrame({"x": x, "y": np.array(["a", "b", "c"])[delayed(x)]})).forecast()
    assert table.forecast.y.tolist() == table.observed.y.tolist()
    assert table.probability.y.min() > 0.9


def test_curves_show_what_training_gained():
    curves = model(tg.simulate.joint_process(3000).data, "X", "Y").curves
    full = curves[curves.with_source]
    assert full.epoch.iloc[0] == 0
    assert full.epoch.is_monotonic_increasing
    assert full.held_out.iloc[0] - full.held_out.min() > 0.2
    best = curves.groupby("with_source").held_out.min()
    assert best[False] - best[True] == pytest.approx(0.4152, abs=0.05)


def test_what_cannot_be_shown_says_why():
    with pytest.raises(tg.InputError, match="'gaussian' has no fitted model"):
        _ = tg.transfer_entropy(pair(), "x", "y").model
    with pytest.raises(tg.InputError, match="level must"):
        model(pair(100)).forecast(level=95)
    with pytest.raises(tg.InputError, match="one kind at a time"):
        model(pair(100) | {"bit": np.arange(100) % 2}, "x", ["y", "bit"]).forecast()
