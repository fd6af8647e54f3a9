"""Trials that were cut from overlapping stretches of one recording.

A sample that stands in two trials would count as two pieces of evidence, which gives false
links. So it stays only in the trial that starts first.
"""

import numpy as np

from tegraph.series.table import Table

# Enough to tell a copy from another stretch, however long the overlap.
_STEPS_COMPARED = 64


def count_once(table: Table) -> None:
    """Take the rows that an earlier trial has out of `table`, whose `starts` place its trials."""
    if (starts := table.starts) is None or len(starts) < 2:
        return
    lengths = np.bincount(table.trial, minlength=len(starts))
    firsts, ends = np.cumsum(lengths) - lengths, starts + lengths
    order, values = np.lexsort((-lengths, starts)), table.frame.to_numpy()
    n_repeated = np.zeros(len(starts), dtype=int)
    for rank, trial in enumerate(order):
        earlier = order[:rank][ends[order[:rank]] > starts[trial] + 0.5]
        for other in earlier[np.argsort(-ends[earlier], kind="stable")]:
            shift = round(starts[trial] - starts[other])
            count = min(lengths[other] - shift, lengths[trial])
            own, theirs = (values[firsts[t] :][: lengths[t]] for t in (trial, other))
            if count > 0 and _is_copy(own[: min(count, _STEPS_COMPARED)], theirs, shift):
                n_repeated[trial] = count
                break
    if n_repeated.any():
        fresh = np.arange(len(values)) - firsts[table.trial] >= n_repeated[table.trial]
        table.frame = table.frame[fresh].reset_index(drop=True)
        table.trial = np.unique(table.trial[fresh], return_inverse=True)[1]
        table.subject = None if table.subject is None else table.subject[fresh]
        table.time = None if table.time is None else table.time[fresh]
        table.notes.append(
            f"The trials overlap in the recording, so {n_repeated.sum():,} of their {len(fresh):,} "
            "samples were left out of the later trial, and each counts once."
        )
    table.starts = None


def _is_copy(own: np.ndarray, theirs: np.ndarray, shift: int) -> bool:
    """Whether `own` is much nearer to `theirs` at `shift` than to another stretch of it.

    Trials of two recordings can have the same sample numbers, so the values have to agree too, but
    for a baseline or a filter that each trial got apart.
    """

    def mismatch(other: np.ndarray) -> np.ndarray:
        return np.nan_to_num(own - other).var(axis=0)

    there = mismatch(theirs[shift : shift + len(own)])
    elsewhere = mismatch(theirs[: len(own)] if shift else theirs[: len(own)][::-1])
    informative = there + elsewhere > 0
    return bool((there < elsewhere / 2)[informative].sum() >= informative.sum() / 2)
