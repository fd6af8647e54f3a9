"""Pruners that test every candidate under one fixed rule of conditioning."""

import numpy as np

from tegraph.contracts import Pruner, Search, Selection, Task
from tegraph_pruners.greedy import forward

_TOO_MANY_CONDITIONS = (
    "The samples cannot carry conditioning on every candidate, so each link was tested given "
    "those that a forward search chose"
)


class Pairwise(Pruner):
    """Tests each term given only the target's own past, and so keeps indirect links too."""

    def select(self, task: Task) -> Selection:
        pvalues = _significant(task.search(task.past), task.candidates, task)
        return Selection(task.target, task.links(pvalues))


class Conditional(Pruner):
    """Tests each term given the target's own past and every other candidate."""

    def select(self, task: Task) -> Selection:
        search = task.search([*task.past, *task.candidates])
        screened = len(task.candidates) < len(task.family)
        if screened or task.prepared.load(search.target, search.given) <= 1:
            return Selection(task.target, task.links(_significant(search, task.candidates, task)))

        search = task.search(task.past)
        entry_pvalues = forward(search, task.candidates, task.family, task.level)
        pvalues = _significant(search, np.array(list(entry_pvalues), dtype=np.intp), task)
        links = task.links(pvalues, min(entry_pvalues.values(), default=0))
        return Selection(task.target, links, doubt=_TOO_MANY_CONDITIONS)


def _significant(search: Search, terms: np.ndarray, task: Task) -> dict[int, float]:
    """Test from the strongest term down, until one fails."""
    pvalues: dict[int, float] = {}
    ranked = terms[np.argsort(-search.scores(terms), kind="stable")] if len(terms) else terms
    for term in ranked.tolist():
        pvalue = search.test([term], task.level, task.family)
        if pvalue > task.level.alpha:
            break
        pvalues[term] = pvalue
    return pvalues
