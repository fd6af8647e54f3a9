import numpy as np
from tigramite import data_processing, pcmci
from tigramite.independence_tests.parcorr import ParCorr

import tegraph as tg
from tegraph.contracts import Selection, sidak, standardised

MISSING = 1e9  # beyond any standardised value
FEWEST_SAMPLES = 5


class PCMCI(tg.Pruner):
    """PCMCI with partial correlation. It sees the whole network at once, and the series alone."""

    def __init__(self, *, pc_alpha=0.05, estimator=None):
        super().__init__(estimator=estimator)
        self.pc_alpha = pc_alpha

    def prune(self, problem):
        embedding = problem.embedding

        def as_link(term):
            return int(embedding.variable(term)), -int(embedding.lag(term))

        # "-->" is always conditioned on, and "-?>" is to be tested.
        links = {variable: {} for variable in range(embedding.n_variables)}
        for task in problem.tasks:
            links[task.target] |= {as_link(t): "-?>" for t in [*task.past, *task.candidates]}
            links[task.target] |= {as_link(t): "-->" for t in [task.past[0], *task.given]}
        _check_length(problem)
        method = pcmci.PCMCI(_as_frame(embedding), ParCorr(mask_type="y"))
        found = method.run_pcmci(
            link_assumptions=links, tau_min=1, tau_max=embedding.lags[-1], pc_alpha=self.pc_alpha
        )

        for task in problem.tasks:
            sources, lags = embedding.variable(task.candidates), embedding.lag(task.candidates)
            pvalues = [
                sidak(p, len(task.family)) for p in found["p_matrix"][sources, task.target, lags]
            ]
            tested = zip(task.candidates.tolist(), pvalues, strict=True)
            yield Selection(
                task.target, task.links({t: p for t, p in tested if p <= task.level.alpha})
            )


def _check_length(problem):
    """PCMCI also conditions on a source's parents, so a sample needs twice the furthest lag."""
    embedding = problem.embedding
    series, reach = embedding.series, 2 * embedding.lags[-1]
    variables = np.unique([v for task in problem.tasks for v in embedding.variable(task.family)])
    variables = np.union1d(variables, [task.target for task in problem.tasks])
    n_gappy = np.r_[0, np.cumsum(series.missing[variables].any(axis=0))]
    rows = embedding.rows[series.age[embedding.rows] >= reach]
    if np.count_nonzero(n_gappy[rows + 1] == n_gappy[rows - reach]) < FEWEST_SAMPLES:
        raise tg.InputError(
            f"pcmci needs runs of {reach + 1} complete steps, and the data have too few; "
            f"{'lower max_lag and history, or ' * (reach > 2)}use another pruner"
        )


def _as_frame(embedding):
    """The series less its nuisance, with a data set for each unbroken run."""
    values, _ = embedding.numeric
    if values.shape[1] != embedding.n_variables:
        raise tg.InputError("pcmci takes one column for each variable; use another pruner")
    adjusted, nuisance = standardised(values), standardised(embedding.nuisance.columns)
    if nuisance.size:
        adjusted -= nuisance @ np.linalg.lstsq(nuisance, adjusted, rcond=None)[0]
    adjusted[np.isnan(values)] = MISSING
    unused = np.ones(values.shape, dtype=bool)
    unused[embedding.rows] = False
    starts = np.flatnonzero(embedding.series.age == 0)[1:]
    data, mask = (dict(enumerate(np.split(part, starts))) for part in (adjusted, unused))
    if len(data) == 1:
        return data_processing.DataFrame(adjusted, unused, missing_flag=MISSING)
    return data_processing.DataFrame(data, mask, missing_flag=MISSING, analysis_mode="multiple")
