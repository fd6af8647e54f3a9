"""Everything that ``adjust=True`` allows for."""

from collections.abc import Iterator

import numpy as np

from tegraph.adjusting.cycles import cycles
from tegraph.adjusting.factors import sequencing_depth, volatility
from tegraph.adjusting.jumps import broken_line, jumps
from tegraph.adjusting.levels import trial_levels
from tegraph.adjusting.responses import calendar_seasons, evoked_response
from tegraph.adjusting.survey import Survey
from tegraph.contracts.nuisance import Nuisance
from tegraph.errors import counted
from tegraph.series.timeseries import TimeSeries

_FEWEST_ROWS = 20  # with fewer, the tests for a nuisance have almost no power
_DICKEY_FULLER = 14  # n times 1 less the AR(1) coefficient: the 5% point under a unit root
_ROWS_PER_COLUMN = 3  # leaves two thirds of the degrees of freedom to the analysis


def find_nuisance(survey: Survey, table: TimeSeries, n_variables: int) -> Nuisance:
    """Find the nuisance terms, and regress them out of `survey`.

    `table` has the same rows, with any columns that the analysis leaves out: depth is estimated
    from them all.
    """
    names, drifting, cuts = [], np.zeros(n_variables, dtype=bool), list[int]()
    growing = False
    if len(survey.rows) >= _FEWEST_ROWS and survey.residuals.size:
        most = len(survey.rows) // _ROWS_PER_COLUMN
        for name, found in _candidates(survey, table, cuts):
            if found is not None and 0 < found.shape[1] <= most - survey.n_removed:
                names.append(name)
                survey.remove(found)
        drifts = survey.drifting()
        drifting[survey.variables[drifts]] = True
        integrated = survey.persistence() > 1 - _DICKEY_FULLER / len(survey.rows)
        trending = survey.grew or "trend" in names
        growing = bool((drifts & (integrated | trending)).any())
    columns = np.zeros((len(table), survey.n_removed))
    columns[survey.rows] = survey.removed[:, 1:]
    found_names = tuple(dict.fromkeys(names))
    return Nuisance(found_names, columns, drifting, robust=True, growing=growing, jumps=tuple(cuts))


def _candidates(
    survey: Survey, table: TimeSeries, cuts: list[int]
) -> Iterator[tuple[str, np.ndarray | None]]:
    """Each is to be removed before the next is sought. The rows of jumps are added to `cuts`."""
    depth = sequencing_depth(table)
    yield "sequencing depth", None if depth is None else depth[survey.rows]
    yield evoked_response(survey)
    yield trial_levels(survey)
    yield from calendar_seasons(survey, table.time)
    if len(places := jumps(survey)):
        survey.cut_at(places)
        cuts += survey.rows[places].tolist()
        yield f"{counted(len(places), 'jump')} of the baseline", broken_line(survey, places)
    yield from cycles(survey)
    survey.take_out_growth()
    yield "volatility", volatility(survey)
