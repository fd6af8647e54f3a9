"""Transforms and outliers that ``adjust=True`` finds by itself."""

import numpy as np
import pytest
from scipy import signal
from support import TEXTBOOK, OneMethod, delayed, links, pair

import tegraph as tg
from tegraph.adjusting.scales import rescaled


def test_growth_by_factors_is_taken_in_logs_and_says_so():
    data = {name: np.exp(values) for name, values in pair().items()}
    found = tg.transfer_entropy(data, "x", "y")
    assert found.value == pytest.approx(tg.transfer_entropy(pair(), "x", "y").value)
    assert "Taken as logarithms, which the likelihood prefers: 'x', 'y'." in found.notes
    assert not tg.transfer_entropy(data, "x", "y", estimator="gaussian", **TEXTBOOK).notes


def test_drivers_and_windows_see_the_same_scale_as_the_graph():
    data = {name: np.exp(values) for name, values in pair().items()}
    assert tg.key_drivers(data).out_te["x"] == pytest.approx(tg.key_drivers(pair()).out_te["x"])
    windows = [tg.time_resolved(d, "x", "y", window=1000).value for d in (data, pair())]
    assert windows[0].tolist() == pytest.approx(windows[1].tolist())


@pytest.mark.parametrize("noise", ["normal", "exponential", "uniform"])
def test_a_linear_process_keeps_its_scale_however_its_noise_is_skewed(noise):
    shocks = getattr(np.random.default_rng(0), noise)(size=(2000, 5))
    series = tg.TimeSeries(signal.lfilter([1], [1, -0.6], shocks, axis=0) + 7 * (noise == "normal"))
    assert rescaled(series)[0] is series


def test_the_returns_of_prices_are_found():
    for seed in range(5):
        x, y = np.random.default_rng(seed).normal(size=(2, 1000))
        prices = 100 * np.exp(0.02 * np.cumsum([x, y + 0.3 * delayed(x)], axis=1))
        assert (0, 1) in links(tg.discover(prices.T))


@pytest.mark.parametrize("wild", [1000, -40, 1e12])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_wild_value_is_left_out_and_named(column, wild):
    data = pair(300)
    data[column][100] = wild
    found = tg.transfer_entropy(data, "x", "y")
    assert found.value == pytest.approx(tg.transfer_entropy(pair(300), "x", "y").value, abs=0.01)
    assert f"Gross outliers count as missing in: {column!r}." in found.notes
    assert data[column][100] == wild


def test_a_single_event_is_no_outlier():
    series = tg.TimeSeries({"event": 5.5 * (np.arange(300) == 50), **pair(300)})
    assert rescaled(series)[0] is series


def test_a_plugin_gets_the_values_as_given_unless_it_takes_any_scale():
    class AnyScale(OneMethod):
        takes_any_scale = True

    data = {name: np.exp(values) for name, values in pair(300).items()}
    results = (tg.transfer_entropy(data, "x", "y", estimator=e) for e in (OneMethod(), AnyScale()))
    assert [bool(result.settings["rescaled"]) for result in results] == [False, True]
