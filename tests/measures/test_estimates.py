"""Every estimator against a naive reference, and against closed forms."""

import itertools
from math import log

import naive
import numpy as np
import pytest
from scipy import stats
from support import (
    BUNDLED,
    TEXTBOOK,
    UNTRAINED,
    OneMethod,
    delayed,
    ignore_warnings,
    pair,
    random_trials,
)

import tegraph as tg
from tegraph.contracts import Embedding, Query


@ignore_warnings
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("missing", [0, 0.02])
@pytest.mark.parametrize("estimator", UNTRAINED)
def test_te_equals_the_naive_reference(estimator, missing, seed):
    rng = np.random.default_rng(seed)
    trials = random_trials(rng, estimator, missing)
    source, target, given = (p.tolist() for p in np.split(rng.permutation([*"abcde"]), [2, 3]))
    given = given[: rng.integers(3)]
    lags, history = [[1], [2], [1, 3]][seed % 3], 1 + seed % 2
    arrays = naive.te_samples(trials, source, target, given, lags, history)

    options = {"given": given, "lags": lags, "history": history, "adjust": False}
    result = tg.transfer_entropy(trials, source, target, estimator=estimator, **options)
    assert result.n_samples == len(arrays[0]) == len(result.local)
    assert result.raw == pytest.approx(naive.CMI[estimator](*arrays), abs=1e-9)
    assert result.local.mean() == pytest.approx(result.raw, abs=1e-9)
    alone = tg.estimator(estimator)
    assert alone.cmi(*arrays) == pytest.approx(result.raw, abs=1e-9)
    assert max(result.raw - alone.bias(*arrays), 0) == pytest.approx(result.value, abs=1e-9)
    if estimator == "discrete":
        expected = max(naive.corrected_discrete_cmi(*arrays), 0)
        assert result.value == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("missing", [0, 0.03])
@pytest.mark.parametrize(
    ("estimator", "n_symbols", "n_steps"),
    [("gaussian", 0, 300), ("discrete", 2, 1500), ("discrete", 8, 400), ("discrete", 300, 900)],
)
def test_a_batch_equals_the_naive_reference(estimator, n_symbols, n_steps, missing):
    """Many sources at once, some inside `given`, with alphabets that reach each counting loop."""
    rng = np.random.default_rng(1)
    shape = n_steps, 20
    values = rng.integers(n_symbols, size=shape) * 1.0 if n_symbols else rng.normal(size=shape)
    values[:, 19] = 1
    values[:, :10][rng.random((n_steps, 10)) < missing] = np.nan
    series = tg.TimeSeries(values)
    if n_symbols:
        series.kinds = ["category"] * 20
    embedding = Embedding(series, [1])
    for target, given in [(0, [0, 1]), (12, [11, 12])]:
        sources = embedding.terms(range(20), 1)[:, None]
        query = Query(sources, embedding.terms(target, 0), embedding.terms(given, 1))
        (answer,) = tg.estimator(estimator).prepare(embedding).estimate([query])
        for source in range(20):
            others = [(other, 1) for other in given if other != source]
            arrays = naive.samples(
                [dict(enumerate(values.T))], [(source, 1)], [(target, 0)], others
            )
            assert answer.raw[source] == pytest.approx(naive.CMI[estimator](*arrays), abs=1e-9)
            assert answer.n_samples[source] == len(arrays[0])


@pytest.mark.parametrize("estimator", ["gaussian", OneMethod()])
def test_linear_gaussian_meets_its_closed_form(estimator):
    system = tg.simulate.linear_gaussian(50_000, seed=3)
    forth = tg.transfer_entropy(system.data, "X", "Y", estimator=estimator, **TEXTBOOK)
    back = tg.transfer_entropy(system.data, "Y", "X", estimator=estimator, **TEXTBOOK)
    assert forth.value == pytest.approx(0.1276, abs=0.007)  # three standard errors
    assert back.value < 2e-4
    assert forth.interval[0] < 0.1276 < forth.interval[1] < forth.interval[0] + 0.015


@ignore_warnings
def test_four_transitions_of_sr_give_one_bit():
    """Equation 11 of Lee (2025), and the shortest valid input."""
    steps = [[(0, 0), (0, 0)], [(0, 1), (1, 1)], [(1, 0), (1, 1)], [(1, 1), (1, 0)]]
    result = tg.transfer_entropy(np.array(steps), 0, 1, unit="bits", **TEXTBOOK)
    assert result.raw == pytest.approx(1)


def bits(data, source, target, given=()):
    return tg.transfer_entropy(data, source, target, given=given, unit="bits", **TEXTBOOK).value


def test_sr_carries_one_bit_one_way():
    data = tg.simulate.sr(5000).data
    assert (bits(data, "S", "R"), bits(data, "R", "S")) == pytest.approx((1, 0), abs=0.003)


