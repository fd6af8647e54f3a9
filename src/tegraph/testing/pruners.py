"""What every pruner has to do."""

from itertools import pairwise
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts import Pruner
from tegraph.discovery.discover import discover
from tegraph.testing.report import expect, run_checks


def check_pruner(pruner: str | Pruner) -> None:
    """Raise `ConformanceError` unless a pruner keeps its contract, on small linear systems.

    Examples
    --------
    >>> check_pruner("greedy")
    """
    checks = [
        finds_links_with_their_lags,
        keeps_to_its_candidates,
        conditions_on_what_is_given,
        allows_for_the_search,
        allows_for_nuisance_terms,
        never_spans_two_trials,
        repeats_itself,
    ]
    run_checks(registry.pruner(pruner) if isinstance(pruner, str) else pruner, checks)


def _two_links() -> dict[str, np.ndarray]:
    """a drives b after one step, and c drives d after two."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 600))
    return {"a": a, "b": b + np.roll(a, 1), "c": c, "d": d + np.roll(c, 2)}


def _edges(pruner: Pruner, data: Any, **options: Any) -> Any:
    fixed: dict[str, Any] = {"max_lag": 2, "history": 2, "alpha": 0.01, "correction": "target"}
    fixed |= {"n_jobs": 1, "progress": False, "adjust": False}
    return discover(data, pruner=pruner, **fixed | options).edges


def _links(pruner: Pruner, data: Any, **options: Any) -> set[tuple]:
    return set(
        _edges(pruner, data, **options)[["source", "target", "lags"]].itertuples(
            index=False, name=None
        )
    )


def finds_links_with_their_lags(pruner: Pruner) -> None:
    found = _links(pruner, _two_links())
    expect(
        found == {("a", "b", (1,)), ("c", "d", (2,))},
        f"for a → b at 1 and c → d at 2, it found {found}",
    )


def keeps_to_its_candidates(pruner: Pruner) -> None:
    for options in ({"targets": "b"}, {"forbidden": [("c", "d")]}, {"allowed": [("a", "b")]}):
        found = _links(pruner, _two_links(), **options)
        expect(found == {("a", "b", (1,))}, f"with {options}, it found {found}")


def conditions_on_what_is_given(pruner: Pruner) -> None:
    cause, early, late = np.random.default_rng(1).normal(size=(3, 600))
    data = {"cause": cause, "early": early + np.roll(cause, 1), "late": late + np.roll(cause, 2)}
    found = _links(pruner, data, given="cause", targets="late")
    expect(not found, f"given their common cause, it found {found}")


def allows_for_the_search(pruner: Pruner) -> None:
    """Of 24 targets with 14 candidates each, 1 gets a parent by chance, and 12 if it does not."""
    systems = np.random.default_rng(2).normal(size=(3, 200, 8))
    count = sum(_edges(pruner, noise, alpha=0.05)["target"].nunique() for noise in systems)
    expect(
        count <= 5,
        f"{count} of 24 targets got a parent in noise; p-values must allow for task.family",
    )


def allows_for_nuisance_terms(pruner: Pruner) -> None:
    """With ``adjust=True``, a shared season is no link, and hides none."""
    season = 2 * np.sin(np.arange(600) / 5)
    found = _links(pruner, {name: x + season for name, x in _two_links().items()}, adjust=True)
    expect(found == {("a", "b", (1,)), ("c", "d", (2,))}, f"under a season, it found {found}")


def never_spans_two_trials(pruner: Pruner) -> None:
    trials = list(np.random.default_rng(3).normal(size=(300, 4, 2)))
    for before, trial in pairwise(trials):
        trial[0, 1] = 3 * before[-1, 0]
    found = _links(pruner, trials, max_lag=1, history=1)
    expect(not found, f"from one trial's end to the next one's start, it found {found}")


def repeats_itself(pruner: Pruner) -> None:
    first, second = (_edges(pruner, _two_links(), seed=5) for _ in range(2))
    expect(first.equals(second), "one seed gave two results; draw from task.seed")
