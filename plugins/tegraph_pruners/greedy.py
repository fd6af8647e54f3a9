"""Forward selection and backward elimination, after Novelli et al. (2019)."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tegraph.contracts import InputError, Level, Pruner, Query, Search, Selection, Task
from tegraph_pruners.pairs import best_change, best_pair

# Most searches end on noise. A swap costs another test, so none is tried above this p-value.
_NO_SIGN_OF_A_LINK = 0.4


class Greedy(Pruner):
    """Grows each target's set of parents term by term, then removes what became redundant.

    Parameters
    ----------
    pairs : bool or "auto"
        Whether to try pairs of terms once no single one passes. By default, where that is cheap.
    """

    conditional = True

    def __init__(self, *, pairs: bool | Literal["auto"] = "auto", estimator: Any = None) -> None:
        if not isinstance(pairs, bool) and pairs != "auto":
            raise InputError(f"pairs must be True, False or 'auto', not {pairs!r}")
        super().__init__(estimator=estimator)
        self.pairs = pairs

    def first_query(self, task: Task) -> Query:
        return task.query(task.past[1:] if len(task.past) > 1 else task.candidates, task.past[:1])

    def select(self, task: Task) -> Selection:
        search, level = task.search(task.past[:1]), task.level
        has_memory = _add_history(search, task)
        entry_pvalues, paired = self._grow(search, task)
        if other := has_memory and self._sources_first(search, task):
            search, entry_pvalues, paired = other
        terms = _backward(search, list(entry_pvalues), level.alpha)
        if len(terms) > 1 and search.screen(terms, Level(level.alpha, level.alpha)) > level.alpha:
            terms = []
        # Beside a long own past, parents pass only while the others are known, even a failed one.
        pvalues = _passing(search, terms, task) if other else task.confirm(search, terms)
        pvalues = {term: max(pvalue, paired.get(term, 0)) for term, pvalue in pvalues.items()}
        past = [term for term in task.past.tolist() if term in search.given]
        links = task.links(pvalues, min(entry_pvalues.values(), default=0))
        return Selection(
            task.target, links, tuple(map(task.embedding.lag, past)), misses=search.misses
        )

    def _sources_first(self, first: Search, task: Task) -> tuple[Search, dict, dict] | None:
        """A second search that takes the own past last, if it finds what the `first` could not.

        In a smooth system a long own past reveals the parents' joint effect (Takens 1981), and
        leaves each alone too little to pass on.
        """
        search = task.search(task.past[:1])
        entered, paired = self._grow(search, replace(task, past=task.past[:1]))
        if not (new := [term for term in entered if term not in first.given]):
            return None
        if first.screen(new, task.level, len(task.family) * len(new)) > task.level.alpha:
            return None
        _add_history(search, task)
        return search, entered, paired

    def _grow(self, search: Search, task: Task) -> tuple[dict[int, float], dict[int, float]]:
        """The sources' terms in the order added, with their p-values; and those added in pairs."""
        entered = forward(search, task.candidates, task.family, task.level)
        paired: dict[int, float] = {}
        most = {"auto": search.cheap_pairs, True: math.inf, False: 0}[self.pairs]
        while most and (pair := best_change(search, task) or best_pair(search, task, most)):
            for term in pair:
                search.add(term)
            paired |= pair
            entered |= {term: pair[term] for term in pair if term not in task.past}
            rest = search.open_members(task.candidates, search.given)
            entered |= forward(search, rest, task.family, task.level)
        return entered, paired


def _passing(search: Search, terms: list[int], task: Task) -> dict[int, float]:
    pvalues = {term: search.test([term], task.level, task.family) for term in terms}
    return {term: pvalue for term, pvalue in pvalues.items() if pvalue <= task.level.alpha}


def _add_history(search: Search, task: Task) -> bool:
    """Add the further own lags that matter, and say whether any does."""
    further, alpha = task.past[1:], task.level.alpha
    return bool(
        forward(search, search.open_members(further, search.given), further, Level(alpha, alpha))
    )


def forward(
    search: Search, candidates: np.ndarray, family: np.ndarray, level: Level
) -> dict[int, float]:
    """Add the best candidate for as long as it beats the maximum statistic.

    One that fails may still take the place of a term that is weaker beside it. Returns the terms
    in the order added, each with the p-value at which its place was opened.
    """
    added: dict[int, float] = {}
    while len(candidates):
        best = int(candidates[search.scores(candidates).argmax()])
        pvalue = search.screen([best], level, family)
        if pvalue > level.alpha:
            rivals = list(added) if pvalue < _NO_SIGN_OF_A_LINK else []
            if (proxy := _displaced(search, best, rivals, family, level)) is None:
                search.misses[best] = pvalue
                break
            search.drop(proxy)
            pvalue = added.pop(proxy)
        search.add(best)
        added[best] = pvalue
        candidates = candidates[candidates != best]
    return added


def _displaced(
    search: Search, rival: int, terms: list[int], family: np.ndarray, level: Level
) -> int | None:
    """The one of `terms` that is weaker than `rival` beside it, if `rival` passes in its place.

    A proxy that entered first can leave too little for the true parent to pass on.
    """
    if not terms:
        return None
    search.add(rival)
    weakest = [*terms, rival][search.scores(np.array([*terms, rival])).argmin()]
    search.drop(rival)
    if weakest == rival:
        return None
    search.drop(weakest)
    passes = search.screen([rival], level, family) <= level.alpha
    search.add(weakest)
    return weakest if passes else None


def _backward(search: Search, terms: list[int], alpha: float) -> list[int]:
    """Drop the weakest term for as long as it fails the minimum statistic."""
    while len(terms) > 1:
        weakest = terms[search.scores(np.array(terms)).argmin()]
        # The weakest of k independent surrogates is this strong with probability p^k.
        limit = alpha ** (1 / len(terms))
        if search.screen([weakest], Level(limit, limit)) <= limit:
            break
        search.drop(weakest)
        terms.remove(weakest)
    return terms
