from itertools import permutations, product

import naive
import numpy as np
import pytest
from scipy import stats
from support import UNTRAINED, OneMethod, delayed, ignore_warnings, within_three_errors

import tegraph as tg
from tegraph.contracts import Level, Link, Selection, sequential_pvalue
from tegraph.significance.corrections import correct_links
from tegraph_discrete.crosstab import Block, Crosstab, entropy_tables
from tegraph_discrete.scan import Scan
from tegraph_discrete.symbols import Symbols

LEVEL = Level(0.05, 1e-4)


def scan_of(x, y, z):
    x, y, z = (Symbols(np.array(c, dtype=np.int32) + 1, int(max(c)) + 1) for c in (x, y, z))
    return Scan(Crosstab(y, z), Block.of([x]), entropy_tables(len(x.codes)))


def test_a_tie_with_surrogates_is_no_win():
    assert sequential_pvalue(1.0, np.ones, LEVEL) == 1


def test_a_null_test_stops_early():
    rng, counts = np.random.default_rng(0), []
    sequential_pvalue(0.0, lambda n: counts.append(n) or rng.normal(size=n), LEVEL)
    assert sum(counts) <= 32


def test_a_null_with_one_value_is_counted_and_not_extrapolated():
    assert 1e-5 < sequential_pvalue(1.0, np.zeros, LEVEL) < LEVEL.floor


@pytest.mark.parametrize("null", [stats.norm(), stats.chi2(1), stats.chi2(12), stats.gumbel_r()])
def test_fitted_tails_are_not_too_small(null):
    rng = np.random.default_rng(0)
    fits = [sequential_pvalue(null.isf(1e-5), lambda n: null.rvs(size=n, random_state=rng), LEVEL)
            for _ in range(30)]  # fmt: skip
    assert 0.7e-5 < np.median(fits) < 3e-4


def test_the_null_mean_is_that_of_all_permutations():
    x, z = [0, 1, 1, 2, 0, 1, 0, 1], [0, 0, 0, 0, 0, 1, 1, 1]
    ys = [[*a, *b] for a, b in product(permutations([0, 0, 1, 1, 2]), permutations([0, 1, 1]))]
    values = [naive.discrete_cmi(*(np.c_[c] for c in (x, y, z))) * 8 for y in ys]
    assert scan_of(x, ys[0], z).means[0] == pytest.approx(np.mean(values))


@pytest.mark.parametrize("n_samples", [150, 1000])
def test_the_analytic_null_agrees_with_permutations(n_samples):
    rng = np.random.default_rng(0)
    x, y, z = rng.integers([[3], [3], [2]], size=(3, n_samples))
    scan = scan_of(x, y, z)
    assert scan.ample[0]
    for draw in scan.nulls(np.array([0]), None, rng):
        counted = np.mean(draw(20_000) >= scan.scores[0])
        assert scan.analytic_pvalue(0) == pytest.approx(counted, abs=0.025)


@ignore_warnings
def test_one_coincidence_is_no_more_surprising_than_its_odds():
    event = np.arange(200) == 50
    pvalue = tg.transfer_entropy({"x": event, "y": delayed(event)}, "x", "y").pvalue
    assert pvalue == pytest.approx(1 / 198, rel=0.7)


@ignore_warnings
def test_two_runs_that_line_up_count_as_one_coincidence():
    """Shuffling single days would multiply the odds by the length of the run."""
    run = (np.arange(200) >= 50) & (np.arange(200) < 70)
    data = {"x": run, "y": delayed(run)}
    plain, guarded = (tg.transfer_entropy(data, "x", "y", adjust=a).pvalue for a in (False, True))
    assert plain == pytest.approx(1 / 180, rel=0.7)
    assert guarded >= plain  # one run is also a drifting source


@ignore_warnings
@pytest.mark.parametrize(
    ("estimator", "n_symbols", "n_trials"),
    [("gaussian", None, 300), ("discrete", 2, 300), ("discrete", 8, 300), (OneMethod(), None, 100)],
)
def test_pvalues_of_noise_are_uniform_or_conservative(estimator, n_symbols, n_trials):
    noise = (
        tg.simulate.null("white", 2, 150, n_symbols=n_symbols, seed=s) for s in range(n_trials)
    )
    pvalues = np.array(
        [tg.transfer_entropy(s.data, 0, 1, estimator=estimator).pvalue for s in noise]
    )
    assert pvalues.min() > 0
    assert within_three_errors((pvalues <= 0.05).sum(), n_trials, 0.05)
    assert 0.4 < pvalues.mean() < 0.65


@ignore_warnings
@pytest.mark.parametrize("estimator", UNTRAINED)
@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise"])
def test_few_networks_of_noise_show_a_link(estimator, pruner):
    systems = (tg.simulate.null("white", 5, 300, seed=seed) for seed in range(100))
    graphs = [tg.discover(s.data, estimator=estimator, pruner=pruner, n_jobs=1) for s in systems]
    assert within_three_errors(sum(len(g.edges) + len(g.undirected) > 0 for g in graphs), 100, 0.05)


@ignore_warnings
def test_few_sparse_taxa_get_a_parent():
    systems = (tg.simulate.sparse_taxa(300, seed=seed) for seed in range(4))
    graphs = [tg.discover(system.data, correction="target", progress=False) for system in systems]
    n_targets = sum(len(graph.histories) for graph in graphs)
    assert within_three_errors(sum(g.edges.target.nunique() for g in graphs), n_targets, 0.05)


@ignore_warnings
@pytest.mark.parametrize("pruner", ["greedy", ["greedy", "conditional"], "conditional"])
def test_two_chance_parents_do_not_vouch_for_each_other(pruner):
    """Given the other, one has a p-value near 1e-5, though neither entered below 1e-3."""
    data = tg.simulate.sparse_taxa(seed=39).data
    edges = tg.discover(data, pruner=pruner, targets=286, same_step=False).edges
    assert len(edges) == 2
    assert edges.pvalue.min() > 1e-3


@pytest.mark.parametrize("coupling", [0, 0.1, 0.5])
def test_intervals_cover_weak_and_strong_links(coupling):
    misses = 0
    for seed in range(300):
        system = tg.simulate.linear_gaussian(500, coupling=coupling, seed=seed)
        low, high = tg.transfer_entropy(system.data, "X", "Y").interval
        misses += not low <= system.out_te["X"] <= high
    assert within_three_errors(misses, 300, 0.05)


def test_qvalues_count_each_target_and_each_further_link():
    selections = [
        Selection(0, [Link(1, (1,), 0.001), Link(2, (1,), 0.04)]),
        Selection(1, [Link(2, (1,), 0.035)]),
        Selection(2, []),
    ]
    expected = stats.false_discovery_control([0.001, 0.04, 0.035, 1])
    qvalues = correct_links(selections, 0.05, "fdr", same_step=False)[0].qvalues
    assert [qvalues[p] for p in (0.001, 0.04, 0.035)] == pytest.approx(expected[:3])
