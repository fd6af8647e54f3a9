"""Two terms that tell something only together, as in y = a XOR b."""

import math

import numpy as np

from tegraph.contracts import Search, Task, sidak

# Such links are strong as a rule, so a small share of the error rate is enough for them.
_SHARE_OF_ALPHA = 0.02


def best_pair(search: Search, terms: np.ndarray, task: Task) -> dict[int, float]:
    """The best two of `terms` with their p-value, or nothing if they fail."""
    pairs = terms[np.transpose(np.triu_indices(len(terms), 1))]
    pair = pairs[search.scores(pairs).argmax()].tolist()
    n_tests = math.comb(len(task.family) + len(task.past) - 1, 2) / _SHARE_OF_ALPHA
    pvalue = sidak(search.test(pair, task.level.shared(n_tests)), n_tests)
    return dict.fromkeys(pair, pvalue) if pvalue <= task.level.alpha else {}
