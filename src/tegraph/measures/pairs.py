"""What the tables with a row for each ordered pair have in common."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tegraph.contracts import Level, Prepared, Query
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.discover import DEFAULT_ALPHA
from tegraph.running.jobs import Job, strictest
from tegraph.running.progress import reporting
from tegraph.series.timeseries import name_index
from tegraph.significance.corrections import benjamini_hochberg
from tegraph.significance.effects import Effects


def tested(
    analysis: Analysis, questions: Sequence[tuple[Prepared, Query]], n_tests: int
) -> dict[str, np.ndarray]:
    """``effect``, ``pvalue`` and ``qvalue`` for every source of every query, of `n_tests` pairs."""
    level, jobs = Level(DEFAULT_ALPHA, DEFAULT_ALPHA / max(n_tests, 1)), []
    for prepared, query in questions:
        sharing = strictest(prepared.estimator.workers, prepared.method.test.workers)
        jobs.append(Job(prepared, partial(_pvalues, prepared, query, level), sharing))
    workers, found = analysis.workers, {}
    with (
        reporting(workers.progress, "tests", "target", len(jobs)) as report,
        workers.outcomes(jobs) as ended,
    ):
        for at, outcome in ended:
            found[at] = outcome.unwrap(jobs[at].prepared)
            report(len(found), len(jobs))
    pvalues = np.array([pvalue for at in range(len(jobs)) for pvalue in found[at]])
    effects = Effects(analysis.embedding)
    sizes = [effect.correlation for _, query in questions for effect in effects.of(query)]
    return {
        "effect": np.array(sizes),
        "pvalue": pvalues,
        "qvalue": benjamini_hochberg(pvalues, n_tests),
    }


def _pvalues(prepared: Prepared, query: Query, level: Level) -> list[float]:
    rng = np.random.default_rng([prepared.embedding.seed, *query.target])
    search = prepared.search(query.target, query.given, rng)
    return [search.test(list(source), level) for source in query.sources]


def pair_table(names: Sequence[Hashable], ends: np.ndarray, columns: dict) -> pd.DataFrame:
    """`ends` has a row of (source, target) for each pair, as places in `names`."""
    index = name_index(names)
    return pd.DataFrame({"source": index[ends[:, 0]], "target": index[ends[:, 1]], **columns})
