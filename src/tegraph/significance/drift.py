"""The guard against spurious regression (Granger and Newbold 1974).

The levels of two series with near-unit roots match by chance far more often than any test
expects. So a link from such a source also has to show in its high-pass part, given its low-pass
part. The first is stationary, and conditioning on the second keeps it out of the noise.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from tegraph.contracts import Embedding, Terms
from tegraph.contracts.search import without
from tegraph.numerics.columns import running_mean

# The filtered source forgets its level this many times over, which is enough for a normal limit.
_N_SPANS = 60


def is_twice_integrated(values: np.ndarray) -> bool:
    """Whether the differences of any column have a unit root too, by Dickey and Fuller's test."""
    steps = np.diff(values, axis=0)
    steps = steps - steps.mean(axis=0)
    # This is n times 1 less the AR(1) coefficient, whose 1% point under a unit root is about 20.
    statistics = len(steps) * (np.diff(steps, axis=0) ** 2).sum(axis=0) / 2
    return bool((statistics < 20 * (steps**2).sum(axis=0)).any())


def high_passed(
    embedding: Embedding, source: Terms, target: Terms, given: Terms
) -> tuple[Embedding, Terms, Terms, Terms] | None:
    """The same question on a small embedding in which no source drifts; None if none does.

    The low-pass part is an exponentially weighted running mean. If the neighbouring lag of a term's
    variable is given, all that it adds is the difference of the two, so that is filtered instead.
    """
    variable, lag, series = embedding.variable, embedding.lag, embedding.series
    drifting = [term for term in source if embedding.nuisance.drifting[variable(term)]]
    if not drifting or not len(rows := embedding.complete_rows(source, target, given)):
        return None
    given, steady = without(given, source), without(source, drifting)
    filtered: dict[Hashable, np.ndarray] = {}
    for term in drifting:
        values, step = embedding.sample([term], rows), embedding.n_variables
        if beside := [other for other in (term + step, term - step) if other in given]:
            values = values - embedding.sample(beside[:1], rows)
        span, slow = max(len(rows) / _N_SPANS, 2), []
        for _ in range(1 + is_twice_integrated(values)):
            slow.append(running_mean(values, span))
            values = values - slow[-1]
        for name, part in (("high-passed", values), ("low-passed", np.hstack(slow))):
            column = np.zeros((len(series), part.shape[1]))
            column[rows - lag(term)] = part
            filtered[f"{series.names[variable(term)]} at lag {lag(term)}, {name}"] = column

    kept = list(dict.fromkeys(int(variable(term)) for term in (*target, *given, *steady)))
    mask = np.zeros(len(series), dtype=bool)
    mask[rows] = True
    still_drifting = np.r_[embedding.nuisance.drifting[kept], np.zeros(len(filtered), dtype=bool)]
    small = Embedding(
        series.select([series.names[at] for at in kept]).with_added(filtered),
        {int(lag(term)) for term in (*source, *given)},
        mask=mask,
        nuisance=replace(embedding.nuisance, drifting=still_drifting),
        surrogates=embedding.surrogates,
        seed=embedding.seed,
        open_ended=embedding.open_ended,
        logged=embedding.logged,
    )

    def moved(terms: Terms) -> list[int]:
        return [int(kept.index(variable(term)) + lag(term) * small.n_variables) for term in terms]

    high = [len(kept) + 2 * at + int(lag(t)) * small.n_variables for at, t in enumerate(drifting)]
    return small, moved(steady) + high, moved(target), moved(given) + [term + 1 for term in high]