def test_out_te_is_not_a_sum_over_copied_receivers():
    """Equations 7 and 8."""
    sr = tg.simulate.sr(5000).data.to_frame()
    data = {"S": sr.S, "R1": sr.R, "R2": sr.R}
    values = [bits(data, "S", target) for target in (["R1", "R2"], "R1", "R2")]
    values += [bits(data, "S", "R1", "R2"), bits(data, "S", "R2", "R1")]
    assert values == pytest.approx([1] * 5, abs=0.003)
    driver = tg.key_drivers(data, unit="bits", **TEXTBOOK).loc["S"]
    assert (driver.out_te, driver.out_te_sum) == pytest.approx((1, 2), abs=0.006)


def test_in_te_is_not_a_sum_over_copied_senders():
    """Equations 9 and 10."""
    sr = tg.simulate.sr(5000).data.to_frame()
    data = {"S1": sr.S, "S2": sr.S, "R": sr.R}
    values = [bits(data, source, "R") for source in (["S1", "S2"], "S1", "S2")]
    values += [bits(data, "S1", "R", "S2"), bits(data, "S2", "R", "S1")]
    assert values == pytest.approx([1, 1, 1, 0, 0], abs=0.003)
    receiver = tg.key_drivers(data, prune=False, unit="bits", **TEXTBOOK).loc["R"]
    assert (receiver.in_te, receiver.in_te_sum) == pytest.approx((1, 2), abs=0.006)


def test_the_gaussian_correction_removes_the_bias():
    rng, estimator = np.random.default_rng(0), tg.estimator("gaussian")
    errors = []
    for _ in range(1500):
        x, noise, z = rng.normal(size=(3, 25, 2))
        arrays = x, x + z + noise, z
        errors.append(estimator.cmi(*arrays) - estimator.bias(*arrays) - log(2))
    assert abs(np.mean(errors)) < 0.017  # three standard errors; the bias itself is 0.1


def test_the_gaussian_pvalue_is_the_f_test():
    data = pair(60, seed=5)
    result = tg.transfer_entropy(data, "y", "x", estimator="gaussian", max_lag=3, history=2)
    residual_dof = 57 - 3 - 2 - 1
    f = np.expm1(2 * result.raw) * residual_dof / 3
    assert result.pvalue == pytest.approx(stats.f.sf(f, 3, residual_dof))


@pytest.mark.parametrize("estimator", BUNDLED)
@pytest.mark.parametrize(("scale", "offset"), [(100, 0), (1e-200, 0), (1e200, 0), (1, 1e8)])
def test_scale_and_offset_do_not_matter(estimator, scale, offset):
    data = pair()
    moved = data | {"x": data["x"] * scale + offset}
    values = [tg.transfer_entropy(d, "x", "y", estimator=estimator).value for d in (data, moved)]
    assert values[1] == pytest.approx(values[0], abs=1e-7)


@pytest.mark.parametrize("labels", [[-1, 0, 1], [0, 3, 5], [0.5, 1.5, 2.5], ["no", "maybe", "yes"]])
def test_symbols_can_be_relabelled(labels):
    x, y = np.random.default_rng(0).integers(3, size=(2, 500))
    y = np.where(y == 0, y, delayed(x))
    relabelled = {"x": np.array(labels)[x], "y": np.array(labels)[y]}
    expected = tg.transfer_entropy({"x": x, "y": y}, "x", "y").value
    assert tg.transfer_entropy(relabelled, "x", "y").value == pytest.approx(expected)


def test_labels_have_no_order_under_the_gaussian_estimator():
    rng = np.random.default_rng(0)
    wind = rng.choice(["east", "north", "west"], 2000)
    data = {"wind": wind, "smog": delayed(wind == "north") * 2 + rng.normal(size=2000)}
    value = tg.transfer_entropy(data, "wind", "smog", estimator="gaussian").value
    assert value == pytest.approx(log(1 + 4 * 2 / 9) / 2, abs=0.04)


def test_binning_keeps_zero_apart_and_says_so():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=3000) * (rng.random(3000) < 0.1)
    result = tg.transfer_entropy(
        {"x": x, "y": delayed(x > 0)}, "x", "y", estimator=tg.estimator("discrete", bins=2)
    )
    assert result.value == pytest.approx(
        stats.entropy([np.mean(x > 0), np.mean(x == 0)]), abs=0.003
    )
    assert "2 quantile bins, with zero as a level of its own: 'x'" in result.notes[0]


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
@pytest.mark.parametrize("dead", [0.0, np.nan])
def test_a_dead_channel_does_not_change_its_variable(estimator, dead):
    data = pair(500)
    wide = data | {"x": np.column_stack([data["x"], np.full(500, dead)])}
    values = [tg.transfer_entropy(d, "x", "y", estimator=estimator).value for d in (data, wide)]
    assert values[1] == pytest.approx(values[0])


