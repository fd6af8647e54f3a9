"""What a search could say nothing about, so that "no link" is not mistaken for a finding."""

from collections.abc import Collection, Hashable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Embedding
from tegraph.discovery.pruned import Pruned
from tegraph.errors import listing

CONSTANT, NO_ROLE = "constant or empty", "too few samples"
NO_TARGET, NO_SOURCE = f"{NO_ROLE} as a target", f"{NO_ROLE} as a source"

# On fewer samples, even a perfect copy of a coin's tosses has a p-value above 0.001.
_FEWEST_SAMPLES = 10
_PAIRS_SHOWN = 3


class Untested(NamedTuple):
    """The reason by variable, notes on those that lack samples, and the targets that have them."""

    reasons: dict[Hashable, str]
    notes: list[str]
    tested: list[Pruned]


def find_untested(
    embedding: Embedding, results: Sequence[Pruned], varying: Collection[int]
) -> Untested:
    names, size = embedding.series.names, embedding.n_variables
    found = dict.fromkeys(sorted(set(range(size)).difference(varying)), CONSTANT)
    tested, lacked = list(results), dict[int, np.ndarray]()
    if embedding.gappy.any():
        tested, n_offered, n_lacking = [], np.zeros(size, int), np.zeros(size, int)
        n_missing = embedding.series.missing.sum(axis=1)
        for result in results:
            if (lacking := _lacking_sources(result, n_missing)) is None:
                found[result.task.target] = NO_TARGET
                continue
            tested.append(result)
            n_offered[embedding.variable(result.task.family)] += 1
            n_lacking[lacking] += 1
            lacked[result.task.target] = lacking
        for source in np.flatnonzero((n_lacking == n_offered) & (n_offered > 0)).tolist():
            found[source] = NO_ROLE if source in found else NO_SOURCE
        lacked = {t: own[n_lacking[own] < n_offered[own]] for t, own in lacked.items()}

    reasons = {names[variable]: found[variable] for variable in sorted(found)}
    notes = [
        f"Not tested ({reason}): {listing(own)}. A test needs values at consecutive steps."
        for reason in (NO_ROLE, NO_TARGET, NO_SOURCE)
        if (own := [name for name in reasons if reasons[name] == reason])
    ]
    # A wide, gappy table has too many such pairs to list them all.
    if n_pairs := sum(map(len, lacked.values())):
        pairs = ((names[source], names[t]) for t, own in lacked.items() for source in own)
        more = f" and {n_pairs - _PAIRS_SHOWN} more" * (n_pairs > _PAIRS_SHOWN)
        shown = listing(islice(pairs, _PAIRS_SHOWN)) + more
        notes.append(f"Not tested (too few samples of source and target together): {shown}.")
    return Untested(reasons, notes, tested)


def _lacking_sources(result: Pruned, n_missing: np.ndarray) -> np.ndarray | None:
    """The sources that share too few samples with a target. None if it has too few itself."""
    task, embedding = result.task, result.task.embedding
    roles = embedding.terms(task.target, 0), result.past, task.given
    rows, parents = embedding.complete_rows(*roles), [k.source for k in result.selection.links]
    needed = max(task.prepared.fewest_samples(*roles) + 1, _FEWEST_SAMPLES)
    needed = min(needed, len(embedding.rows))
    if len(rows) < needed and not parents:
        return None
    sources = np.setdiff1d(embedding.variable(task.family), parents).astype(np.intp)
    sources = sources[len(rows) - n_missing[sources] < needed]
    known = ~embedding.series.missing[sources]
    lags = np.unique(embedding.lag(task.family))
    return sources[np.max([known[:, rows - lag].sum(axis=1) for lag in lags], axis=0) < needed]
