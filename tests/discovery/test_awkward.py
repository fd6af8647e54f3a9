"""Inputs that trip other tools, each under every estimator."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import TEXTBOOK, delayed, ignore_warnings, links, pair

import tegraph as tg
from tegraph.contracts import Embedding

NATIVE = ["discrete", "gaussian", "ksg", "agm"]
# Java's estimators pay for every surrogate, so these searches ask for few.
SEARCH = {"correction": "target", "alpha": 0.01, **TEXTBOOK}


@pytest.fixture(params=[*NATIVE, "jidt-discrete", "jidt-gaussian", "jidt-ksg"])
def estimator(request):
    if request.param not in NATIVE:
        request.getfixturevalue("java")
    return tg.estimator(request.param, **{"epochs": 8} if request.param == "agm" else {})


def te(data, estimator, source="x", target="y", **options):
    return tg.transfer_entropy(data, source, target, estimator=estimator, **TEXTBOOK | options)


def test_constant_and_empty_columns_stay_as_isolated_nodes(estimator):
    data = pair(300) | {"flat": np.ones(300), "empty": np.full(300, np.nan)}
    with pytest.warns(tg.TegraphWarning, match="'flat', 'empty'") as warned:
        graph = tg.discover(data, estimator=estimator, **SEARCH)
    assert (links(graph), graph.nodes, len(warned)) == ({("x", "y")}, list(data), 1)
    with pytest.warns(tg.TegraphWarning, match="'flat'"):
        assert te(data, estimator, "flat").value == 0


def test_a_missing_value_costs_only_the_samples_that_touch_it(estimator):
    data = pair(300) | {"other": np.where(np.arange(300) % 2, np.nan, np.arange(300) % 7)}
    data["x"][[20, 50]], data["y"][100] = np.nan, np.nan
    assert te(data, estimator).n_samples == 299 - 2 - 2


def test_what_cannot_be_analysed_is_named(estimator):
    spoilt = pair(300)
    spoilt["y"][7] = np.inf
    for arguments, options, message in [
        ((spoilt, estimator), {}, "'y' is infinite in row 7"),
        ((pair(300), estimator, "x", "x"), {}, "both source and target"),
        ((np.array(list(pair().values())), estimator, 0, 1), {}, "order of axes"),
        ((pair(10), estimator), {"max_lag": 5}, "as from 13 unbroken steps"),
    ]:
        with pytest.raises(tg.InputError, match=message):
            te(*arguments, **options)


def test_interchangeable_parents_are_reported(estimator):
    data = pair(300)
    data["half"] = data["x"] / 2
    with pytest.warns(tg.TegraphWarning, match="'x', 'half' are interchangeable as parents of 'y'"):
        graph = tg.discover(data, estimator=estimator, targets="y", **SEARCH)
    assert graph.parents("y") in (["x"], ["half"])


@ignore_warnings
def test_sums_and_copies_among_the_conditions_do_no_harm(estimator):
    a, b = np.random.default_rng(1).normal(size=(2, 600))
    data = pair(600) | {"a": a, "b": b, "sum": a + b, "twice": 2 * a}
    assert te(data, estimator, given=["a", "b", "sum", "twice"]).value > 0.03
    assert te(data, estimator, "twice", given="a").value < 0.02


@ignore_warnings
def test_a_noiseless_copy_is_found(estimator):
    data = {"x": pair(300)["x"], "y": delayed(pair(300)["x"])}
    assert 0.5 < te(data, estimator).value < np.inf
    assert tg.discover(data, estimator=estimator, targets="y", **SEARCH).parents("y") == ["x"]


def test_scale_does_not_matter(estimator):
    data = pair(300)
    scaled = te(data | {"x": 100 * data["x"]}, estimator).value
    assert scaled == pytest.approx(te(data, estimator).value, abs=1e-4)


def test_the_spelling_of_two_symbols_does_not_matter(estimator):
    bits = {name: (values > 0).astype(int) for name, values in pair(300).items()}
    expected = te(bits, estimator).value
    for alphabet in ([-1, 1], [0.0, 1.0], [False, True], ["down", "up"]):
        spelt = {name: np.array(alphabet)[codes] for name, codes in bits.items()}
        assert te(spelt, estimator).value == pytest.approx(expected, abs=1e-4)


def test_rounded_values_give_a_finite_estimate(estimator):
    rounded = {name: values.round() for name, values in pair().items()}
    assert 0.15 < te(rounded, estimator).value < 0.45


@ignore_warnings
def test_a_vast_alphabet_is_finite_and_says_that_samples_are_few(estimator):
    x, y = np.random.default_rng(0).integers(100, size=(2, 1000))
    if "discrete" in estimator.label:
        with pytest.warns(tg.TegraphWarning, match="too few"):
            te(pd.DataFrame({"x": x, "y": y}).astype("category"), estimator, history=4)
    else:
        assert te({"x": x, "y": y}, estimator, history=4).value < 0.05


def test_no_lag_spans_two_trials(estimator):
    rng = np.random.default_rng(0)
    trials = [rng.normal(size=(length, 2)) for length in rng.integers(5, 16, 200)]
    for before, trial in pairwise(trials):
        trial[0, 1] = before[-1, 0]
    result = te(trials, estimator, 0, 1)
    assert result.n_samples == sum(map(len, trials)) - 200
    assert result.pvalue > 0.01


def test_a_delay_of_two_is_found_unasked_or_on_request(estimator):
    data = pair(400, lag=2)
    graph = tg.discover(data, estimator=estimator, targets="y")
    assert graph.parents("y") == ["x"]
    assert graph.edges.lags[0] == (2,)
    assert te(data, estimator, max_lag="auto", lags=[2]).value > 0.1 > te(data, estimator).value


def test_local_values_are_in_the_unit_and_a_second_use_repeats_the_first(estimator):
    first, second = (te(pair(300), estimator, unit="bits") for _ in range(2))
    assert first.local.mean() == pytest.approx(first.raw)
    assert first.raw == second.raw == pytest.approx(te(pair(300), estimator).raw / np.log(2))


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise"])
def test_every_pruner_keeps_and_reports_twins(pruner):
    a, b, x, *noise = np.random.default_rng(0).normal(size=(5, 1500))
    data = {"a": a, "b": b, "sum": a + b, "x": x, "half": (x / 2).round(5)}
    data |= {"y": delayed(x) + noise[0], "z": delayed(2 * a - b) + noise[1]}
    data["a"][::40] = np.nan
    with pytest.warns(tg.TegraphWarning, match="interchangeable"):
        graph = tg.discover(data, pruner=pruner, **SEARCH)
    assert {"x", "half"} & set(graph.parents("y"))
    assert len(graph.parents("z")) >= 2
    assert {note.partition(":")[0] for note in graph.notes} == {
        "'x', 'half' are interchangeable as parents of 'y'",
        "'a', 'b', 'sum' are interchangeable as parents of 'z'",
    }


def test_relabelled_symbols_are_twins_and_a_noisy_copy_is_not():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=900)
    data = {"x": x, "renamed": np.array([5, 0, 9])[x], "y": delayed(x) + rng.integers(2, size=900)}
    with pytest.warns(tg.TegraphWarning, match="'x', 'renamed' are interchangeable"):
        tg.discover(data, **SEARCH)
    assert not tg.discover(data, forbidden=[("renamed", "y")], **SEARCH).notes
    assert not tg.discover(pair() | {"near": pair()["x"] + rng.normal(0, 0.02, 2000)}).notes


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (lambda: tg.discover(pair(), max_lag=10**12), "limit is 10,000"),
        (lambda: tg.discover(pair(), lags=range(1, 10**12)), "limit is 10,000"),
        (lambda: tg.transfer_entropy(pair(), "x", "y", history=10**400), "limit is 10,000"),
        (lambda: tg.connectivity(np.broadcast_to(0.0, (20, 190_000))), "GB of memory"),
        (lambda: tg.discover(np.broadcast_to(0.0, (20, 190_000))), "GB of memory"),
        (lambda: tg.key_drivers(np.broadcast_to(0.0, (20, 190_000)), prune=False), "GB of memory"),
        (lambda: tg.TimeSeries(np.broadcast_to(0.0, (10**10, 2))), "limit is"),
        (lambda: tg.simulate.var(10**6, 10**6), "limit is"),
        (lambda: tg.compare_connectivity(np.eye(3), np.eye(3), n_resamples=10**13), "GB of memory"),
    ],
)
def test_a_request_past_a_limit_is_refused(analysis, message):
    with pytest.raises(tg.InputError, match=message):
        analysis()


@ignore_warnings
@pytest.mark.parametrize("seed", range(25))
def test_an_embedding_pairs_each_row_with_its_own_past(seed):
    rng = np.random.default_rng(seed)
    lags = sorted(set(rng.integers(1, 5, 2).tolist()))
    times = [np.cumsum(rng.choice([1] * 8 + [3], rng.integers(12, 40))) for _ in range(3)]
    stamps = [1000.0 * trial + time for trial, time in enumerate(times)]
    trials = [np.c_[own, np.where(rng.random(len(own)) < 0.1, np.nan, -own)] for own in stamps]
    embedding = Embedding(tg.TimeSeries(trials, time=times), lags)
    terms = embedding.terms([0, 1], [0, *lags])
    found = embedding.sample(terms, embedding.complete_rows(terms))

    seen, known = set(np.concatenate(stamps)), set(-np.vstack(trials)[:, 1])
    unbroken = [now for now in sorted(seen) if all(now - k in seen for k in range(lags[-1] + 1))]
    usable = [now for now in unbroken if all(now - lag in known for lag in [0, *lags])]
    expected = np.subtract.outer(usable, [0, *lags])
    np.testing.assert_array_equal(found, np.hstack([expected, -expected]))
