"""Two terms that tell something only together, as in y = a XOR b."""

import math

import numpy as np

from tegraph.contracts import Search, Task

# Such links are strong as a rule, so a small share of the error rate is enough for them.
_SHARE_OF_ALPHA = 0.02


def open_pairs(search: Search, task: Task, most: float) -> np.ndarray:
    """Up to `most` pairs: all there are, or else a drifting source's adjacent lags."""
    n_open = len(task.past) + len(task.candidates) + len(task.given) - len(search.given)
    if math.comb(n_open, 2) <= most:
        terms = search.open_members(np.concatenate([task.past, task.candidates]), search.given)
        return terms[np.transpose(np.triu_indices(len(terms), 1))]
    pairs = adjacent_lags(search, task)
    return pairs if len(pairs) <= most else pairs[:0]


def adjacent_lags(search: Search, task: Task) -> np.ndarray:
    """Pairs of a drifting source's open lags, which hold its change and its level."""
    embedding = task.embedding
    slow = task.candidates[embedding.nuisance.drifting[embedding.variable(task.candidates)]]
    slow = search.open_members(slow, search.given)
    pairs = np.column_stack([slow, slow + embedding.n_variables])
    return pairs[np.isin(pairs[:, 1], slow)]


def best_change(search: Search, task: Task) -> dict[int, float]:
    """`best_pair` in the error-correction form, where series grow. It is then the usual link."""
    growing = task.embedding.nuisance.growing
    return _tested(search, adjacent_lags(search, task), task, len(task.family)) if growing else {}


def best_pair(search: Search, task: Task, most: float) -> dict[int, float]:
    """The best of the `open_pairs` with their p-value, or nothing if they fail."""
    n_tests = math.comb(len(task.family) + len(task.past) - 1, 2) / _SHARE_OF_ALPHA
    return _tested(search, open_pairs(search, task, most), task, n_tests)


def _tested(search: Search, pairs: np.ndarray, task: Task, n_tests: float) -> dict[int, float]:
    if not len(pairs):
        return {}
    pair = pairs[search.scores(pairs).argmax()].tolist()
    pvalue = search.test(pair, task.level, n_tests)
    return dict.fromkeys(pair, pvalue) if pvalue <= task.level.alpha else {}
