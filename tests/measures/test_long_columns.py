"""Long columns of symbols give the plug-in estimate, in whatever form they come."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import TEXTBOOK, delayed, ignore_warnings

import tegraph as tg


def symbols(seed=0, alphabet=(0, 1), n_steps=14_000):
    rng = np.random.default_rng(seed)
    x, noise, z = rng.choice(alphabet, (3, n_steps))
    return {"x": x, "y": np.where(rng.random(n_steps) < 0.4, delayed(x), noise), "z": z}


def counted(data, source="x", target="y", given=(), lag=1, history=1):
    """The plug-in TE in nats and its sample size, from pandas' counts of the complete rows."""
    frame = pd.DataFrame(data).astype(float)
    x, y = frame[np.atleast_1d(source)].shift(lag), frame[np.atleast_1d(target)]
    z = [y.shift(step) for step in range(1, history + 1)] + [frame[list(given)].shift(lag)]
    table = pd.concat([x, y, *z], axis=1, keys=["x", "y", *"z" * len(z)]).dropna()

    def entropy(roles):
        chosen = table.to_numpy()[:, table.columns.isin(list(roles), level=0)]
        shares = pd.DataFrame(chosen).value_counts(normalize=True)
        return -(shares * np.log(shares)).sum()

    value = entropy("xz") + entropy("yz") - entropy("z") - entropy("xyz")
    return pytest.approx((value, len(table)), abs=1e-10)


def measured(data, source="x", target="y", **options):
    result = tg.transfer_entropy(data, source, target, **TEXTBOOK | options)
    return result.raw, result.n_samples


@pytest.mark.parametrize("alphabet", [(0, 1), (-1, 0, 1), (0, 2, 3, 5), (False, True), (0.0, 1.0)])
def test_any_alphabet_gives_the_plug_in_estimate(alphabet):
    data = symbols(alphabet=alphabet)
    assert measured(data) == counted(data)
    assert measured(data, given="z") == counted(data, given="z")
    assert measured(data, max_lag="auto", lags=[2], history=2) == counted(data, lag=2, history=2)


def test_every_plain_form_of_data_gives_it():
    frame = pd.DataFrame(symbols())
    assert measured(frame, ["x", "z"], estimator="discrete") == counted(frame, ["x", "z"])
    assert measured(tg.TimeSeries(frame), "x", ["y", "z"]) == counted(frame, "x", ["y", "z"])
    assert measured(frame.to_numpy(), 0, 1) == counted(frame)


@ignore_warnings
@pytest.mark.parametrize("odd", [np.nan, 0.5, 256, 2**32, 7])
@pytest.mark.parametrize("row", [0, 3000, -1])
def test_one_odd_value_is_a_symbol_of_its_own_or_a_gap(odd, row):
    data = symbols()
    data["x"] = data["x"].astype(type(odd))
    data["x"][row] = odd
    assert measured(data, estimator="discrete") == counted(data)


@ignore_warnings
def test_gaps_trials_and_constants_are_noticed():
    frame = pd.DataFrame(symbols())
    assert measured(frame.drop([5, 9])) == counted(frame.drop([5, 9]).reindex(frame.index))
    assert measured(tg.TimeSeries([frame, frame]))[1] == 2 * (len(frame) - 1)
    assert measured(frame.assign(x=1)) == counted(frame.assign(x=1))


def test_later_results_come_from_the_data_as_they_were():
    data = symbols()
    result = pickle.loads(pickle.dumps(tg.transfer_entropy(data, "x", "y", **TEXTBOOK)))
    again = tg.transfer_entropy(data, "x", "y", **TEXTBOOK)
    data["x"][:] = 0
    assert result.local.mean() == again.local.mean() == pytest.approx(again.raw)
    assert again.pvalue < 1e-9
