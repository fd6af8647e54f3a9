"""Forward selection and backward elimination, after Novelli et al. (2019)."""

import numpy as np

from tegraph.contracts import Level, Pruner, Query, Search, Selection, Task


class Greedy(Pruner):
    """Grows each target's set of parents term by term, then removes what became redundant."""

    def first_query(self, task: Task) -> Query:
        return task.query(task.past[1:] if len(task.past) > 1 else task.candidates, task.past[:1])

    def select(self, task: Task) -> Selection:
        search, level = task.search(task.past[:1]), task.level
        further = task.past[1:]
        past = [task.past[0], *forward(search, further, further, Level(level.alpha, level.alpha))]

        entry_pvalues = forward(search, task.candidates, task.family, level)
        terms = _backward(search, list(entry_pvalues), level.alpha)
        if len(terms) > 1 and search.test(terms, Level(level.alpha, level.alpha)) > level.alpha:
            terms = []
        # The last term to enter has already been tested given all the others.
        known = dict(list(entry_pvalues.items())[-1:]) if terms == list(entry_pvalues) else {}
        pvalues = _confirm(search, terms, known, task)
        history = tuple(sorted(int(task.embedding.lag(term)) for term in past))
        links = task.links(pvalues, min(entry_pvalues.values(), default=0))
        return Selection(task.target, links, history)


def forward(
    search: Search, candidates: np.ndarray, family: np.ndarray, level: Level
) -> dict[int, float]:
    """Add the best candidate for as long as it beats the maximum statistic.

    Returns the terms in the order added, each with its p-value on entry.
    """
    added: dict[int, float] = {}
    while len(candidates):
        best = int(candidates[search.scores(candidates).argmax()])
        pvalue = search.test([best], level, family)
        if pvalue > level.alpha:
            break
        search.add(best)
        added[best] = pvalue
        candidates = candidates[candidates != best]
    return added


def _backward(search: Search, terms: list[int], alpha: float) -> list[int]:
    """Drop the weakest term for as long as it fails the minimum statistic."""
    while len(terms) > 1:
        weakest = terms[search.scores(np.array(terms)).argmin()]
        # The weakest of k independent surrogates is this strong with probability p^k.
        limit = alpha ** (1 / len(terms))
        if search.test([weakest], Level(limit, limit)) <= limit:
            break
        search.drop(weakest)
        terms.remove(weakest)
    return terms


def _confirm(
    search: Search, terms: list[int], known: dict[int, float], task: Task
) -> dict[int, float]:
    """Test each term given the others, against the whole family; drop the worst until all pass."""
    while terms:
        untested = [term for term in terms if term not in known]
        pvalues = known | {term: search.test([term], task.level, task.family) for term in untested}
        worst = max(terms, key=pvalues.__getitem__)
        if pvalues[worst] <= task.level.alpha:
            return pvalues
        search.drop(worst)
        terms, known = [term for term in terms if term != worst], {}
    return {}
