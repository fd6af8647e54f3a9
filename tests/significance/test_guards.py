"""The engine's corrections and guards serve every estimator and test alike."""

import numpy as np
import pytest
from support import BUNDLED, OneMethod, chain, delayed, links, pair

import tegraph as tg
from tegraph.contracts import Embedding, Level, Prepared, Search, sequential_pvalue, sidak
from tegraph.contracts.nuisance import Nuisance
from tegraph.significance.drift import high_passed
from tegraph.significance.method import Method

LEVEL = Level(0.05, 1e-4)
ONE_LAG = {"max_lag": 1, "history": 1}


class Constant(tg.IndependenceTest):
    def __init__(self, plain=0.001, robust=0.0):
        self.plain, self.robust = plain, robust

    def pvalue(self, source, given, level, rivals):
        return self.plain

    def robust_pvalue(self, source, given, level):
        return self.robust


def search_on(data, estimator, test="auto", drifting=(False, False), **options):
    """For the second variable, given its past. The first one's past is the term 2."""
    series = tg.TimeSeries(data)
    nuisance = Nuisance((), np.empty((len(series), 0)), np.array(drifting), robust=True)
    estimator = tg.estimator(estimator) if isinstance(estimator, str) else estimator
    prepared = Method(estimator, test).prepare(Embedding(series, [1], nuisance=nuisance, **options))
    return prepared.search([1], [3], np.random.default_rng(0))


def shared_level(n_steps=1500):
    """Both follow one slow wave that the analysis knows nothing of, and nothing else."""
    wave = 2 * np.sin(np.arange(n_steps) / 120)
    noise = np.random.default_rng(0).normal(size=(2, n_steps))
    return {"x": wave + 0.1 * noise[0], "y": wave + noise[1]}


def test_the_family_is_corrected_for_once():
    search = search_on(pair(100), "gaussian", Constant())
    assert search.test([2], LEVEL) == pytest.approx(0.001)
    assert search.test([2], LEVEL, np.arange(7)) == pytest.approx(1 - 0.999**7)
    assert search.test([2], LEVEL, 7) == pytest.approx(1 - 0.999**7)


def test_the_robust_pvalue_counts_where_it_is_larger():
    assert search_on(pair(100), "gaussian", Constant(robust=0.03)).test([2], LEVEL) == 0.03


@pytest.mark.parametrize("test", [Constant(np.nan), Constant(robust=np.nan)])
def test_nan_from_a_test_is_an_error(test):
    with pytest.raises(tg.PluginError, match="NaN"):
        search_on(pair(100), "gaussian", test).test([2], LEVEL)


def test_a_robust_test_that_cannot_run_is_replaced_and_not_passed():
    test = Constant(robust=None)
    assert search_on(shared_level(), "gaussian", test).test([2], LEVEL) > 0.05
    assert search_on(pair(), "gaussian", test).test([2], LEVEL) < 0.01


def test_a_table_too_large_for_sign_flips_is_still_guarded(monkeypatch):
    monkeypatch.setattr("tegraph_discrete.sign_flips._MOST_CELLS", 0)
    search = search_on(shared_level(), "discrete")
    assert search.screen([2], LEVEL) < 0.001
    assert search.test([2], LEVEL) > 0.05


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
def test_a_drifting_source_has_to_act_beyond_its_level(estimator):
    class Fooled(Constant):
        """Sees a link in any source that drifts, as a naive test is apt to, and in no other."""

        def pvalue(self, source, given, level, rivals):
            values = self.embedding.sample(source, self.embedding.rows)[:, 0]
            return 0.001 if np.corrcoef(values[1:], values[:-1])[0, 1] > 0.99 else 0.5

    steps, noise = np.random.default_rng(0).normal(size=(2, 1500))
    data = {"x": steps.cumsum(), "y": delayed(steps.cumsum()) + noise}
    assert search_on(data, estimator, Fooled()).test([2], LEVEL) == pytest.approx(0.001)
    assert search_on(data, estimator, Fooled(), (True, False)).test([2], LEVEL) == 0.5
    assert tg.transfer_entropy(data, "x", "y", estimator=estimator).pvalue < 0.01


