"""A pruner's own rounds give the same values fresh, resumed and with no checkpoint."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support import pair

import tegraph as tg
from tegraph.contracts import Link, Selection
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.scheduling import run_round
from tegraph.running.workers import Workers


def tasks_under(estimator):
    tasks = []

    class Collecting(tg.Pruner):
        def prune(self, problem):
            tasks.extend(problem.tasks)
            return []

    tg.discover(pair(100), estimator=estimator, pruner=Collecting())
    return tasks


def values(function, path=None, estimator="gaussian"):
    arguments = function, tasks_under(estimator), tg.Pruner(), Workers()
    if path is None:
        return run_round(*arguments, None, "0 first 0")
    with closing(Checkpoint(path, {}, {"tegraph": 2})) as checkpoint:
        return run_round(*arguments, checkpoint, "0 first 0")


LINK = Link(1, (0,), 0.25)


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        (None, None),
        ((np.int32(3), np.float32(0.5), np.True_, np.inf), [3, 0.5, True, np.inf]),
        ({"target": np.eye(2), "a": ("b",)}, {"target": [[1.0, 0.0], [0.0, 1.0]], "a": ["b"]}),
        (
            Selection(
                np.int64(0), (), [1], "", {np.int32(2): 0.5}, [Link(1, [0], np.float32(0.25))]
            ),
            Selection(0, [], (1,), "", {2: 0.5}, (LINK,)),
        ),
        (Selection(0, [LINK]), Selection(0, [LINK])),
    ],
)
def test_a_value_comes_back_in_one_form(given, returned, tmp_path):
    path = tmp_path / "run"
    runs = values(lambda _: given), values(lambda _: given, path), values(pytest.fail, path)
    assert list(map(repr, runs)) == [repr([returned] * 2)] * 3


@pytest.mark.parametrize("value", [{3: 0.1}, {1, 2}, [LINK], 1j, Selection(0, [3])])
def test_what_would_come_back_otherwise_is_refused_even_with_no_checkpoint(value):
    with pytest.raises(tg.PluginError, match="cannot be stored"):
        values(lambda _: value)


def test_another_estimators_answer_is_not_reused(tmp_path):
    def label(task):
        return task.prepared.estimator.label

    assert values(label, tmp_path / "run") == ["gaussian"] * 2
    assert values(label, tmp_path / "run", "ksg") == ["ksg"] * 2


def test_a_round_may_have_several_tasks_for_one_target(tmp_path):
    tasks = [replace(tasks_under("gaussian")[0], seed=(seed,)) for seed in range(3)]
    for function in (lambda task: task.seed[0], pytest.fail):
        with closing(Checkpoint(tmp_path / "run", {}, {"tegraph": 2})) as checkpoint:
            assert run_round(function, tasks, tg.Pruner(), Workers(), checkpoint, "0") == [0, 1, 2]
