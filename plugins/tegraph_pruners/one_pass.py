"""Pruners that test every candidate under one fixed rule of conditioning."""

from dataclasses import replace

import numpy as np

from tegraph.contracts import Pruner, Query, Search, Selection, Task
from tegraph_pruners.greedy import forward

_TOO_MANY_CONDITIONS = (
    "There are too few samples to condition on every candidate, so each link was tested given "
    "those that a forward search chose"
)


class Pairwise(Pruner):
    """Tests each term given only the target's own past, and so keeps indirect links too."""

    def first_query(self, task: Task) -> Query:
        return task.query(task.candidates, task.past)

    def select(self, task: Task) -> Selection:
        return _test_each(task.search(task.past), task)


class Conditional(Pruner):
    """Tests each term given the target's own past and every other candidate."""

    conditional = True

    def first_query(self, task: Task) -> Query:
        if not _can_condition_on_all(task):
            return task.query(task.candidates, task.past)
        candidates = _without_twins(task).candidates
        return task.query(candidates, np.concatenate([task.past, candidates]))

    def select(self, task: Task) -> Selection:
        if _can_condition_on_all(task):
            task = _without_twins(task)
            return _test_each(task.search([*task.past, *task.candidates]), task)

        search = task.search(task.past)
        entry_pvalues = forward(search, task.candidates, task.family, task.level)
        pvalues = _significant(search, np.array(list(entry_pvalues), dtype=np.intp), task)
        links = task.links(pvalues, min(entry_pvalues.values(), default=0))
        return Selection(task.target, links, doubt=_TOO_MANY_CONDITIONS, misses=search.misses)


def _can_condition_on_all(task: Task) -> bool:
    screened = len(task.candidates) < len(task.family)
    query = task.query(task.candidates, [*task.past, *task.candidates])
    return screened or task.prepared.load(query.target, query.given) <= 1


def _without_twins(task: Task) -> Task:
    """Given its twin a parent adds nothing, and so both would be lost. The first one stays."""
    embedding, candidates = task.embedding, task.candidates
    if not embedding.redundancy.anywhere:
        return task
    implied = []
    for lag in np.unique(embedding.lag(candidates)):
        variables = embedding.variable(candidates[embedding.lag(candidates) == lag])
        implied += embedding.terms(embedding.redundancy.implied(variables.tolist()), lag).tolist()
    return replace(task, candidates=Search.open_members(candidates, implied))


def _test_each(search: Search, task: Task) -> Selection:
    links = task.links(_significant(search, task.candidates, task))
    return Selection(task.target, links, misses=search.misses)


def _significant(search: Search, terms: np.ndarray, task: Task) -> dict[int, float]:
    """Test from the strongest term down, until one fails."""
    pvalues: dict[int, float] = {}
    ranked = terms[np.argsort(-search.scores(terms), kind="stable")] if len(terms) else terms
    for term in ranked.tolist():
        pvalue = search.test([term], task.level, task.family)
        if pvalue > task.level.alpha:
            search.misses[term] = pvalue
            break
        pvalues[term] = pvalue
    return pvalues