def test_beside_its_next_lag_a_drifting_term_is_differenced():
    steps = np.random.default_rng(0).normal(size=(6000, 2))
    series = tg.TimeSeries({"x": steps[:, 0].cumsum(), "y": steps[:, 1]})
    nuisance = Nuisance((), np.empty((6000, 0)), np.array([True, False]))
    embedding = Embedding(series, [1, 2], nuisance=nuisance)
    small, source, target, given = high_passed(embedding, [2], [1], [3, 4])
    assert np.corrcoef(small.sample(source, small.rows).T, steps[1:-1, 0])[0, 1] > 0.99
    assert np.array_equal(
        small.sample([*target, *given[:2]], small.rows), embedding.sample([1, 3, 4], embedding.rows)
    )
    parts = small.sample([*source, given[2]], small.rows)
    assert parts.sum(axis=1) == pytest.approx(steps[1:-1, 0])
    assert high_passed(embedding, [3], [0], [2]) is None


def test_the_maximum_statistic_comes_back_as_one_tests_pvalue():
    def draw(count):
        return rng.normal(size=(count, 20)).max(axis=1)

    rng = np.random.default_rng(0)
    of_all = sequential_pvalue(3.0, draw, LEVEL)
    rng = np.random.default_rng(0)
    of_one = sequential_pvalue(3.0, draw, LEVEL.shared(20), best_of=20)
    assert sidak(of_one, 20) == pytest.approx(of_all)


@pytest.mark.parametrize("test", ["f-test", "g-test", "kernel", "held-out", "permutation"])
@pytest.mark.parametrize("estimator", ["gaussian", "discrete"])
def test_any_test_serves_any_estimator(estimator, test):
    graph = tg.discover(chain(500), estimator=estimator, test=test, alpha=0.01, **ONE_LAG)
    assert links(graph) == {("a", "b"), ("b", "c")}
    assert (graph.settings["estimator"], graph.settings["test"]) == (estimator, test)


def test_the_kernel_test_shows_what_a_linear_estimate_cannot():
    x, noise = np.random.default_rng(0).normal(size=(2, 800))
    data = {"x": x, "y": np.cos(2 * delayed(x)) + 0.3 * noise}
    own, kernel = (
        tg.transfer_entropy(data, "x", "y", estimator="gaussian", test=test, **ONE_LAG)
        for test in ("auto", "kernel")
    )
    assert own.value == kernel.value
    assert kernel.pvalue < 0.001 < 0.05 < own.pvalue


def test_own_surrogates_call_for_the_permutation_test():
    options = {"estimator": "gaussian", "surrogates": lambda values, rng: rng.permutation(values)}
    assert tg.transfer_entropy(pair(200), "x", "y", **options).settings["test"] == "permutation"
    with pytest.raises(tg.InputError, match="'f-test' cannot use these surrogates"):
        tg.transfer_entropy(pair(200), "x", "y", test="f-test", **options)


@pytest.mark.parametrize(("test", "message"), [("kernal", "kernel"), (3, "test must be a name")])
def test_an_unknown_test_is_refused(test, message):
    with pytest.raises(tg.InputError, match=message):
        tg.discover(pair(100), test=test)


def test_the_stages_of_contract_1_are_refused_with_the_upgrade_step():
    for base, members in ((Search, {}), (Prepared, {"search": None})):
        with pytest.raises(tg.PluginError, match=r"contract 1; move .* tegraph.IndependenceTest"):
            type("Old", (base,), {"__module__": "old_plugin", **members})
    with pytest.raises(tg.PluginError, match="IndependenceTest"):
        from tegraph.contracts import NO_TERMS  # noqa: F401
