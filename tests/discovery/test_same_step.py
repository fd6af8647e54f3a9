"""What a pruner may do besides lagged arrows: rounds, lag 0 and undirected links."""

import numpy as np
import pytest
from support import delayed

import tegraph as tg
from tegraph.contracts import Link, Selection

A, B, C = range(3)
PLAIN = {"max_lag": 1, "history": 1, "adjust": False, "estimator": "gaussian", "same_step": True}


def system(n_steps=20_000):
    """a drives b within a step, and c after one."""
    a, b, c = np.random.default_rng(0).normal(size=(3, n_steps))
    return {"a": a, "b": b - a, "c": c + delayed(a)}


class Stating(tg.Pruner):
    """Returns the (source, target, lags, p-value) that it is given."""

    same_step = True

    def __init__(self, arrows=(), pairs=()):
        super().__init__()
        self.arrows, self.pairs = arrows, pairs

    def select(self, task):
        links, pairs = (
            [Link(s, lags, p) for s, t, lags, p in rows if t == task.target]
            for rows in (self.arrows, self.pairs)
        )
        return Selection(task.target, links, undirected=pairs)


class Offered(Stating):
    def select(self, task):
        return Selection(task.target, task.links(dict.fromkeys(task.present.tolist(), 1e-9)))


def arrows(graph):
    return set(graph.edges[["source", "target", "lags"]].itertuples(index=False, name=None))


def test_an_arrow_at_lag_0_is_measured():
    graph = tg.discover(system(), pruner=Stating([(A, B, (0,), 1e-9)]), **PLAIN)
    assert arrows(graph) == {("a", "b", (0,))}
    assert graph.edges.te[0] == pytest.approx(np.log(2) / 2, abs=0.02)
    assert graph.n_candidates == dict.fromkeys("abc", 4)


def test_a_pair_from_both_ends_is_one_row_with_the_larger_pvalue(tmp_path):
    pruner = Stating(pairs=[(A, B, (0,), 1e-9), (B, A, (0,), 1e-4)])
    for _ in range(2):  # the second time from the checkpoint
        graph = tg.discover(system(), pruner=pruner, checkpoint=tmp_path / "kept", **PLAIN)
        (row,) = graph.undirected.itertuples()
        assert (row.a, row.b, row.pvalue, graph.edges.empty) == ("a", "b", 1e-4, True)
        assert (row.information, row.effect) == pytest.approx(
            (np.log(2) / 2, -(0.5**0.5)), abs=0.02
        )
    doubted = Stating(pairs=[(A, B, (0,), 1e-9), (B, A, (0,), 0.5)])
    assert tg.discover(system(500), pruner=doubted, **PLAIN).undirected.empty


def test_a_pair_is_measured_given_the_parents_of_both_ends():
    a, b, c = np.random.default_rng(0).normal(size=(3, 5000))
    data, pair = {"a": a, "b": b + delayed(a), "c": c + delayed(a)}, [(B, C, (0,), 1e-9)]
    alone, given = (
        tg.discover(data, pruner=Stating(parents, pair), **PLAIN).undirected.effect[0]
        for parents in ([], [(A, B, (1,), 1e-9)])
    )
    assert (alone, given) == pytest.approx((0.5, 0), abs=0.04)


def test_a_pair_of_labels_has_no_effect():
    codes = np.random.default_rng(0).integers(3, size=3000)
    data = {"a": np.array(list("uvw"))[codes], "b": codes == 0}
    options = PLAIN | {"estimator": "discrete", "unit": "bits", "targets": "b"}
    graph = tg.discover(data, pruner=Stating(pairs=[(A, B, (0,), 1e-9)]), **options)
    assert graph.undirected.information[0] == pytest.approx(0.918, abs=0.03)
    assert np.isnan(graph.undirected.effect[0])


def test_arrows_and_pairs_share_one_correction():
    pruner = Stating([(A, C, (1,), 0.02)], [(A, B, (0,), 0.001), (B, C, (0,), 0.04)])
    graph = tg.discover(system(500), pruner=pruner, alpha=0.09, **PLAIN)
    # Each kind has a test for each of three targets, and its ranks start from its share.
    assert [*graph.undirected.qvalue, *graph.edges.qvalue] == pytest.approx([0.012, 0.08])
    assert graph.threshold == pytest.approx(0.09 * 0.75 / 3)
    graph = tg.discover(system(500), pruner=pruner, correction="target", **PLAIN)
    assert (len(graph.undirected), graph.threshold) == (1, pytest.approx(0.0375))


