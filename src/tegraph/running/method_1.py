"""Where a checkpoint of method 1 holds what method 2 would compute. See `docs/scaling.md`."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

from tegraph.contracts import Prepared, Selection
from tegraph.numerics.binning import binning

# Under method 1, `discrete` cut time into 60 blocks and a nuisance into at most 36 strata, and
# passed a link without its robust test where that took more than this many cells.
_N_BLOCKS, _MOST_STRATA, _MOST_CELLS = 60, 36, 2**25


def what_changed(
    jobs: Mapping[str, list[Selection]],
    prepared: Collection[Prepared],
    given: Sequence[int],
    switched: bool,
    controlled: Callable[[Selection], bool],
) -> str | None:
    """The reason why the stored `jobs` may not be this run's, if there is one.

    `controlled` says whether the negative controls would correct any link of a selection.
    """
    # Method 1 stored the second search of a switched target under "<stage> handed-over ...".
    if switched or any(key.split()[1:2] == ["handed-over"] for key in jobs):
        return '"auto" now switches estimators before the pruner runs'
    if any(len(s.history or ()) > 1 for job in jobs.values() for s in job):
        return "a target with a longer past now gets a second search, with its sources first"
    for own in prepared:
        if own.estimator.label == "gam":  # which method 1 did not have
            return '"auto" now chooses another estimator'
        if own.embedding.nuisance.drifting.any():
            return "drifting variables are now tested in another way"
        if any("of each trial" in name for name in own.embedding.nuisance.names):
            return "the level of each trial is now allowed for in another way"
        if own.estimator.label == "gaussian" and own.embedding.nuisance.uneven:
            return "the test under shared volatility is now stricter"
        robust = own.estimator.label == "discrete" and own.embedding.nuisance.robust
        if robust and _may_be_untested([s for job in jobs.values() for s in job], own, given):
            return "a table may have been too large for the robust test of its link"
    if any(controlled(selection) for job in jobs.values() for selection in job):
        return "negative controls now correct a link"
    return None


def _may_be_untested(selections: list[Selection], prepared: Prepared, given: Sequence[int]) -> bool:
    """Counts every combination of symbols as one that occurs, and so errs towards True."""
    embedding, bins = prepared.embedding, getattr(prepared.estimator, "bins", None)
    series, n_rows, n_lags = embedding.series, len(embedding.rows), len(embedding.lags) - 1

    @cache
    def symbols(variable: int) -> int:
        # A damaged line of format 1 may name no variable. It is dropped when it is asked for.
        columns = series.columns[variable] if variable in range(len(series.names)) else ()
        cut = (binning(series.values[:, c], series.kinds[c], bins) for c in columns)
        return math.prod(int(column.levels.max(initial=0)) + 1 for column in cut)

    fixed = math.prod(map(symbols, given)) ** n_lags
    fixed *= _MOST_STRATA if embedding.nuisance.names else 1
    for selection in selections:
        target, links = symbols(selection.target), selection.links
        n_strata = fixed * target ** (len({1, *selection.history}) if selection.history else n_lags)
        n_strata *= math.prod(symbols(link.source) ** len(link.lags) for link in links)
        for source in (symbols(link.source) for link in links):
            rows = max(n_rows, _N_BLOCKS * min(n_strata // source, n_rows))
            if rows * target * source > _MOST_CELLS:
                return True
    return False
