"""What the contracts promise to estimators and pruners that the engine knows nothing of."""

import pickle
import threading

import naive
import numpy as np
import pytest
from support import BUNDLED, OneMethod, chain, delayed, links, pair

import tegraph as tg
from tegraph.contracts import Embedding, Level, Link, Prepared, Query, Selection
from tegraph.contracts.nuisance import Nuisance
from tegraph.contracts.surrogates import Surrogates
from tegraph.significance.method import Method

LEVEL = Level(0.05, 1e-3)


def as_object(estimator):
    return tg.estimator(estimator) if isinstance(estimator, str) else estimator


def drifting_pair():
    """Two independent series whose level moves together, and the period of each row."""
    rng = np.random.default_rng(0)
    period = np.arange(1200) // 100
    return tg.TimeSeries(rng.random((1200, 2)) < 0.15 + 0.7 * (period[:, None] % 2)), period


def first_to_second(estimator, embedding):
    prepared = Method(as_object(estimator)).prepare(embedding)
    source, target, given = (embedding.terms(*term) for term in ((0, 1), (1, 0), (1, 1)))
    (answer,) = prepared.estimate([Query([source], target, given)])
    search = prepared.search(target, given, np.random.default_rng(0))
    return answer.corrected[0], search.test(source, LEVEL)


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
def test_nuisance_terms_are_conditioned_on(estimator):
    series, period = drifting_pair()
    nuisance = Nuisance(("period",), period[:, None] % 2 * 1.0, np.zeros(2, dtype=bool))
    plain = first_to_second(estimator, Embedding(series, [1]))
    adjusted = first_to_second(estimator, Embedding(series, [1], nuisance=nuisance))
    assert plain[0] > 0.03 > 0.003 > adjusted[0]
    assert plain[1] < 0.001 < 0.05 < adjusted[1]


@pytest.mark.parametrize("estimator", ["discrete", "ksg", OneMethod()])
def test_surrogates_stay_within_their_blocks(estimator):
    series, period = drifting_pair()
    embedding = Embedding(series, [1], surrogates=Surrogates(period))
    assert first_to_second(estimator, embedding)[1] > 0.05


def test_an_estimator_is_prepared_once_and_asked_in_batches_across_targets():
    log = []

    class Stacked(Prepared):
        def estimate(self, queries):
            log.append(len(queries))
            return super().estimate(queries)

    class Recurrent(OneMethod):
        def prepare(self, embedding):
            log.append(embedding.series.trial.max() + 1)
            return Stacked(self, embedding)

    tg.connectivity([chain(50, seed) for seed in range(7)], estimator=Recurrent())
    assert log == [7, 4]


def test_a_serial_estimator_stays_on_the_callers_thread():
    threads = set()

    class Foreign(OneMethod):
        workers = "serial"

        def cmi(self, source, target, given):
            threads.add(threading.current_thread())
            return super().cmi(source, target, given)

    tg.discover(pair(200), estimator=Foreign(), n_jobs=2)
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("estimator", BUNDLED)
def test_a_task_gives_the_same_answer_after_pickling(estimator):
    class Remote(tg.Pruner):
        conditional = True

        def select(self, task):
            return tg.pruner("greedy").select(pickle.loads(pickle.dumps(task)))

    data, options = chain(200), {"estimator": estimator, "correction": "target"}
    assert tg.discover(data, pruner=Remote(), **options).edges.equals(
        tg.discover(data, **options).edges
    )


class Correlations(tg.Pruner):
    """Sees the whole network at once, and uses the series alone."""

    def prune(self, problem):
        values = problem.embedding.series.values
        for task in problem.tasks:
            strength = [np.corrcoef(delayed(x), values[:, task.target])[0, 1] for x in values.T]
            strong = [t for t in task.candidates if strength[task.embedding.variable(t)] > 0.5]
            yield Selection(task.target, task.links(dict.fromkeys(strong, 1e-6)))


def test_a_foreign_pruner_has_its_links_measured_and_corrected():
    graph = tg.discover(chain(), pruner=Correlations())
    assert links(graph) == {("a", "b"), ("b", "c")}
    assert graph.edges.qvalue.tolist() == pytest.approx([2e-6, 2e-6])
    expected = naive.gaussian_cmi(*naive.te_samples([chain()], "b", "c"))
    assert graph.edges.te[0] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("link", "message"), [(Link(0, (9,), 0.01), "not among"), (Link(0, (1,), np.nan), "NaN")]
)
def test_a_pruner_that_breaks_the_contract_is_named(link, message):
    class Careless(tg.Pruner):
        def select(self, task):
            return Selection(task.target, [link])

    with pytest.raises(tg.PluginError, match=f"'Careless' returned .*{message}"):
        tg.discover(pair(), pruner=Careless(), targets="y")


@pytest.mark.parametrize(
    "analysis",
    [
        tg.discover,
        tg.connectivity,
        tg.key_drivers,
        lambda d, **o: tg.transfer_entropy(d, "x", "y", **o),
    ],
)
def test_nan_from_an_estimator_is_an_error_and_never_a_link(analysis):
    class Broken(tg.Estimator):
        def cmi(self, source, target, given):
            return np.nan

    with pytest.raises(tg.PluginError, match="'Broken' returned NaN"):
        analysis(pair(), estimator=Broken())
