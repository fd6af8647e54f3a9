"""Everything that ``adjust=True`` allows for."""

from collections.abc import Iterator

import numpy as np

from tegraph.adjusting.cycles import cycles
from tegraph.adjusting.factors import sequencing_depth, volatility
from tegraph.adjusting.survey import Survey
from tegraph.adjusting.trials import evoked_response, trial_levels
from tegraph.contracts.nuisance import Nuisance
from tegraph.series.timeseries import TimeSeries

_FEWEST_ROWS = 20  # with fewer, the tests for a nuisance have almost no power
_ROWS_PER_COLUMN = 3  # leaves two thirds of the degrees of freedom to the analysis


def find_nuisance(survey: Survey, table: TimeSeries, n_variables: int) -> Nuisance:
    """Find the nuisance terms, and regress them out of `survey`.

    `table` has the same rows, with any columns that the analysis leaves out: depth is estimated
    from them all.
    """
    names, drifting = [], np.zeros(n_variables, dtype=bool)
    if len(survey.rows) >= _FEWEST_ROWS and survey.residuals.size:
        most = len(survey.rows) // _ROWS_PER_COLUMN
        for name, found in _candidates(survey, table):
            if found is not None and survey.n_removed + found.shape[1] <= most:
                names.append(name)
                survey.remove(found)
        drifting[survey.variables[survey.drifting()]] = True
    columns = np.zeros((len(table), survey.n_removed))
    columns[survey.rows] = survey.removed[:, 1:]
    return Nuisance(tuple(dict.fromkeys(names)), columns, drifting, robust=True)


def _candidates(survey: Survey, table: TimeSeries) -> Iterator[tuple[str, np.ndarray | None]]:
    depth = sequencing_depth(table)
    yield "sequencing depth", None if depth is None else depth[survey.rows]
    yield "evoked response", evoked_response(survey)
    yield "level of each trial", trial_levels(survey)
    yield from cycles(survey)
    yield "volatility", volatility(survey)