@pytest.mark.parametrize("estimator", BUNDLED)
def test_a_constant_source_transfers_nothing(estimator):
    with pytest.warns(tg.TegraphWarning, match="Constant or empty.*'x'"):
        result = tg.transfer_entropy(
            pair() | {"x": np.full(2000, 0.1)}, "x", "y", estimator=estimator
        )
    assert (result.value, result.pvalue) == (0, 1)


def test_a_noiseless_copy_is_found_and_called_unbounded():
    x = pair()["x"]
    with pytest.warns(tg.TegraphWarning, match="'y' with no noise.*unbounded"):
        edges = tg.discover({"x": x, "y": delayed(x), "z": pair(seed=1)["x"]}).edges
    assert edges[["source", "target"]].to_numpy().tolist() == [["x", "y"]]
    assert 10 < edges.te[0] < np.inf


def test_a_huge_alphabet_warns_of_too_few_samples():
    symbols = np.random.default_rng(0).integers(100, size=(1000, 2)).astype(str)
    with pytest.warns(tg.TegraphWarning, match="too few"):
        result = tg.transfer_entropy(np.char.add("s", symbols), 0, 1, history=4)
    assert result.value == pytest.approx(0, abs=0.01)


def test_bits_scale_every_value():
    nats, bits = (tg.transfer_entropy(pair(), "x", "y", unit=unit) for unit in ("nats", "bits"))
    for part in ("value", "raw", "interval", "local"):
        np.testing.assert_allclose(np.multiply(getattr(bits, part), log(2)), getattr(nats, part))


def test_an_estimator_without_local_values_says_so():
    with pytest.raises(tg.InputError, match="'OneMethod' has no local values"):
        _ = tg.transfer_entropy(pair(), "x", "y", estimator=OneMethod()).local


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pair(), {"target": "x"}, "'x' cannot be both source and target"),
        (pair(), {"given": "y"}, "'y' cannot be both target and given"),
        (pair(), {"source": "X"}, "no variable 'X'; did you mean 'x'"),
        (pair(10), {"max_lag": 5}, "13 unbroken steps"),
        (pair(), {"max_lag": 9000}, "unbroken steps"),
        (pair(), {"max_lag": 0}, "max_lag must be a whole number"),
        (pair(), {"lags": [0]}, "lags must be whole numbers"),
        (pair(), {"lags": [2], "max_lag": 3}, "only one"),
        (pair(), {"unit": "bytes"}, "'nats', 'bits'"),
        (pair(), {"seed": -1}, "seed must be"),
        (pair(), {"estimator": "gausian"}, "did you mean 'gaussian'"),
        (pair(), {"estimator": OneMethod}, "estimator must be a name"),
        (pair(), {"estimator": {"z": "gaussian"}}, "no variable 'z'"),
        (pair(20) | {"x": np.random.default_rng(0).random((20, 30))}, {}, "19 complete samples"),
    ],
)
def test_bad_options_name_the_remedy(data, options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.transfer_entropy(data, **{"source": "x", "target": "y"} | options)


@ignore_warnings
@pytest.mark.parametrize(("n_symbols", "n_steps", "history"), [(3, 200, 3), (8, 500, 1)])
def test_a_thin_table_reads_near_0_for_no_link_and_whole_for_a_copy(n_symbols, n_steps, history):
    options = TEXTBOOK | {"history": history, "estimator": "discrete"}
    nulls, copies = [], []
    for x, y in np.random.default_rng(0).integers(n_symbols, size=(20, 2, n_steps)):
        nulls.append(tg.transfer_entropy({"x": x, "y": y}, "x", "y", **options).value)
        copies.append(tg.transfer_entropy({"x": x, "y": delayed(x)}, "x", "y", **options).value)
    # Miller and Madow's correction alone leaves over 0.25 nats.
    assert np.mean(nulls) < 0.05
    assert np.mean(copies) == pytest.approx(np.log(n_symbols), abs=0.06)


@pytest.mark.parametrize("estimator", UNTRAINED)
@pytest.mark.parametrize("lags", [[0], [0, 1], [1, 1]])
def test_many_sources_in_one_query_each_read_their_own_columns(estimator, lags):
    series = tg.TimeSeries(np.random.default_rng(0).integers(3, size=(300, 12)))
    embedding = tg.contracts.Embedding(series, [1])
    prepared = tg.estimator(estimator).prepare(embedding)
    sources = np.array(list(itertools.product(*(embedding.terms(range(1, 12), k) for k in lags))))
    roles = [0], embedding.terms(0, 1)
    (together,) = prepared.estimate([tg.contracts.Query(sources, *roles)])
    apart = prepared.estimate([tg.contracts.Query([source], *roles) for source in sources])
    np.testing.assert_allclose(together.raw, [answer.raw[0] for answer in apart], atol=1e-9)