def test_min_te_removes_both_kinds():
    pruner = Stating([(A, B, (0,), 1e-9)], [(B, C, (0,), 1e-9)])
    graph = tg.discover(system(500), pruner=pruner, min_te=1, **PLAIN)
    assert (graph.edges.empty, graph.undirected.empty) == (True, True)
    assert list(graph.near_misses.lags) == [(0,)]


@pytest.mark.parametrize("kind", ["arrows", "pairs"])
def test_a_contradiction_is_refused(kind):
    stated = {"arrows": [(A, B, (0,), 1e-9)], "pairs": []}
    stated[kind].append((B, A, (0,), 1e-9))
    with pytest.raises(tg.PluginError, match="at lag 0 in two ways"):
        tg.discover(system(500), pruner=Stating(**stated), **PLAIN)


def test_lag_0_keeps_to_the_permitted_sources():
    graph = tg.discover(system(500), pruner=Offered(), allowed=[("a", "b")], **PLAIN)
    assert arrows(graph) == {("a", "b", (0,))}
    with pytest.raises(tg.PluginError, match="not among its candidates"):
        tg.discover(system(500), pruner=Stating(pairs=[(A, B, (0,), 0.0)]), given="a", **PLAIN)


def test_a_following_pruner_judges_lag_0_only_if_it_looks_there():
    lagged = [(A, C, (1,), 1e-9), (C, A, (1,), 1e-9)]
    first = Stating([(A, B, (0, 1), 1e-9), *lagged], [(B, C, (0,), 1e-9)])
    graph = tg.discover(system(500), pruner=[first, "greedy"], **PLAIN)
    assert (arrows(graph), len(graph.undirected)) == ({("a", "b", (0,)), ("a", "c", (1,))}, 1)
    graph = tg.discover(system(500), pruner=[first, Offered()], **PLAIN)
    assert (arrows(graph), len(graph.undirected)) == ({("a", "b", (0,)), ("b", "c", (0,))}, 0)
    graph = tg.discover(system(500), pruner=["greedy", Offered()], targets="b", **PLAIN)
    assert graph.parents("b") == ["a", "c"]


def test_twins_are_noted_at_lag_0():
    data = system(500)
    with pytest.warns(tg.TegraphWarning, match="interchangeable as parents of 'b'"):
        tg.discover(data | {"copy": 2 * data["a"]}, pruner=Stating([(A, B, (0,), 0.0)]), **PLAIN)


def test_rounds_resume_from_a_checkpoint(tmp_path):
    ran, seen = [], []

    class Rounds(tg.Pruner):
        def prune(self, problem):
            seen.append(problem.map(lambda task: ran.append(task.target) or {"at": task.target}))
            if len(seen) == 1:
                raise KeyboardInterrupt
            return problem.map(tg.pruner("greedy").select, problem.tasks[C:])

    options = PLAIN | {"same_step": False, "pruner": Rounds(), "checkpoint": tmp_path / "kept"}
    with pytest.raises(KeyboardInterrupt):
        tg.discover(system(500), **options)
    assert arrows(tg.discover(system(500), **options)) == {("a", "c", (1,))}
    assert (sorted(ran), seen) == ([A, B, C], [[{"at": A}, {"at": B}, {"at": C}]] * 2)


def test_lag_0_stays_beside_the_delays_of_an_estimator_that_looks_back():
    class LookingBack(type(tg.estimator("gaussian"))):
        looks_back = True

    data = system(2000)
    data |= {"b": data["b"] + delayed(data["a"], 3)}
    stated = Stating([(A, B, (0, 1), 1e-9), (A, C, (0,), 1e-9)])
    graph = tg.discover(data, pruner=stated, estimator=LookingBack())
    assert arrows(graph) == {("a", "b", (0, 3)), ("a", "c", (0,))}
