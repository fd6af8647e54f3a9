"""The generalised additive model: its forms, what it sees, and rare events."""

import numpy as np
import pytest
from scipy import stats
from support import TEXTBOOK, delayed, ignore_warnings, links, pair, within_three_errors

import tegraph as tg
from tegraph.contracts import Embedding
from tegraph.significance.method import Method

ONE_LAG = {"estimator": "gam", "max_lag": 1, "history": 1}


def te(x, y, **options):
    return tg.transfer_entropy({"x": x, "y": y}, "x", "y", **ONE_LAG | options)


def information(log_likelihoods):
    """From each sample's log-likelihood given its own source (the diagonal) and given others'."""
    return np.mean(log_likelihoods.diagonal() - np.log(np.exp(log_likelihoods).mean(axis=1)))


FORMS = {
    "poisson": lambda x: stats.poisson(np.exp(0.6 * x)),
    "negative binomial": lambda x: stats.nbinom(2, 2 / (2 + np.exp(1 + 0.8 * x))),
    "bernoulli": lambda x: stats.bernoulli(1 / (1 + np.exp(-1.5 * x))),
    "curve": lambda x: stats.norm(np.sin(2 * x), 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_true_information(form):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    y = FORMS[form](delayed(x)).rvs(random_state=rng)
    some = FORMS[form](delayed(x)[:2000])
    truth = information(
        getattr(some, "logpmf" if y.dtype.kind == "i" else "logpdf")(y[:2000, None])
    )
    assert te(x, y).value == pytest.approx(truth, rel=0.2)


def test_a_link_in_the_variance_has_the_gain_of_a_gaussian_forecaster():
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    assert te(x, np.exp(0.3 * delayed(x)) * noise).value == pytest.approx(0.3**2, abs=0.01)


def test_a_few_coincidences_of_rare_events_are_a_link_of_the_right_size():
    x = np.isin(np.arange(400), [30, 90, 170, 250, 333])
    found = te(x, delayed(x))
    assert found.pvalue < 1e-6
    assert found.value == pytest.approx(stats.entropy([5, 394]), abs=0.005)


def test_a_linear_link_has_the_gaussian_value():
    found, linear = (
        tg.transfer_entropy(pair(), "x", "y", estimator=e) for e in ("gam", "gaussian")
    )
    assert found.value == pytest.approx(linear.value, abs=0.005)


def test_a_product_of_two_sources_and_one_with_the_own_past_are_found():
    a, b, c, d, *noise = np.random.default_rng(0).normal(size=(6, 1500))
    y = noise[0].copy()
    for now in range(1, len(y)):
        y[now] += 0.4 * y[now - 1] * c[now - 1]
    data = {"a": a, "b": b, "c": c, "d": d, "y": y, "z": delayed(a * b) + noise[1]}
    assert links(tg.discover(data, alpha=0.01)) == {("a", "z"), ("b", "z"), ("c", "y")}


def test_a_change_between_two_modes_is_found_and_has_some_te():
    rng = np.random.default_rng(0)
    x, sign = rng.normal(size=600), rng.choice([-1, 1], 600)
    # The mean is 0 and the mean size 1 whatever x is.
    y = sign * np.where(delayed(x) > 0, 1 + 0.05 * rng.normal(size=600), rng.uniform(0, 2, 600))
    found = te(x, y)
    assert (found.pvalue < 1e-4, found.value > 0.01, found.sign) == (True, True, 0)


@pytest.mark.parametrize("noise", ["heavy tails", "overdispersed", "rare"])
def test_the_analytic_null_holds(noise):
    def pvalue(rng):
        x, y = {
            "heavy tails": lambda: rng.standard_t(2, (2, 300)),
            "overdispersed": lambda: rng.poisson(np.exp(1.5 * rng.normal(size=(2, 300)))),
            "rare": lambda: rng.random((2, 300)) < 0.04,
        }[noise]()
        return te(x, y, **TEXTBOOK).pvalue

    pvalues = np.array([pvalue(np.random.default_rng(seed)) for seed in range(300)])
    assert within_three_errors((pvalues <= 0.05).sum(), 300, 0.05)
    assert pvalues.min() > 1e-4


def test_screening_leads_with_the_term_that_full_tests_would():
    series = tg.simulate.logistic(12, 3000, max_lag=2, seed=1).data
    embedding = Embedding(series, [1, 2])
    prepared = Method(tg.estimator("gam")).prepare(embedding)
    for target in range(4):
        search = prepared.search([target], embedding.terms(target, 1), np.random.default_rng(0))
        terms = embedding.terms([v for v in range(12) if v != target], [1, 2])
        each = np.array([search.scores(terms[[at]])[0] for at in range(len(terms))])
        assert each.max() < 10 or search.scores(terms).argmax() == each.argmax()


def test_counts_go_to_it_and_uneven_depth_draws_no_link():
    rng = np.random.default_rng(0)
    depth = np.exp(np.convolve(rng.normal(size=620), np.ones(21) / 9, "valid"))
    logs = rng.normal(0, 0.5, (600, 25))
    logs[:, 1] += 0.8 * delayed(logs[:, 0])
    graph = tg.discover(rng.poisson(8 * depth[:, None] * np.exp(logs)), alpha=0.01)
    assert set(graph.estimators.values()) == {"gam"}
    assert (graph.settings["adjusted_for"][0], links(graph)) == ("sequencing depth", {(0, 1)})


def lorenz96(n_steps, n_variables=8, forcing=10, seed=0):
    rng, rows = np.random.default_rng(seed), []
    x = rng.normal(size=n_variables)
    for step in range(20 * (n_steps + 100)):
        x = x + 0.005 * ((np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing)
        rows += [x] * (step % 20 == 0)
    true = {((j + k) % n_variables, j) for j in range(n_variables) for k in (1, -1, -2)}
    return np.array(rows[100:]) + 0.1 * rng.normal(size=(n_steps, n_variables)), true


def test_a_long_own_past_does_not_hide_the_links_of_a_smooth_flow():
    values, true = lorenz96(400)
    graph = tg.discover(values)
    assert graph.settings["history"] > 2
    assert len(links(graph) & true) >= 0.85 * max(len(true), len(graph.edges))


def spike_trains(seed, efficacy=0.0, n_steps=400_000):
    """Four neurons that share slow bursts. The first may excite the second after 3 steps."""
    rng = np.random.default_rng(seed)
    bursts = np.convolve(rng.random(n_steps) < 0.001, np.hanning(150), "same")
    spikes = rng.random((n_steps, 4)) < 0.002 + 0.03 * bursts[:, None]
    spikes[:, 1] |= delayed(spikes[:, 0], 3) & (rng.random(n_steps) < efficacy)
    return spikes


def test_a_synapse_is_found_among_shared_bursts_and_the_spikes_stay_bytes():
    series = tg.TimeSeries(spike_trains(0, efficacy=0.08))
    graph = tg.discover(series, alpha=0.01)
    assert links(graph) == {(0, 1)}
    assert set(graph.edges.lags[0]) <= {2, 4}
    assert graph.edges.te[0] > 0
    assert any("rare events" in note for note in graph.notes)
    assert tg.key_drivers(series, graph=graph).index[0] == 0
    assert tg.rank_links(series, graph).loc[0, ["source", "target"]].tolist() == [0, 1]


@ignore_warnings
def test_shared_bursts_alone_draw_no_link():
    assert sum(len(tg.discover(spike_trains(s, n_steps=100_000)).edges) > 0 for s in range(20)) <= 2


def test_what_the_basis_misses_of_a_curve_is_no_link_from_a_proxy():
    a, *noise = np.random.default_rng(0).normal(size=(3, 30_000))
    step = 1.0 * (a > 0)
    data = {"a": a, "proxy": step + 1.5 * noise[0], "y": delayed(step) + 0.1 * noise[1]}
    assert tg.discover(data, **ONE_LAG).parents("y") == ["a"]


def test_the_null_for_other_programs_is_on_the_safe_side():
    rng, gam = np.random.default_rng(0), tg.estimator("gam")
    source, target, given = rng.normal(size=(3, 300, 1))
    target = target + given**2
    limit = np.quantile(gam.null(source, target, given, 2000, rng), 0.95)
    shuffled = [gam.cmi(rng.permutation(source), target, given) for _ in range(200)]
    assert np.mean(np.greater(shuffled, limit)) <= 0.05
    assert gam.cmi(source, target + 0.4 * source, given) > limit
