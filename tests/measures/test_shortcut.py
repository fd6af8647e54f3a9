"""Long columns of symbols are counted directly, with the result of the long way."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import TEXTBOOK, delayed, ignore_warnings

import tegraph as tg
from tegraph.measures import transfer


def symbols(seed=0, alphabet=(0, 1), n_steps=14_000):
    rng = np.random.default_rng(seed)
    x, noise, z = rng.choice(alphabet, (3, n_steps))
    return {"x": x, "y": np.where(rng.random(n_steps) < 0.4, delayed(x), noise), "z": z}


@pytest.fixture
def both_ways(monkeypatch):
    def run(*arguments, **options):
        quick = tg.transfer_entropy(*arguments, **TEXTBOOK | options)
        with monkeypatch.context() as patch:
            patch.setattr(transfer, "shortcut", lambda *_: None)
            slow = tg.transfer_entropy(*arguments, **TEXTBOOK | options)
        assert (quick.raw, quick.value) == pytest.approx((slow.raw, slow.value), abs=1e-12)
        for name in ("source", "target", "given", "n_samples", "unit", "settings", "notes"):
            assert getattr(quick, name) == getattr(slow, name)
        return callable(quick._workings)

    return run


@pytest.mark.parametrize("alphabet", [(0, 1), (-1, 0, 1), (0, 2, 3, 5), (False, True), (0.0, 1.0)])
@pytest.mark.parametrize(
    "options", [{}, {"given": "z", "unit": "bits"}, {"max_lag": "auto", "lags": [2], "history": 2}]
)
def test_it_equals_the_long_way(both_ways, alphabet, options):
    assert both_ways(symbols(alphabet=alphabet), "x", "y", **options)


def test_every_plain_form_of_data_takes_it(both_ways):
    frame = pd.DataFrame(symbols())
    assert both_ways(frame, ["x", "z"], "y", estimator="discrete")
    assert both_ways(tg.TimeSeries(frame), "x", ["y", "z"])
    assert both_ways(frame.to_numpy(), 0, 1)


@ignore_warnings
@pytest.mark.parametrize("odd", [np.nan, 0.5, 256, 2**32, 7])
@pytest.mark.parametrize("row", [0, 3000, -1])
def test_one_odd_value_goes_the_long_way(both_ways, odd, row):
    data = symbols()
    data["x"] = data["x"].astype(type(odd))
    data["x"][row] = odd
    assert not both_ways(data, "x", "y", estimator="discrete")


@ignore_warnings
def test_gaps_trials_and_constants_go_the_long_way(both_ways):
    frame = pd.DataFrame(symbols())
    assert not both_ways(frame.drop([5, 9]), "x", "y")
    assert not both_ways(tg.TimeSeries([frame, frame]), "x", "y")
    assert not both_ways(frame.assign(x=1), "x", "y")
    assert not both_ways(frame, "x", "y", estimator="gaussian")


def test_later_results_come_from_the_data_as_they_were():
    data = symbols()
    result = pickle.loads(pickle.dumps(tg.transfer_entropy(data, "x", "y", **TEXTBOOK)))
    again = tg.transfer_entropy(data, "x", "y", **TEXTBOOK)
    data["x"][:] = 0
    assert result.local.mean() == again.local.mean() == pytest.approx(again.raw)
    assert again.pvalue < 1e-9
