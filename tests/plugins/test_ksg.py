"""The nearest-neighbour estimator: ties, windows, and tests that shared causes do not fool."""

from math import log

import naive
import numpy as np
import pytest
from support import TEXTBOOK, delayed, links, pair

import tegraph as tg

KSG = {"estimator": "ksg", **TEXTBOOK}


def test_the_pair_has_its_closed_form():
    forth, back = (tg.transfer_entropy(pair(20_000), *ends, **KSG) for ends in ("xy", "yx"))
    assert (forth.value, back.value) == pytest.approx((log(2) / 2, 0), abs=0.02)
    assert forth.pvalue < 1e-4 < 0.01 < back.pvalue


@pytest.mark.parametrize(("k", "theiler"), [(1, 0), (4, 3), (9, 12)])
def test_the_theiler_window_holds_within_trials_only(k, theiler):
    trials = [{name: v.cumsum() for name, v in pair(150, seed).items()} for seed in range(3)]
    trial, step = np.divmod(np.arange(3 * 149), 149)
    apart = (trial[:, None] != trial) | (np.abs(step[:, None] - step) > theiler)
    estimator = tg.estimator("ksg", k=k, theiler=theiler)
    found = tg.transfer_entropy(trials, "x", "y", estimator=estimator, **TEXTBOOK)
    assert found.raw == pytest.approx(naive.ksg_cmi(*naive.te_samples(trials, "x", "y"), k, apart))


def test_many_samples_on_several_threads_equal_the_naive_reference():
    arrays = naive.te_samples([pair(4200)], "x", "y")
    assert tg.estimator("ksg").cmi(*arrays) == pytest.approx(naive.ksg_cmi(*arrays))


def test_whole_numbers_give_about_the_discrete_estimate():
    data = {name: np.round(values) for name, values in pair(5000).items()}
    counted = tg.transfer_entropy(data, "x", "y", estimator="discrete", **TEXTBOOK)
    assert tg.transfer_entropy(data, "x", "y", **KSG).value == pytest.approx(
        counted.value, abs=0.03
    )


@pytest.mark.parametrize("step", [1, 0.5, 0.1, 0.01])
def test_rounding_adds_no_information_and_no_randomness(step):
    data = {name: np.round(values / step) * step for name, values in pair(8000).items()}
    first, second = (tg.transfer_entropy(data, "y", "x", seed=seed, **KSG).raw for seed in (0, 1))
    assert first == second == pytest.approx(0, abs=0.03)


def test_zero_inflation_keeps_the_closed_form():
    """Half of the targets are a bare 0, which tells nothing about the source."""
    data = pair(20_000)
    data["y"] *= np.random.default_rng(1).random(20_000) < 0.5
    assert tg.transfer_entropy(data, "x", "y", **KSG).value == pytest.approx(log(2) / 4, abs=0.02)


def test_a_category_that_a_real_number_reveals_has_its_entropy():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=3000)
    data = {"kind": np.array(list("uvw"))[kind], "y": delayed(kind) + rng.random(3000) / 2}
    assert tg.transfer_entropy(data, "kind", "y", **KSG).value == pytest.approx(log(3), abs=0.02)


def test_a_constant_source_gives_zero():
    with pytest.warns(tg.TegraphWarning, match="Constant"):
        result = tg.transfer_entropy(pair() | {"x": np.ones(2000)}, "x", "y", **KSG)
    assert (result.raw, result.pvalue) == (0, 1)


@pytest.mark.parametrize(
    "shape",
    [
        lambda a, b: np.sin(3 * a),
        lambda a, b: a**2,
        lambda a, b: 1.0 * (a > 0.3),
        lambda a, b: a * b,
        lambda a, b: np.abs(a - 0.7 * b),
    ],
    ids=["wave", "square", "step", "product", "crease"],
)
def test_a_sharp_common_cause_is_no_link(shape):
    pvalues = []
    for seed in range(8):
        a, b, *noise = np.random.default_rng(seed).normal(size=(4, 600))
        data = {"a": a, "b": b, "x": shape(a, b) + 0.25 * noise[0]}
        data["y"] = delayed(shape(a, b)) + 0.25 * noise[1]
        pvalues.append(tg.transfer_entropy(data, "x", "y", given=["a", "b"], **KSG).pvalue)
    # Uniform p-values fail this less than once in 200 tries.
    assert np.median(pvalues) > 0.1


def test_a_logistic_network_is_recovered():
    system = tg.simulate.logistic(6, 2500, max_lag=2, seed=31)
    assert min(system.score(tg.discover(system.data, estimator="ksg", max_lag=2))) >= 0.9


def test_a_fine_pattern_is_found():
    x, noise = np.random.default_rng(0).normal(size=(2, 2500))
    data = {"x": x, "y": np.sin(8 * delayed(x)) + noise}
    assert links(tg.discover(data, alpha=0.01, **KSG)) == {("x", "y")}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 0}, "k must be"), ({"theiler": -1}, "theiler must be"), ({"k": 50}, "needs 52")],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.transfer_entropy(pair(40), "x", "y", estimator=tg.estimator("ksg", **options))
