"""Two terms that tell something only together, as in y = a XOR b."""

import math

import numpy as np

from tegraph.contracts import Search, Task

# Such links are strong as a rule, so a small share of the error rate is enough for them.
_SHARE_OF_ALPHA = 0.02


def open_pairs(search: Search, task: Task, most: float) -> np.ndarray:
    """Up to `most` pairs: all there are, or else a drifting source's adjacent lags."""
    embedding = task.embedding
    n_open = len(task.past) + len(task.candidates) + len(task.given) - len(search.given)
    if math.comb(n_open, 2) <= most:
        terms = search.open_members(np.concatenate([task.past, task.candidates]), search.given)
        return terms[np.transpose(np.triu_indices(len(terms), 1))]
    slow = task.candidates[embedding.nuisance.drifting[embedding.variable(task.candidates)]]
    slow = search.open_members(slow, search.given)
    pairs = np.column_stack([slow, slow + embedding.n_variables])
    pairs = pairs[np.isin(pairs[:, 1], slow)]
    return pairs if len(pairs) <= most else pairs[:0]


def best_pair(search: Search, pairs: np.ndarray, task: Task) -> dict[int, float]:
    """The best of `pairs` with their p-value, or nothing if they fail."""
    pair = pairs[search.scores(pairs).argmax()].tolist()
    n_tests = math.comb(len(task.family) + len(task.past) - 1, 2) / _SHARE_OF_ALPHA
    pvalue = search.test(pair, task.level, n_tests)
    return dict.fromkeys(pair, pvalue) if pvalue <= task.level.alpha else {}
